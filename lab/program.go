package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A Program runs on a host, at most until the lab closes.
type Program struct {
	// Log has its standard output and error.
	*Log
	*os.Process
}

// Start runs a command line on the host, in the background.
func (h *Host) Start(command ...string) (*Program, error) {
	log := h.lab.newLog(filepath.Base(command[0]) + " " + strings.Join(command[1:], " "))
	p, err := h.lab.start(h.ns, log, exec.Command(command[0], command[1:]...))
	if err != nil {
		return nil, err
	}
	return &Program{log, p.Cmd.Process}, nil
}

// SignalGroup signals the program and its children.
func (p *Program) SignalGroup(signal syscall.Signal) error { return syscall.Kill(-p.Pid, signal) }

// KillGroup kills the program and its children, and returns once the program has ended.
func (p *Program) KillGroup() {
	if p.writer.Ended() == nil {
		_ = p.SignalGroup(syscall.SIGKILL) // It may just have ended.
	}
	<-p.writer.Done
}

// Wait gives the exit status, -1 after a signal, and the lines that the program wrote.
func (p *Program) Wait(ctx context.Context) (status int, lines []string, err error) {
	select {
	case <-p.writer.Done:
	case <-ctx.Done():
		return 0, nil, context.Cause(ctx)
	case <-time.After(patience):
		return 0, nil, fmt.Errorf("%s does not end", p.name)
	}
	for _, line := range p.snapshot() {
		lines = append(lines, line.text)
	}
	return p.writer.Cmd.ProcessState.ExitCode(), lines, nil
}

// Run runs a command line on the host, and gives all of its output.
func (h *Host) Run(ctx context.Context, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output strings.Builder
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	err := h.ns.launch(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, output.String())
	}
	return output.String(), err
}

// Command gives the command line of a bootd command on the site, for a caller
// that runs it under another program or expects it to fail.
func (b *Bootd) Command(args ...string) []string {
	return append([]string{b.binary, "--dir", b.Dir}, args...)
}
