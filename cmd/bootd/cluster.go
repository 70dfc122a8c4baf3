package main

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
)

func (a *app) clusterCommand() *cobra.Command {
	cmd := group("cluster", "Prepare, follow and check the OKD install",
		a.prepareCommand(), a.statusCommand(), a.waitCommand(), a.reportCommand(), a.gatherCommand(), a.resetCommand())
	cmd.PersistentFlags().StringVar(&a.cluster, "cluster", "", "the `NAME` of the cluster, if the site has several")
	return cmd
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say which phase and step the cluster is at",
		Example: "  bootd cluster status\n  bootd cluster status --json",
	}
	show := report(cmd, printCluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Cluster(cmd.Context())) }
	return cmd
}

func printCluster(w io.Writer, status cluster.Status) {
	say(w, "Phase: %s", status.Phase)
	say(w, "Step: %s", stepText(status))
	printPhases(w, status.Phases)
	var hosts []textLine
	for _, m := range status.Hosts {
		hosts = append(hosts, slices.Concat(
			cells(m.Hostname, string(m.Role), m.MAC.String()), tinted(stateTints[m.State], m.Standing()), cells(cmp.Or(m.Reason, m.LastStep))))
	}
	section(w, "Hosts", hosts)
	var requests []textLine
	for _, c := range status.PendingCSRs {
		requests = append(requests, cells(c.Name, orDash(c.Node), c.Reason))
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
