package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/inventory"
)

// guard gives nil only when coreos-installer may write.
func (a *agent) guard() error {
	if err := a.readInstallURL(); err != nil {
		return err
	}
	// bootd would repeat its answer, and the disk may hold the install by now.
	if _, err := a.readJob(); err == nil {
		a.say("this boot has had its go-ahead")
		return nil
	}
	a.settle()
	goAhead, sent, err := askGuard(a, "asking for leave to install", func(inv inventory.Inventory) (inventory.GoAhead, error) {
		return ask[inventory.GoAhead](a.installURL+"/guard", inv, a.tpmSecret)
	})
	if err != nil {
		return err
	}
	if err := a.prepare(goAhead, sent); err != nil {
		return a.fail(err)
	}
	a.say("installing to %s", goAhead.Disk)
	return nil
}

// askGuard is askUntilAnswered for an install. After a refusal it reboots.
func askGuard[Answer any](a *agent, what string, send func(inventory.Inventory) (Answer, error)) (Answer, inventory.Inventory, error) {
	answer, sent, err := askUntilAnswered(a, what, send)
	if err != nil {
		a.say("bootd refuses the install: %v", err)
		return answer, sent, a.startOver()
	}
	return answer, sent, nil
}

// askUntilAnswered sends fresh inventories until bootd answers or refuses, and gives
// the answer with the inventory that it is for.
func askUntilAnswered[Answer any](a *agent, what string, send func(inventory.Inventory) (Answer, error)) (Answer, inventory.Inventory, error) {
	// Once, as bootd repeats a go-ahead only for the same key.
	tpmKey, tpmError := a.attest()

	a.say("%s", what)
	say := a.sayChanges()
	for {
		sent := a.inventory(context.Background(), guardPatience)
		sent.TPMKey, sent.TPMError = tpmKey, tpmError
		answer, err := send(sent)
		if err == nil || refused(err) {
			return answer, sent, err
		}
		say("waiting for bootd: %v", err)
		a.sleep(retryInterval)
	}
}

// prepare clears the target too, since coreos-installer replaces the first MiB
// last: a write that was cut off would leave an old stamp on a broken disk.
func (a *agent) prepare(goAhead inventory.GoAhead, sent inventory.Inventory) error {
	devices := slices.Concat(goAhead.Wipe, goAhead.Mirrors, []string{goAhead.Disk})
	slices.Sort(devices)
	devices = slices.Compact(devices)
	for _, device := range devices {
		if err := a.checkDisk(device, sent); err != nil {
			return err
		}
	}
	a.say("clearing %s", strings.Join(devices, ", "))
	job := installJob{GoAhead: goAhead, Untouched: untouched(sent.Disks, devices), TPMSecret: a.tpmSecret}
	err := withTimeout(func() error {
		job.OldPartitions = a.partitionGUIDs(devices)
		return a.clear(goAhead, devices...)
	})
	if err != nil {
		return fmt.Errorf("cannot clear %s: %w", strings.Join(devices, ", "), err)
	}

	data, err := json.Marshal(job)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(a.machine.Path(goAheadFile), data, 0o600); err != nil {
		return err
	}
	return os.Symlink(goAhead.Disk, a.machine.Path(boot.InstallDevice))
}

// checkDisk makes sure that a device is still the disk that bootd judged.
func (a *agent) checkDisk(device string, sent inventory.Inventory) error {
	i := slices.IndexFunc(sent.Disks, func(d inventory.Disk) bool { return d.Path() == device })
	if i < 0 {
		return fmt.Errorf("the go-ahead names %q, which is not among this machine's disks", device)
	}
	ctx, cancel := context.WithTimeout(context.Background(), guardPatience)
	defer cancel()
	// A disk that could not be read then need not be readable now.
	now, err := a.machine.Disk(ctx, sent.Disks[i].Name)
	switch {
	case sameDisk(sent.Disks[i], now):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", device, err)
	}
	return fmt.Errorf("%s has become another disk since the inventory", device)
}

// sameDisk compares what the disks hold too, since not all have a serial.
func sameDisk(then, now inventory.Disk) bool {
	// udev may have added links, and an inventory that grows too large lists
	// only the first partitions.
	then.Links, now.Links = nil, nil
	if len(then.Partitions) < len(now.Partitions) && then.TableID != "" {
		now.Partitions = now.Partitions[:len(then.Partitions)]
	}
	return reflect.DeepEqual(then, now)
}
