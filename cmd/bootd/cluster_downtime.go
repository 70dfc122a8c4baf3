package main

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/ops"
)

// shutdownResult and startupResult are what the commands print with --json.
type shutdownResult struct {
	Operation ops.Progress      `json:"operation"`
	Shutdown  *cluster.Shutdown `json:"shutdown,omitempty"`
}

type startupResult struct {
	Operation ops.Progress   `json:"operation"`
	Report    cluster.Report `json:"report"`
}

func (a *app) shutdownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shutdown",
		Short: "Back up, drain and halt the whole cluster",
		Long: "Back up etcd, cordon the nodes, drain the workers, and halt them and then the control plane.\n" +
			"It says by when the cluster must be up again, and never cuts a machine's power.",
		Example: "  bootd cluster shutdown\n  bootd cluster shutdown --yes --timeout 5m",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, "go on without a backup, the API, or the hosts that are being installed")
	timeout := stepTimeoutFlag(cmd)
	show := report(cmd, func(w io.Writer, done shutdownResult) {
		if done.Operation.State == ops.Done && done.Shutdown != nil {
			say(w, "The cluster was %s.", done.Shutdown)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		op, failure := a.runOnCluster(cmd, *timeout, *force, func() bool { return *yes || ask(cmd, "This stops every workload of the cluster.") })
		if op.Open() {
			return failure
		}
		status, err := a.client().Cluster(cmd.Context())
		return cmp.Or(show(shutdownResult{op, status.Shutdown}, err), failure)
	}
	return cmd
}

func (a *app) startupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "startup",
		Short: "Switch the cluster on, after a shutdown or a power cut",
		Long: "Switch the machines on by BMC or Wake-on-LAN, approve the CSRs of nodes whose certificates have run out,\n" +
			"uncordon what a shutdown cordoned, and print the report. It exits 1 unless that is clean but for your own cordons.",
		Example: "  bootd cluster startup\n  bootd cluster startup --timeout 40m",
	}
	timeout := stepTimeoutFlag(cmd)
	show := report(cmd, func(w io.Writer, done startupResult) { printReport(w, done.Report) })
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		op, failure := a.runOnCluster(cmd, *timeout, false, withoutAsking)
		if op.Open() {
			return failure
		}
		r, err := a.client().Report(cmd.Context())
		done := startupResult{op, r}
		return cmp.Or(show(done, err), failure, done.reportFailure())
	}
	return cmd
}

// reportFailure is nil if the startup has skipped the wait for a clean report, which it
// does when only the operator's own cordons are in the way.
func (done startupResult) reportFailure() error {
	steps := done.Operation.Steps
	if steps[len(steps)-1].State == ops.Skipped {
		return nil
	}
	return reportFailure(done.Report)
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Let in the nodes whose certificates ran out while they were off",
		Long: "Approve the CSRs of nodes that bootd installed and that are down, until every node is Ready or the\n" +
			"timeout has passed. It switches nothing on, and uncordons nothing.",
		Example: "  bootd cluster approve",
	}
	timeout := stepTimeoutFlag(cmd)
	show := report(cmd, func(w io.Writer, op ops.Progress) {
		if op.State == ops.Done {
			say(w, "Every node is Ready.")
		}
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		op, failure := a.runOnCluster(cmd, *timeout, false, withoutAsking)
		if op.Open() {
			return failure
		}
		return cmp.Or(show(op, nil), failure)
	}
	return cmd
}

func stepTimeoutFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("timeout", ops.DefaultTimeout, "how long each step may wait, up to 1h")
}

func withoutAsking() bool { return true }

// runOnCluster says the steps of the operation that cmd is named for, starts it if agreed,
// and follows it. What it gives is open if it did not start, or was not followed to its end.
func (a *app) runOnCluster(cmd *cobra.Command, timeout time.Duration, force bool, agreed func() bool) (ops.Progress, error) {
	if timeout <= 0 || timeout > time.Hour {
		return ops.Progress{}, usageError(cmd, errors.New("--timeout must be above 0 and at most 1h"))
	}
	proposal, err := a.client().ProposeOnCluster(cmd.Context(), cmd.Name(), force)
	if err != nil {
		return ops.Progress{}, err
	}
	if err := presentProposal(cmd, &proposal); err != nil {
		return ops.Progress{}, err
	}
	if !agreed() {
		return ops.Progress{}, errNotAgreed
	}
	op, err := a.client().StartOnCluster(cmd.Context(), cmd.Name(), admin.ClusterOptions{Timeout: timeout.String(), Force: force})
	if err != nil {
		return op, err
	}
	return a.follow(cmd, op, toItsEnd)
}
