package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/inventory"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Check the cluster's health, and exit 1 if a check fails",
		Example: "  bootd cluster report\n  bootd cluster report --json > report.json",
	}
	show := report(cmd, printReport)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := a.client().Report(cmd.Context())
		return cmp.Or(show(r, err), reportFailure(r))
	}
	return cmd
}

// reportFailure is nil for a clean report.
func reportFailure(r cluster.Report) error {
	if r.OK {
		return nil
	}
	var failed []string
	for _, c := range r.Checks {
		if c.State == cluster.CheckFailed {
			failed = append(failed, c.Name)
		}
	}
	return fmt.Errorf("the cluster fails these checks: %s", strings.Join(failed, ", "))
}

// problemStates are those of the checks that get a line for each problem.
var problemStates = map[cluster.CheckState]span{cluster.CheckFailed: {"FAILED", tintRed}, cluster.CheckWarning: {"warning", tintYellow}}

func printReport(w io.Writer, r cluster.Report) {
	verdict := span{"healthy", tintGreen}
	if !r.OK {
		verdict = span{"NOT healthy", tintRed}
	}
	printLines(w, append(cells(fmt.Sprintf("Cluster %s, version %s: ", orDash(r.Domain), orDash(r.Version))), verdict))

	var checks []textLine
	for _, c := range r.Checks {
		_, listed := problemStates[c.State]
		if !listed {
			checks = append(checks, cells(c.Name, string(c.State), c.Detail))
			continue
		}
		checks = append(checks, problemLines(c)...)
	}
	section(w, "Checks", checks)

	var nodes []textLine
	for _, n := range r.Nodes {
		roles, addresses, hardware := string(n.Role), make([]string, len(n.Addresses)), "-"
		if len(n.Roles) > 0 {
			roles = strings.Join(n.Roles, ",")
		}
		for i, ip := range n.Addresses {
			addresses[i] = ip.String()
		}
		if h := n.Hardware; h.Threads > 0 {
			hardware = strings.TrimPrefix(fmt.Sprintf("%s, %d threads, %s", h.Product, h.Threads, inventory.MemorySize(h.MemoryBytes)), ", ")
		}
		nodes = append(nodes, cells(n.Name, orDash(roles), orDash(n.Node), orDash(strings.Join(addresses, ",")), orDash(n.Versions.Kubelet), hardware))
	}
	section(w, "Nodes", nodes)
	printPhases(w, r.Phases)
}
