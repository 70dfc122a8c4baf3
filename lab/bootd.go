package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/child"
)

// ClusterID is that of every site's stand-in files.
const ClusterID = "5f0c2a9e-7b1d-4c83-9e46-0d8a3b6f1c72"

// Bootd is the real binary and its site directory, used as an operator would.
type Bootd struct {
	// Dir is the site directory.
	Dir string
	// Log is the output of bootd serve.
	Log *Log

	host   *Host
	binary string
	server *child.Process
}

// Status is a row of bootd hosts --json.
type Status struct {
	MAC, State, Role, Hostname, IP, Reason string
}

// Details is the answer of bootd show --json.
type Details struct {
	Status
	Reasons   []struct{ Code, Cause, Cure string }
	Attempts  int
	Inventory inventory.Inventory
	Erasures  []struct {
		Disks []struct{ Serial, Method, Result, Note string }
	}
	Timeline []struct {
		Time       time.Time
		Kind, Text string
	}
}

// Bootd makes a site on the host, with a stand-in for openshift-install's
// files. settings is added to a bootd.yaml that already has the interface, the
// discovery kernel if the lab has one, and lenient checks.
func (h *Host) Bootd(settings string) (*Bootd, error) {
	b := &Bootd{Log: h.lab.newLog("bootd serve"), host: h}
	var err error
	if b.binary, err = findBootd(); err != nil {
		return nil, err
	}
	if b.Dir, err = os.MkdirTemp(h.lab.dir, "site-"); err != nil {
		return nil, err
	}
	discovery := "{image: kickstart}"
	if images := h.lab.images; images.Kernel != "" {
		discovery = fmt.Sprintf("{kernel: %q, modules: %q}", images.Kernel, images.Modules)
	}
	files := map[string]string{
		"bootd.yaml":            "interface: eth0\ndiscovery: " + discovery + "\ninstall: {checks: warn}\n" + settings + "\n",
		"cluster/metadata.json": `{"clusterName":"lab","clusterID":"` + ClusterID + `","infraID":"lab-x7k2p"}`,
	}
	// The installed system shows /etc/motd.d, so its console tells which file it got.
	for _, role := range []string{"bootstrap", "master", "worker"} {
		files["cluster/"+role+".ign"] = `{"ignition":{"version":"3.2.0"},"storage":{"files":[` +
			`{"path":"/etc/motd.d/10-role","mode":420,"contents":{"source":"data:,from%20` + role + `.ign"}}]}}`
	}
	for name, text := range files {
		if err := b.Write(name, text); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// findBootd gives $BOOTD_BIN, or else what make build left in this repository.
func findBootd() (string, error) {
	path := os.Getenv("BOOTD_BIN")
	if path == "" {
		gomod, err := exec.Command("go", "env", "GOMOD").Output()
		if err != nil {
			return "", fmt.Errorf("find the repository: %w", err)
		}
		path = filepath.Join(filepath.Dir(strings.TrimSpace(string(gomod))), "bin", "bootd")
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w: run make build, or set BOOTD_BIN", err)
	}
	return filepath.Abs(path)
}

// Write saves a file in the site directory.
func (b *Bootd) Write(name, text string) error {
	path := filepath.Join(b.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// Serve starts bootd serve and waits until it is healthy.
func (b *Bootd) Serve(ctx context.Context) (err error) {
	if b.server, err = b.host.lab.start(b.host.ns, b.Log, exec.Command(b.binary, "serve", "--dir", b.Dir)); err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DialContext: b.host.Dial, DisableKeepAlives: true}, Timeout: time.Minute}
	return b.await(ctx, func() error {
		resp, err := client.Get(fmt.Sprintf("http://%s:8080/healthz", b.host.address))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("/healthz answers %s", resp.Status)
		}
		return nil
	})
}

// Pid gives the server's process ID.
func (b *Bootd) Pid() int { return b.server.Cmd.Process.Pid }

// Kill ends the server as kill -9 does.
func (b *Bootd) Kill() { b.server.Kill() }

// Stop ends the server with SIGTERM, and fails unless it exits with status 0.
func (b *Bootd) Stop(ctx context.Context) error {
	if err := b.server.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return await(ctx, 20*time.Millisecond, func() error {
		ended := b.server.Ended()
		switch {
		case ended == nil:
			return errors.New("bootd serve outlives SIGTERM")
		case b.server.Cmd.ProcessState.Success():
			return nil
		}
		return hopeless{ended}
	})
}

// Run runs a bootd command on the site, and gives its standard output.
func (b *Bootd) Run(ctx context.Context, args ...string) (string, error) {
	out, _, err := b.Measure(ctx, args...)
	return out, err
}

// Measure is Run, and also gives the ended process, which is nil if it never started.
func (b *Bootd) Measure(ctx context.Context, args ...string) (string, *os.ProcessState, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, b.binary, append([]string{"--dir", b.Dir}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := b.host.ns.do(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("bootd %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), cmd.ProcessState, err
}

func runJSON[T any](ctx context.Context, b *Bootd, args ...string) (T, error) {
	var answer T
	out, err := b.Run(ctx, append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &answer)
	}
	return answer, err
}

// Hosts runs bootd hosts.
func (b *Bootd) Hosts(ctx context.Context) ([]Status, error) {
	return runJSON[[]Status](ctx, b, "hosts")
}

// Show runs bootd show.
func (b *Bootd) Show(ctx context.Context, host string) (Details, error) {
	return runJSON[Details](ctx, b, "show", host)
}

// AwaitState waits until a host is in a state.
func (b *Bootd) AwaitState(ctx context.Context, host, state string) (details Details, err error) {
	err = b.await(ctx, func() error {
		if details, err = b.Show(ctx, host); err == nil && details.State != state {
			return fmt.Errorf("%s is %s (reason %q), not %s", host, details.State, details.Reason, state)
		}
		return err
	})
	return details, err
}

// AwaitReason waits until a host's reason starts with a text.
func (b *Bootd) AwaitReason(ctx context.Context, host, start string) error {
	return b.await(ctx, func() error {
		details, err := b.Show(ctx, host)
		if err == nil && !strings.HasPrefix(details.Reason, start) {
			return fmt.Errorf("%s has the reason %q, not %q", host, details.Reason, start)
		}
		return err
	})
}

// AwaitDraft waits for the draft profile of a MAC, and gives its text.
func (b *Bootd) AwaitDraft(ctx context.Context, mac string) (string, error) {
	var draft []byte
	err := b.await(ctx, func() (err error) {
		draft, err = os.ReadFile(filepath.Join(b.Dir, "discovered", strings.ReplaceAll(mac, ":", "-")+".yaml"))
		return err
	})
	return string(draft), err
}

// await gives up early when the server has ended or a guest has failed.
func (b *Bootd) await(ctx context.Context, check func() error) error {
	return await(ctx, 500*time.Millisecond, func() error {
		if err := errors.Join(b.server.Ended(), b.host.lab.Fault()); err != nil {
			return hopeless{err}
		}
		return check()
	})
}
