package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Prepare, follow and check the OKD install",
		a.prepareCommand(), a.statusCommand(), a.waitCommand(), a.reportCommand(), a.gatherCommand(), a.resetCommand())
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say which phase and step the cluster is at",
		Example: "  bootd cluster status\n  bootd cluster status --json",
		Args:    takes(0, 0),
	}
	show := report(cmd, printCluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().Cluster(cmd.Context())) }
	return cmd
}

func printCluster(w io.Writer, status cluster.Status) {
	say(w, "Phase: %s", status.Phase)
	say(w, "Step: %s: %s", status.Step, status.Detail)
	printPhases(w, status.Phases)
	var hosts, requests [][]string
	for _, m := range status.Hosts {
		hosts = append(hosts, []string{m.Hostname, string(m.Role), m.MAC.String(), m.Standing(), m.LastStep})
	}
	section(w, "Hosts", hosts)
	for _, c := range status.PendingCSRs {
		requests = append(requests, []string{c.Name, orDash(c.Node), c.Reason})
	}
	section(w, "Pending CSRs", requests)
}

func printPhases(w io.Writer, phases []cluster.Phase) {
	var rows [][]string
	for _, p := range phases {
		row := []string{string(p.Name), string(p.State), "", ""}
		if !p.Started.IsZero() {
			row[2], row[3] = localTime(p.Started), (time.Duration(p.Seconds) * time.Second).String()
		}
		rows = append(rows, row)
	}
	section(w, "Phases", rows)
}
