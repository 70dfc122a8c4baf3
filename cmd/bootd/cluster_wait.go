package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/cluster"
)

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
		Use:   g.name,
		Short: "Wait until the cluster's API says that " + g.subject + " is complete",
		Long: "Wait until the cluster's API says that " + g.subject + " is complete. A terminal shows the phase and each\n" +
			"host's step in place; elsewhere each change is a line. After a timeout it gathers logs and exits 1.",
		Example: "  bootd cluster wait " + g.name + " --timeout 2h",
		Args:    takes(0, 0),
	}
	cmd.Flags().DurationVar(&g.timeout, "timeout", g.timeout, "how long to wait")
	noGather := cmd.Flags().Bool("no-gather", false, "do not collect logs after a timeout")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), g.timeout)
		defer cancel()
		// With no bootd at the start the mistake is the operator's. Later it is a
		// restart, and the wait goes on.
		status, err := a.client().Cluster(cmd.Context())
		if err != nil {
			return err
		}
		status = a.await(ctx, newWaitView(cmd.OutOrStdout(), g), g, status)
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
			if err := a.gather(cmd.Context(), cmd.OutOrStdout(), nil); err != nil {
				say(cmd.OutOrStdout(), "Cannot gather logs: %v", err)
			}
		}
		return fmt.Errorf("%s is not complete after %s, at step %s: %s", g.subject, g.timeout, status.Step, plainDetail(status))
	}
	return cmd
}

// await gives the last status, once the goal holds or ctx ends.
func (a *app) await(ctx context.Context, view waitView, g goal, heard cluster.Status) cluster.Status {
	away := false
	for view(heard, away); !g.holds(heard); view(heard, away) {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			if away {
				heard.Detail = "bootd does not answer; its last word was: " + heard.Detail
			}
			return heard
		}
		if next, err := a.client().Cluster(ctx); err == nil {
			heard, away = next, false
		} else if ctx.Err() == nil {
			away = true
		}
	}
	return heard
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
