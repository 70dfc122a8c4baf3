package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/rootfs"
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
	showIgnition := report(cmd, printIgnition)
	ignition := cmd.Flags().Bool("ignition", false, "show its Ignition config, with secrets hidden, and the file that each part came from")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *ignition {
			return showIgnition(a.client().Ignition(cmd.Context(), args[0]))
		}
		return show(a.client().Host(cmd.Context(), args[0]))
	}
	return cmd
}

func printIgnition(w io.Writer, e rootfs.Explanation) {
	var config bytes.Buffer
	_ = json.Indent(&config, e.Config, "", "  ") // it came as part of valid JSON
	for line := range strings.Lines(config.String()) {
		say(w, "%s", strings.TrimSuffix(line, "\n"))
	}
	var rows [][]string
	for _, source := range e.Sources {
		rows = append(rows, []string{source.Part, source.File})
	}
	section(w, "Sources", rows)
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
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		rows = append(rows, []string{"Label", key + "=" + d.Labels[key]})
	}
	for _, taint := range d.Taints {
		rows = append(rows, []string{"Taint", taint})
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
