package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

// InstallURLFile holds the install's signed URL in the live system. In a
// unit's command line, systemd would show it.
const InstallURLFile = "/etc/bootd/install-url"

// goAheadFile carries an [installJob] from the guard to the later modes. It is in
// RAM, so it holds for this boot only.
const goAheadFile = "/run/bootd-go-ahead.json"

// installJob is the go-ahead, with what only the guard could see.
type installJob struct {
	inventory.GoAhead
	// OldPartitions are those of the disks that the guard has cleared.
	OldPartitions []disk.GUID
	// Untouched lists the machine's other disks.
	Untouched []string
	// TPMSecret is nil unless the guard has proven a TPM.
	TPMSecret tpm.Secret
}

const (
	retryInterval = 2 * time.Second
	// reportTime rides out a restart of bootd. If bootd stays away, the stamp
	// or the empty disk tells it the result later.
	reportTime = 2 * time.Minute
	// writeTime bounds the agent's own few writes to a disk that hangs.
	writeTime = 2 * time.Minute
	// readingTime leaves the last words on the console before a reboot.
	readingTime = 5 * time.Second
)

func (a *agent) readInstallURL() error {
	data, err := os.ReadFile(a.machine.Path(InstallURLFile))
	if err != nil {
		return fmt.Errorf("this is no install that bootd started (%w): boot this machine with bootd's script", err)
	}
	address := strings.TrimSuffix(strings.TrimSpace(string(data)), "/")
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Path == "" {
		return fmt.Errorf("%s holds no install URL: boot this machine with bootd's script", InstallURLFile)
	}
	a.installURL = address
	return nil
}

// redact hides the install URL's secret, which coreos-installer prints.
func (a *agent) redact(text string) string {
	if a.installURL == "" {
		return text
	}
	return strings.ReplaceAll(text, path.Base(a.installURL), "[secret]")
}

func (a *agent) readJob() (job installJob, err error) {
	data, err := os.ReadFile(a.machine.Path(goAheadFile))
	if err == nil {
		err = json.Unmarshal(data, &job)
	}
	return job, err
}

// clear clears some of the disks that a go-ahead names.
func (a *agent) clear(goAhead inventory.GoAhead, devices ...string) error {
	var targets []disk.Target
	for _, device := range devices {
		target := disk.Target{Path: a.machine.Path(device)}
		if device == goAhead.Disk || slices.Contains(goAhead.Mirrors, device) {
			target.Starts = goAhead.Starts
		}
		targets = append(targets, target)
	}
	return disk.Clear(targets...)
}

// withTimeout gives up on a disk, a TPM or firmware that hangs. The reboot that follows
// ends the call.
func withTimeout(call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-time.After(writeTime):
		return errors.New("the device does not answer")
	}
}

func (a *agent) report(result inventory.Result) {
	result.BootID, result.Error = a.machine.BootID(), a.redact(result.Error)
	start := time.Now()
	say := a.sayChanges()
	for range reportTime / retryInterval {
		_, err := post(a.installURL+"/result", result, a.tpmSecret)
		if err == nil {
			return
		}
		say("bootd has not taken the result: %v", err)
		if refused(err) || time.Since(start) > reportTime {
			break
		}
		a.sleep(retryInterval)
	}
	a.say("going on without a report")
}

// fail reports an attempt that went wrong, and reboots for the next.
func (a *agent) fail(cause error) error {
	a.say("the install failed: %v", cause)
	a.report(inventory.Result{Error: cause.Error()})
	return a.startOver()
}

// startOver never gives nil, so that no install goes on if the reboot fails.
func (a *agent) startOver() error {
	a.say("rebooting")
	a.sleep(readingTime)
	if err := a.reboot(); err != nil {
		return err
	}
	return errRebooting
}

var errRebooting = errors.New("the machine is rebooting")
