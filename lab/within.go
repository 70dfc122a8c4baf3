package lab

import (
	"os/exec"
	"runtime"

	"github.com/vishvananda/netns"
)

// Within runs f on the host: the sockets that it opens and the programs that it
// starts are the host's, but not those of goroutines that it starts. Any number
// of goroutines may call it at once.
func (h *Host) Within(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	if err := netns.Set(h.ns.handle); err != nil {
		return err
	}
	defer func() {
		// The thread would go on to run other goroutines on the wrong network.
		if err := netns.Set(home); err != nil {
			panic(err)
		}
	}()
	return f()
}

// Launch starts a command on the host, from the caller's thread.
func (h *Host) Launch(cmd *exec.Cmd) error { return h.Within(cmd.Start) }
