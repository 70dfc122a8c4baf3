package main

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
)

const csrsUnreadable = "cannot be read, as the API does not list them"

func (a *app) clusterCommand() *cobra.Command {
	cmd := group("cluster", "Prepare, follow, check, stop and start the OKD cluster",
		a.prepareCommand(), a.statusCommand(), a.waitCommand(), a.reportCommand(), a.gatherCommand(), a.resetCommand(),
		a.shutdownCommand(), a.startupCommand(), a.approveCommand())
	cmd.PersistentFlags().StringVar(&a.cluster, "cluster", "", "the `NAME` of the cluster, if the site has several")
	return cmd
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say how far the install is, and after that how healthy the cluster is",
		Example: "  bootd cluster status\n  bootd cluster status --json",
	}
	show := report(cmd, printCluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Cluster(cmd.Context())) }
	return cmd
}

func printCluster(w io.Writer, status cluster.Status) {
	if status.InstallComplete {
		printHealth(w, status)
	}
	// A row of finished phases would look like a verdict.
	if slices.ContainsFunc(status.Phases, func(p cluster.Phase) bool { return p.State != cluster.PhaseDone }) {
		say(w, "Phase: %s", status.Phase)
		say(w, "Step: %s", stepText(status))
		printPhases(w, status.Phases)
	}
	if !status.ApprovingUntil.IsZero() {
		say(w, "Renewal window: open until %s", localTime(status.ApprovingUntil))
	}
	var hosts []textLine
	for _, m := range status.Hosts {
		colour := stateTints[m.State]
		if m.Standing() != string(m.State) {
			colour = tintYellow
		}
		hosts = append(hosts, slices.Concat(
			cells(m.Hostname, string(m.Role), m.MAC.String()), tinted(colour, m.Standing()), cells(cmp.Or(m.Reason, m.LastStep))))
	}
	section(w, "Hosts", hosts)
	var requests []textLine
	for _, c := range status.PendingCSRs {
		requests = append(requests, cells(c.Name, orDash(c.Node), c.Reason))
	}
	if status.PendingCSRsUnreadable {
		requests = []textLine{tinted(tintYellow, csrsUnreadable)}
	}
	section(w, "Pending CSRs", requests)
}

func printPhases(w io.Writer, phases []cluster.Phase) {
	var rows []textLine
	for _, p := range phases {
		row := textLine{{text: string(p.Name)}, {string(p.State), phaseTints[p.State]}, {}, {}}
		if !p.Started.IsZero() {
			row[2].text, row[3].text = localTime(p.Started), elapsed(time.Duration(p.Seconds)*time.Second)
		}
		rows = append(rows, row)
	}
	section(w, "Phases", rows)
}
