package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/cluster"
)

const pollInterval = 500 * time.Millisecond

// goal is something to wait for.
type goal struct {
	name, subject string
	timeout       time.Duration
	holds         func(cluster.Status) bool
}

func (a *app) waitCommand() *cobra.Command {
	return group("wait", "Wait for a step of the install",
		a.goalCommand(goal{"bootstrap-complete", "bootstrap", 90 * time.Minute, func(s cluster.Status) bool { return s.BootstrapComplete }}),
		a.goalCommand(goal{"install-complete", "the install", 3 * time.Hour, func(s cluster.Status) bool { return s.InstallComplete }}))
}

func (a *app) goalCommand(g goal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     g.name,
		Short:   "Wait until the cluster's API says that " + g.subject + " is complete",
		Example: "  bootd cluster wait " + g.name + " --timeout 2h",
		Args:    takes(0, 0),
	}
	timeout := cmd.Flags().Duration("timeout", g.timeout, "how long to wait")
	noGather := cmd.Flags().Bool("no-gather", false, "do not collect logs after a timeout")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		// With no bootd at the start the mistake is the operator's. Later it is a
		// restart, and the wait goes on.
		status, err := a.client().Cluster(cmd.Context())
		if err != nil {
			return err
		}
		status = a.await(ctx, cmd.OutOrStdout(), g, status)
		if err := a.saveHosts(status.Hosts); err != nil {
			say(cmd.ErrOrStderr(), "bootd: cannot write cluster/hosts.json: %v", err)
		}
		switch {
		case g.holds(status):
			return nil
		case !errors.Is(ctx.Err(), context.DeadlineExceeded):
			return errors.New("interrupted; the install goes on")
		case !*noGather:
			// The wait's deadline has passed, and gathering has its own.
			if err := a.gather(cmd.Context(), cmd.OutOrStdout()); err != nil {
				say(cmd.OutOrStdout(), "Cannot gather logs: %v", err)
			}
		}
		return fmt.Errorf("%s is not complete after %s, at step %s: %s", g.subject, *timeout, status.Step, status.Detail)
	}
	return cmd
}

// await gives the last status, once the goal holds or ctx ends.
func (a *app) await(ctx context.Context, out io.Writer, g goal, status cluster.Status) cluster.Status {
	progress := changes{out: out, said: map[string]string{}}
	heard := status
	for progress.tell(status); !g.holds(status); progress.tell(status) {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return status
		}
		if next, err := a.client().Cluster(ctx); err == nil {
			status, heard = next, next
		} else if ctx.Err() == nil {
			status.Detail = fmt.Sprintf("bootd does not answer; its last word was: %s", heard.Detail)
		}
	}
	return status
}

func (a *app) saveHosts(hosts []cluster.Member) error {
	data, err := json.MarshalIndent(hosts, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Join(a.dir, "cluster")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, "hosts.json"), append(data, '\n'), 0o600)
}

// changes prints each subject's line when it differs from the last.
type changes struct {
	out  io.Writer
	said map[string]string
}

func (c changes) tell(status cluster.Status) {
	c.line("phase", fmt.Sprintf("phase %s", status.Phase))
	for _, m := range status.Hosts {
		c.line(m.MAC.String(), fmt.Sprintf("%s (%s) is %s", m.Hostname, m.Role, m.State))
	}
	for _, csr := range status.PendingCSRs {
		c.line("csr "+csr.Name, fmt.Sprintf("CSR %s is pending: %s", csr.Name, csr.Reason))
	}
	c.line("cluster", fmt.Sprintf("%s: %s", status.Step, status.Detail))
}

func (c changes) line(subject, text string) {
	if c.said[subject] != text {
		c.said[subject] = text
		say(c.out, "%s %s", time.Now().Format(time.TimeOnly), text)
	}
}
