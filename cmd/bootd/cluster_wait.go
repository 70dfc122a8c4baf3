package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/cluster/gather"
)

// goal is something to wait for.
type goal struct {
	name, subject string
	timeout       time.Duration
	holds         func(cluster.Status) bool
}

func (a *app) waitCommand() *cobra.Command {
	bootstrap := goal{"bootstrap-complete", "bootstrap", 90 * time.Minute, func(s cluster.Status) bool { return s.BootstrapComplete }}
	install := goal{"install-complete", "the install", 3 * time.Hour, func(s cluster.Status) bool { return s.InstallComplete }}
	cmd := a.goalCommand(install)
	cmd.Use, cmd.Short, cmd.Args = "wait", "Wait for the install to complete, or for one of its steps", onlyCommands
	cmd.Example = "  bootd cluster wait\n  bootd cluster wait bootstrap-complete --timeout 2h"
	cmd.AddCommand(a.goalCommand(bootstrap), a.goalCommand(install))
	return cmd
}

func (a *app) goalCommand(g goal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   g.name,
		Short: "Wait until the cluster's API says that " + g.subject + " is complete",
		Long: "Wait until the cluster's API says that " + g.subject + " is complete. A terminal shows the phase and each\n" +
			"host's step in place; elsewhere each change is a line. After a timeout it gathers logs and exits 1.",
		Example: "  bootd cluster wait " + g.name + " --timeout 2h",
	}
	cmd.Flags().DurationVar(&g.timeout, "timeout", g.timeout, "how long to wait")
	noGather := cmd.Flags().Bool("no-gather", false, "do not collect logs after a timeout")
	addJSON[cluster.Status](cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		view := newWaitView(cmd.OutOrStdout(), g)
		if wantsJSON(cmd) {
			view = streamStatus(cmd)
		}
		status, err := a.client().WaitCluster(cmd.Context(), g.timeout, func(status cluster.Status, away bool) bool {
			view(status, away)
			return g.holds(status)
		})
		if err != nil {
			return err
		}
		if err := gather.SaveHosts(filepath.Join(a.dir, status.Dir), status.Hosts); err != nil {
			say(cmd.ErrOrStderr(), "bootd: cannot write %s/hosts.json: %v", status.Dir, err)
		}
		switch {
		case g.holds(status):
			return nil
		case cmd.Context().Err() != nil:
			return errors.New("interrupted; the install goes on")
		case !*noGather:
			if _, err := a.gather(cmd.Context(), proseOut(cmd), nil); err != nil {
				say(proseOut(cmd), "Cannot gather logs: %v", err)
			}
		}
		return fmt.Errorf("%s is not complete after %s, at step %s: %s", g.subject, g.timeout, status.Step, status.Detail)
	}
	return cmd
}

// streamStatus prints the status as one line of JSON whenever its step, a host's state or its end has changed.
func streamStatus(cmd *cobra.Command) waitView {
	last, wasAway := "", false
	return func(status cluster.Status, away bool) {
		if away && !wasAway {
			warn(cmd.ErrOrStderr(), "%s", outage)
		}
		now := fmt.Sprintln(status.Step, status.Detail, status.BootstrapComplete, status.InstallComplete)
		for _, m := range status.Hosts {
			now += fmt.Sprintln(m.MAC, m.State, m.Reason)
		}
		if now != last && !away {
			_ = printJSON(cmd.OutOrStdout(), status, "") // The wait goes on without a reader.
			last = now
		}
		wasAway = away
	}
}
