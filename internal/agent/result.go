package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/inventory"
)

// result runs when coreos-installer has ended, with systemd's words for how.
func (a *agent) result(serviceResult, exitStatus string) error {
	if serviceResult == "" {
		return errors.New("SERVICE_RESULT is not set: result runs only as ExecStopPost of coreos-installer.service")
	}
	if err := a.readInstallURL(); err != nil {
		return err
	}
	job, err := a.readJob()
	if err != nil {
		return a.fail(fmt.Errorf("coreos-installer ran without a go-ahead: %w", err))
	}
	a.tpmSecret = job.TPMSecret
	// Taking the link away spends the go-ahead. Should someone start the
	// installer again, neither it nor this code touches the disk.
	if err := os.Remove(a.machine.Path(boot.InstallDevice)); err != nil {
		return fmt.Errorf("this boot's install is over (%w): reboot the machine", err)
	}

	// systemd also calls it success when it has stopped a service by signal.
	if serviceResult != "success" || exitStatus != "0" {
		cause := fmt.Sprintf("coreos-installer ended with %s, status %s", serviceResult, exitStatus)
		if words := lastWords(a.redact(a.installerLog())); words != "" {
			cause += ": " + words
		}
		// An installer that was killed leaves what looks like an install.
		if err := withTimeout(func() error { return a.clear(job.GoAhead, job.Disk) }); err != nil {
			cause += fmt.Sprintf("; cannot clear %s: %v", job.Disk, err)
		}
		return a.fail(errors.New(cause))
	}

	faults := strings.Join(a.finish(job), "; ")
	if faults != "" {
		a.say("%s", faults)
	}
	a.say("installed to %s", job.Disk)
	a.report(inventory.Result{OK: true, Error: faults})
	return nil
}

// finish stamps the disks and makes the boot entry, and lists what it could not
// do. The install is good without them, and bootd never wipes it unasked.
func (a *agent) finish(job installJob) (faults []string) {
	err := withTimeout(func() error { return disk.WriteStamp(a.machine.Path(job.Disk), job.Stamp) })
	if err != nil {
		faults = append(faults, fmt.Sprintf("the disk has no stamp: %v", err))
	}
	for _, mirror := range job.Mirrors {
		err := withTimeout(func() error { return disk.WriteMirrorStamp(a.machine.Path(mirror), job.Stamp) })
		if err != nil {
			faults = append(faults, fmt.Sprintf("its mirror has no stamp: %v", err))
		}
	}
	err = withTimeout(func() error { return a.addBootEntry(job) })
	if err != nil {
		faults = append(faults, fmt.Sprintf("the UEFI boot entry could not be set up (%v): after the first boot, check that the network is still first in the boot order", err))
	}
	return faults
}

// lastWords picks the installer's error and its causes, or else its last lines.
func lastWords(log string) string {
	const maxLines, maxBytes = 6, 600
	var lines []string
	for line := range strings.Lines(log) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Error") })
	if first < 0 {
		first = max(0, len(lines)-maxLines)
	}
	words := strings.Join(lines[first:min(len(lines), first+maxLines)], " / ")
	return strings.ToValidUTF8(words[:min(len(words), maxBytes)], "")
}

// installerJournal does without the log if it cannot have it.
func installerJournal() string {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	_ = exec.CommandContext(ctx, "journalctl", "--sync").Run()
	log, _ := exec.CommandContext(ctx, "journalctl", "--boot", "--quiet", "--lines=40", "--output=cat", "_SYSTEMD_UNIT=coreos-installer.service").Output()
	return string(log)
}
