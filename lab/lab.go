// Package lab runs bootd and virtual machines on private networks, for the
// demo and the end-to-end tests. It is never linked into bootd.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab/image"
)

// patience bounds every wait. It is long because emulation on a busy machine is slow.
const patience = 10 * time.Minute

// A Lab owns networks, hosts, machines and their files. It is for one goroutine.
type Lab struct {
	images   image.Set
	dir      string
	cleanups []func()
	logs     []*Log
}

// New starts an empty lab.
func New(images image.Set) (*Lab, error) {
	dir, err := os.MkdirTemp("", "bootd-lab-")
	return &Lab{images: images, dir: dir}, err
}

// Close ends the lab's processes and removes its networks and files.
func (l *Lab) Close() error {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
	return os.RemoveAll(l.dir)
}

// Tails gives the last lines of every console and log, to explain a failure.
func (l *Lab) Tails(lines int) string {
	var text strings.Builder
	for _, log := range l.logs {
		fmt.Fprintf(&text, "----- %s -----\n%s", log.name, log.tail(lines))
	}
	return text.String()
}

// Enter gives the program the right to make networks, and must come first in
// main. For a user other than root it runs the program again in a user
// namespace, and does not return.
func Enter() error {
	// Debian keeps dnsmasq, depmod and the filesystem tools off a user's path.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		return nil
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	if out, err := exec.Command(unshare, "--map-root-user", "--net", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("this user may not make namespaces (%s): run the lab as root", strings.TrimSpace(string(out)))
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, append([]string{unshare, "--map-root-user", self}, os.Args[1:]...), os.Environ())
}

// A hopeless error ends a wait at once.
type hopeless struct{ error }

// await polls until check passes, and otherwise gives its last complaint.
func await(ctx context.Context, every time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if _, final := errors.AsType[hopeless](err); final || err == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, context.Cause(ctx))
		case <-time.After(every):
		}
	}
}
