package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
)

const pollInterval = 500 * time.Millisecond

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Follow the OKD install", a.statusCommand(), group("wait", "Wait for a step of the install", a.waitCommand()))
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Say which step the cluster is at", Args: takes(0, 0)}
	show := report(cmd, printCluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Cluster(cmd.Context())) }
	return cmd
}

func printCluster(w io.Writer, status cluster.Status) {
	say(w, "Step: %s: %s", status.Step, status.Detail)
	var rows [][]string
	for _, m := range status.Hosts {
		rows = append(rows, []string{m.Hostname, string(m.Role), m.MAC.String(), string(m.State), m.LastStep})
	}
	section(w, "Hosts", rows)
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bootstrap-complete",
		Short:   "Wait until the cluster's API says that bootstrap is complete",
		Example: "  bootd cluster wait bootstrap-complete --timeout 90m",
		Args:    takes(0, 0),
	}
	timeout := cmd.Flags().Duration("timeout", 90*time.Minute, "how long to wait")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		// With no bootd at the start the mistake is the operator's. Later it is a
		// restart, and the wait goes on.
		status, err := a.client().Cluster(cmd.Context())
		if err != nil {
			return err
		}
		progress := changes{out: cmd.OutOrStdout(), said: map[string]string{}}
		for progress.tell(status); !status.BootstrapComplete; progress.tell(status) {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
				if errors.Is(ctx.Err(), context.DeadlineExceeded) {
					return fmt.Errorf("bootstrap is not complete after %s, at step %s: %s", *timeout, status.Step, status.Detail)
				}
				return errors.New("interrupted; the install goes on")
			}
			if next, err := a.client().Cluster(ctx); err == nil {
				status = next
			} else if ctx.Err() == nil {
				status.Detail = err.Error()
			}
		}
		return nil
	}
	return cmd
}

// changes prints each subject's line when it differs from the last.
type changes struct {
	out  io.Writer
	said map[string]string
}

func (c changes) tell(status cluster.Status) {
	for _, m := range status.Hosts {
		c.line(m.MAC.String(), fmt.Sprintf("%s (%s) is %s", m.Hostname, m.Role, m.State))
	}
	c.line("cluster", fmt.Sprintf("%s: %s", status.Step, status.Detail))
}

func (c changes) line(subject, text string) {
	if c.said[subject] != text {
		c.said[subject] = text
		say(c.out, "%s %s", time.Now().Format(time.TimeOnly), text)
	}
}
