package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/inventory"
)

// What bootkube.service leaves when it has bootstrapped in place (openshift/installer,
// data/data/bootstrap/bootstrap-in-place/files/usr/local/bin).
const (
	bootkubeDone = "/opt/openshift/.bootkube.done"
	masterConfig = "/opt/openshift/master.ign"
)

// progressInterval is well under the silence for which bootd calls a host stuck.
const progressInterval = time.Minute

// bootstrap passes the early guard, and then bootstraps a single node's cluster in
// memory. It gives nil once there is a config for the disk, and touches no disk.
//
// It takes the assisted installer's steps (startBootstrap in its
// src/installer/installer.go): unpack the config into the running system, overlay
// the node image, and start bootkube. Ignition cannot do the first, as it runs
// before any guard, and ignition-apply refuses to run outside a container.
func (a *agent) bootstrap() error {
	if err := a.readInstallURL(); err != nil {
		return err
	}
	a.settle()
	answer, _, err := askGuard(a, "asking for leave to bootstrap", a.fetchBootstrap)
	if err != nil {
		return err
	}
	if err := a.runBootstrap(answer.Files); err != nil {
		a.tell("the bootstrap failed: " + err.Error())
		return a.startOver()
	}
	return nil
}

func (a *agent) fetchBootstrap(inv inventory.Inventory) (answer inventory.Bootstrap, err error) {
	body, err := post(a.installURL+"/bootstrap", inv, a.tpmSecret)
	if err != nil {
		return answer, err
	}
	if a.tpmSecret != nil {
		body, err = a.tpmSecret.Open(body)
		if err != nil {
			return answer, refusal{err}
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the answer is not bootd's: %w", err)
	}
	return answer, nil
}

func (a *agent) runBootstrap(files []inventory.File) error {
	for _, file := range files {
		if err := a.unpack(file); err != nil {
			return err
		}
	}
	err := a.during("pulling the node image", "node-image-pull.service", func() error {
		// A boot would have read a mirror's CA and the new units by itself.
		return a.runAll("update-ca-trust", "systemctl daemon-reload", "systemctl start node-image-pull.service node-image-overlay.service")
	})
	if err != nil {
		return err
	}
	err = a.during("bootstrapping the cluster", "bootkube.service", func() error {
		if err := a.runAll("systemctl daemon-reload", "systemctl start bootkube.service approve-csr.service"); err != nil {
			return err
		}
		// systemd starts bootkube again after each failure.
		for {
			_, err := os.Stat(a.machine.Path(bootkubeDone))
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			a.sleep(retryInterval)
		}
	})
	if err != nil {
		return err
	}
	// The guard clears the disk, so a config that is of no use must show before it.
	_, err = a.intoMasterConfig(nil)
	return err
}

func (a *agent) unpack(file inventory.File) error {
	path, mode := a.machine.Path(file.Path), fs.FileMode(file.Mode).Perm()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if !file.Append {
		return atomicfile.Write(path, file.Data, mode)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(file.Data)
	return errors.Join(err, f.Close())
}

func (a *agent) runAll(commands ...string) error {
	for _, command := range commands {
		output, err := a.run(strings.Fields(command)...)
		if err != nil {
			return fmt.Errorf("%s: %w: %s", command, err, lastWords(output))
		}
	}
	return nil
}

func runCommand(command ...string) (string, error) {
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	return string(output), err
}

// during does a step of any length, and keeps telling bootd of it with the last
// line that its unit has logged.
func (a *agent) during(step, unit string, work func() error) error {
	a.tell(step)
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return err
		case <-a.after(progressInterval):
		}
		log, _ := a.run("journalctl", "--boot", "--quiet", "--lines=1", "--output=cat", "_SYSTEMD_UNIT="+unit) // The step alone will do.
		a.tell(strings.TrimSuffix(step+": "+lastWords(log), ": "))
	}
}

// tell tries once, since no work may wait for a bootd that is away.
func (a *agent) tell(text string) {
	a.say("%s", text)
	_, err := post(a.installURL+"/progress", inventory.Progress{BootID: a.machine.BootID(), Text: a.redact(text)}, a.tpmSecret)
	if err != nil {
		a.say("bootd has not heard that: %v", err)
	}
}
