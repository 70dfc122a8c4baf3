// Package child runs programs that die with this one, and no sooner.
package child

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
)

// A Launcher starts a command, say in a network namespace, and does not wait
// for it. It uses its caller's thread, or one that outlives the command. Nil
// stands for the command's Start method.
type Launcher func(*exec.Cmd) error

// A Process is a program that has started.
type Process struct {
	// Cmd has its ProcessState once Done is closed.
	Cmd  *exec.Cmd
	Done <-chan struct{}
}

// Start runs a command in the background.
func Start(cmd *exec.Cmd, launch Launcher) (*Process, error) {
	if launch == nil {
		launch = (*exec.Cmd).Start
	}
	// Its own group keeps Ctrl-C from it, so that the lab ends things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started, done := make(chan error), make(chan struct{})
	go func() {
		// The signal comes when the parent thread ends (prctl(2)). Left to others,
		// this one could become a namespace's, and end with it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(done)
		err := launch(cmd)
		if started <- err; err == nil {
			_ = cmd.Wait() // ProcessState has the outcome.
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Process{cmd, done}, nil
}

// Kill returns once the process has ended. It does nothing to a nil one.
func (p *Process) Kill() {
	if p != nil {
		_ = p.Cmd.Process.Kill() // It may have ended already.
		<-p.Done
	}
}

// Ended says how the process ended, and gives nil while it runs.
func (p *Process) Ended() error {
	select {
	case <-p.Done:
		return fmt.Errorf("%s ended: %s", p.Cmd.Args[0], p.Cmd.ProcessState)
	default:
		return nil
	}
}
