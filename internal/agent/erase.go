package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/internal/agent/erase"
	"github.com/bootd/bootd/inventory"
)

const eraseReportInterval = 5 * time.Second

// eraseIfOrdered does nothing unless bootd has started this boot for an erase. The
// machine goes on to discovery whatever comes of it, as a restart could bring up
// the system that was to be erased.
func (a *agent) eraseIfOrdered() {
	if a.installURL == "" {
		return
	}
	a.settle()
	goAhead, sent, err := askUntilAnswered(a, "asking for leave to erase", func(inv inventory.Inventory) (inventory.EraseGoAhead, error) {
		return ask[inventory.EraseGoAhead](a.installURL+"/guard", inv, a.tpmSecret)
	})
	if err != nil {
		a.say("bootd refuses the erase: %v", err)
		return
	}
	job := &eraseJob{}
	for _, device := range goAhead.Disks {
		job.disks = append(job.disks, inventory.DiskProgress{Device: device})
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.eraseDisks(ctx, job, goAhead, sent)
	}()
	a.reportErase(job, done)
	stop()
	<-done
	a.say("the erase has ended: %s", describeErase(job.snapshot()))
}

// eraseJob is how far each disk has come.
type eraseJob struct {
	mu    sync.Mutex
	disks []inventory.DiskProgress
}

func (j *eraseJob) set(progress inventory.DiskProgress, devices ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, d := range j.disks {
		if slices.Contains(devices, d.Device) {
			progress.Device = d.Device
			j.disks[i] = progress
		}
	}
}

func (j *eraseJob) snapshot() []inventory.DiskProgress {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.disks)
}

// eraseDisks opens all disks first, and then erases the drives side by side.
func (a *agent) eraseDisks(ctx context.Context, job *eraseJob, goAhead inventory.EraseGoAhead, sent inventory.Inventory) {
	drives, devices := map[string]*erase.Drive{}, map[string][]string{}
	for _, device := range goAhead.Disks {
		file, err := a.openJudged(device, sent)
		if err != nil {
			job.set(inventory.DiskProgress{Error: err.Error()}, device)
			continue
		}
		defer file.Close()
		d := sent.Disks[slices.IndexFunc(sent.Disks, func(d inventory.Disk) bool { return d.Path() == device })]
		key := device
		if d.Transport == "nvme" {
			// The namespaces of one drive link to the same controller or subsystem.
			parent, _ := filepath.EvalSymlinks(a.machine.Path("/sys/block", d.Name, "device"))
			key = cmp.Or(parent, device)
		}
		drives[key] = cmp.Or(drives[key], &erase.Drive{Transport: d.Transport, Sleep: a.sleep})
		drives[key].Disks = append(drives[key].Disks, file)
		devices[key] = append(devices[key], device)
	}
	var running sync.WaitGroup
	defer running.Wait()
	for key, drive := range drives {
		drive.Progress = func(progress inventory.DiskProgress) { job.set(progress, devices[key]...) }
		running.Go(func() { drive.Erase(ctx, goAhead.Quick) })
	}
}

func (a *agent) openJudged(device string, sent inventory.Inventory) (*erase.File, error) {
	if err := a.checkDisk(device, sent); err != nil {
		return nil, err
	}
	return erase.Open(a.machine.Path(device))
}

// reportErase returns once bootd has taken the last report, or has refused one. It
// waits for bootd however long that takes, as the disks cannot show what was verified.
func (a *agent) reportErase(job *eraseJob, done <-chan struct{}) {
	sayProgress, sayFault := a.sayChanges(), a.sayChanges()
	for {
		disks := job.snapshot()
		sayProgress("erasing: %s", describeErase(disks))
		_, err := post(a.installURL+"/report", inventory.EraseReport{BootID: a.machine.BootID(), Disks: disks}, a.tpmSecret)
		unfinished := slices.ContainsFunc(disks, func(d inventory.DiskProgress) bool { return !d.Verified && d.Error == "" })
		switch {
		case refused(err):
			a.say("stopping, as bootd says: %v", err)
			return
		case err != nil:
			sayFault("waiting for bootd: %v", err)
		case !unfinished:
			return
		}
		select {
		case <-done:
			done = nil
		case <-a.after(eraseReportInterval):
		}
	}
}

func describeErase(disks []inventory.DiskProgress) string {
	var parts []string
	for _, d := range disks {
		switch {
		case d.Error != "":
			parts = append(parts, fmt.Sprintf("%s failed (%s)", d.Device, d.Error))
		case d.Verified:
			parts = append(parts, fmt.Sprintf("%s verified (%s)", d.Device, d.Method))
		default:
			parts = append(parts, fmt.Sprintf("%s %d%% (%s)", d.Device, d.Percent, cmp.Or(d.Method, "starting")))
		}
	}
	return strings.Join(parts, ", ")
}
