package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show HOST",
		Short:   "Show one host's hardware and timeline",
		Long:    "Show one host's hardware and timeline. HOST is a MAC in any spelling, a hostname or an address.",
		Example: "  bootd show cp0\n  bootd show 52-54-00-AA-BB-01 --json",
		Args:    takes(1, 1),
	}
	show := report(cmd, printHost)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return show(a.client().Host(cmd.Context(), args[0])) }
	return cmd
}

func printHost(w io.Writer, d admin.Detail) {
	rows := [][]string{
		{"MAC", d.MAC.String()}, {"State", string(d.State)}, {"Reason", d.Reason}, {"Role", string(d.Role)},
		{"Hostname", d.Hostname}, {"IP", ipText(d.IP)}, {"Profile", d.Profile},
	}
	if d.Stuck != nil && d.Reason != d.Stuck.String() {
		rows = append(rows, []string{"Also", d.Stuck.String()})
	}
	if d.Install != nil {
		rows = append(rows, []string{"Installed", localTime(d.Install.Since)})
	}
	if d.Order != nil {
		rows = append(rows, []string{"Order", "reinstall, until " + localTime(d.Order.Lapses)})
	}
	for _, problem := range d.Problems {
		rows = append(rows, []string{"Problem", problem.String()})
	}
	for _, warning := range d.Warnings {
		rows = append(rows, []string{"Warning", warning})
	}
	table(w, "", withValues(rows))

	if d.Inventory != nil {
		printHardware(w, d.Inventory)
	}
	var timeline [][]string
	for _, e := range d.Timeline {
		if e.Repeats > 0 {
			e.Text += fmt.Sprintf(" (%d times)", e.Repeats+1)
		}
		timeline = append(timeline, []string{localTime(e.Time), string(e.Kind), e.Text})
	}
	section(w, "Timeline", timeline)
}

func printHardware(w io.Writer, inv *inventory.Inventory) {
	rows := [][]string{
		{"System", strings.TrimSpace(inv.System.Vendor + " " + inv.System.Product)},
		{"Serial", inv.System.Serial}, {"UUID", inv.System.UUID},
		{"CPU", strings.TrimSpace(fmt.Sprintf("%d threads %s %s", inv.CPU.Threads, inv.CPU.Architecture, inv.CPU.Model))},
		{"Memory", inventory.MemorySize(inv.MemoryBytes)},
	}
	for _, nic := range inv.Interfaces {
		rows = append(rows, []string{"NIC", nic.Name + " " + nic.MAC})
	}
	for _, part := range inv.Errors {
		rows = append(rows, []string{"Unread", part})
	}
	section(w, "Hardware", withValues(rows))
	section(w, "Disks", diskRows(inv.Disks))
}

func diskRows(disks []inventory.Disk) [][]string {
	var rows [][]string
	for _, d := range disks {
		kind, contents := "SSD", string(d.Contents)
		if d.Removable {
			kind = "removable"
		} else if d.Rotational {
			kind = "spinning"
		}
		if d.Stamp != nil {
			contents += ", stamped as " + strings.TrimSpace(d.Stamp.Role+" "+d.Stamp.Hostname)
		}
		rows = append(rows, []string{d.Name, inventory.DiskSize(d.SizeBytes), kind, "serial " + orDash(d.Serial), orDash(d.Model), contents})
	}
	return rows
}

func withValues(rows [][]string) [][]string {
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func section(w io.Writer, title string, rows [][]string) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
		table(w, "  ", rows)
	}
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
