package lab

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netns"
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

// A process is a program that runs in a namespace.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// start runs a program that writes to log, and dies with this one.
func (l *Lab) start(ns *namespace, log *Log, cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// Its own group keeps Ctrl-C from it, so that the lab ends things in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := ns.do(p.cmd.Start); err != nil {
		return nil, fmt.Errorf("%w (has lab/setup.sh run?)", err)
	}
	log.writer = p
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.done)
	}()
	l.cleanups = append(l.cleanups, p.kill)
	return p, nil
}

// kill does nothing to a process that has ended.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// ended gives nil while the process runs.
func (p *process) ended() error {
	select {
	case <-p.done:
		return hopeless{fmt.Errorf("%s ended: %s", p.cmd.Args[0], p.cmd.ProcessState)}
	default:
		return nil
	}
}
