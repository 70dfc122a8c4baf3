package host

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

func TestAHoldShowsAsAFailedCheck(t *testing.T) {
	for _, c := range []struct {
		disks         []inventory.Disk
		blocked, disk string
		check         profiles.Check
		cause, cure   string
	}{
		{[]inventory.Disk{disk("sda", inventory.Data)}, "", "sda", "disk", "holds data", "to destroy it, add `overwrite: true`"},
		{[]inventory.Disk{disk("sda", inventory.CoreOS)}, "", "sda", "old-install", "holds a CoreOS install", "run `bootd reinstall"},
		{[]inventory.Disk{disk("sda", inventory.Empty), disk("sdb", inventory.Empty)}, "", "", "disk", "several disks qualify", "name one in"},
		{[]inventory.Disk{disk("sda", inventory.Empty)}, "no image", "sda", "site", "no image", "fetch one"},
	} {
		b := newBench(t)
		b.host.Inventory, b.world.Holds = hardware("boot", c.disks...), siteLacks(c.blocked)
		e := Examine(b.host, b.world)
		failed := slices.DeleteFunc(e.Checks, func(r Result) bool { return r.Status != Failed })
		if e.Disk != c.disk || len(failed) != 1 || failed[0].Name != c.check || !strings.Contains(failed[0].Cause, c.cause) || !strings.HasPrefix(failed[0].Cure, c.cure) {
			t.Errorf("%s: the disk is %q, and these failed: %+v", c.cause, e.Disk, failed)
		}
	}
}

func (b *bench) hasCodes(state boot.State, want ...condition.Code) {
	b.Helper()
	var got []condition.Code
	status := b.is(state)
	for _, reason := range status.Reasons {
		got = append(got, reason.Code)
		if reason.Cause == "" || reason.Cure == "" {
			b.Errorf("%#v lacks a cause or a cure", reason)
		}
	}
	if !slices.Equal(got, want) {
		b.Fatalf("got %q, want %q: %s", got, want, condition.Join(status.Reasons))
	}
}

func TestDisksGiveEachReasonThatFollowsFromNoOther(t *testing.T) {
	type disks = []inventory.Disk
	type codes = []condition.Code
	empty, data := sized("sda", 480), sized("sdb", 480, full)
	stick := disk("sdc", inventory.CoreOS)
	stick.Removable = true
	format := func(devices ...string) (s rootfs.Storage) {
		for _, device := range devices {
			s.Filesystems = append(s.Filesystems, types.Filesystem{Device: device, Format: new("xfs"), WipeFilesystem: new(true)})
		}
		return s
	}
	var tpm rootfs.Storage
	tpm.Luks = []types.Luks{{Name: "root", Clevis: types.Clevis{Tpm2: new(true)}}}
	for name, c := range map[string]struct {
		disks   disks
		serial  string
		storage rootfs.Storage
		want    codes
	}{
		"one candidate is empty":      {disks: disks{empty, data}, want: codes{condition.DiskChoice}},
		"every candidate holds data":  {disks: disks{sized("sda", 480, full), data}, want: codes{condition.DiskChoice, condition.DiskData}},
		"every candidate is small":    {disks: disks{sized("sda", 32), sized("sdb", 64)}, want: codes{condition.Disk, condition.DiskChoice}},
		"no disk is chosen, no TPM":   {disks: disks{empty, data}, storage: tpm, want: codes{condition.DiskChoice, condition.NoTPM}},
		"no disk at all":              {want: codes{condition.DiskMissing}},
		"an old install and a choice": {disks: disks{disk("sda", inventory.CoreOS), data}, want: codes{condition.OldInstall, condition.DiskChoice}},
		"an old install, once":        {disks: disks{disk("sda", inventory.CoreOS)}, want: codes{condition.OldInstall}},
		"an install on a USB stick":   {disks: disks{empty, stick}, want: codes{condition.RemovableInstall}},
		"data on two disks": {disks: disks{sized("sda", 480, full), data}, serial: "SN-sda", storage: format("/dev/sdb"),
			want: codes{condition.DiskData, condition.DiskData}},
		"what a wrong config would write": {disks: disks{sized("sda", 480, full), data}, serial: "SN-sda", storage: format("/dev/sdb", "/dev/sdy", "/dev/sdz"),
			want: codes{condition.DiskLayout, condition.DiskData}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.world.Storage = c.storage
			b.edit(func(p *profiles.Profile) { p.Disk.Serial = c.serial })
			b.discover(c.disks...)
			b.hasCodes(boot.StateHeld, c.want...)
		})
	}
}

func TestTheGuardRefusesWithEveryReason(t *testing.T) {
	b := newBench(t)
	b.world.Holds = siteLacks("no image")
	b.world.Waiting = []condition.Condition{condition.New(condition.WaitingForBootstrap, "not its turn", "wait")}
	g := b.boot(disk("sda", inventory.Data), disk("sdb", inventory.Data))
	g.Inventory.MemoryBytes = 4 << 30
	refusal := b.step(g).Refusal
	b.hasCodes(boot.StateHeld, condition.NoImage, condition.Memory, condition.DiskChoice, condition.DiskData, condition.WaitingForBootstrap)
	if want := condition.Join(b.is(boot.StateHeld).Reasons); refusal != want {
		t.Errorf("the guard said %q, want %q", refusal, want)
	}
}

func TestAnOrderGivenBeforeTheDiskIsChosenSaysThatItFallsShort(t *testing.T) {
	b := newBench(t)
	b.discover(disk("sda", inventory.Data), disk("sdb", inventory.Data))
	b.order()
	b.hasCodes(boot.StateHeld, condition.DiskChoice, condition.OrderExceeded, condition.Ordered)
	b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
	b.order()
	b.hasCodes(boot.StatePending, condition.Ordered)
}

func TestAStoredRefusalOfTheGuardStillHolds(t *testing.T) {
	for stored, want := range map[string]condition.Code{
		`{"dispute":{"count":2,"reason":"several disks qualify","disks":""}}`:                     condition.InstallerDiffers,
		`{"dispute":{"count":0,"reason":"the config cannot be made","disks":"","unmerged":true}}`: condition.Ignition,
	} {
		b := newBench(t)
		b.world.Hash = Hash{}
		if err := json.Unmarshal([]byte(stored), &b.host); err != nil {
			t.Fatal(err)
		}
		b.hasCodes(boot.StateHeld, want)
	}
}
