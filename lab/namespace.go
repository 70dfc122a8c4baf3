package lab

import (
	"fmt"
	"os/exec"
	"runtime"

	"github.com/vishvananda/netns"

	"github.com/bootd/bootd/lab/child"
)

// A namespace is a network namespace with a thread of its own. It has no name,
// so the kernel removes it when the program ends, however that happens.
type namespace struct {
	handle netns.NsHandle
	calls  chan func()
}

func (l *Lab) newNamespace() (*namespace, error) {
	ns := &namespace{calls: make(chan func())}
	go func() {
		// The thread is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		for call := range ns.calls {
			call()
		}
	}()
	err := ns.do(func() (err error) {
		ns.handle, err = netns.New()
		return err
	})
	if err != nil {
		close(ns.calls)
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	l.cleanups = append(l.cleanups, func() {
		close(ns.calls)
		ns.handle.Close()
	})
	return ns, nil
}

// do runs f inside the namespace.
func (ns *namespace) do(f func() error) error {
	result := make(chan error)
	ns.calls <- func() { result <- f() }
	return <-result
}

func (ns *namespace) launch(cmd *exec.Cmd) error { return ns.do(cmd.Start) }

// start runs a program that writes to log, at most until the lab closes.
func (l *Lab) start(ns *namespace, log *Log, cmd *exec.Cmd) (*child.Process, error) {
	cmd.Stdout, cmd.Stderr = log, log
	p, err := child.Start(cmd, ns.launch)
	if err != nil {
		return nil, fmt.Errorf("%w (has lab/setup.sh run?)", err)
	}
	log.writer = p
	l.cleanups = append(l.cleanups, p.Kill)
	return p, nil
}
