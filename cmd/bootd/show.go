package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/rootfs"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show HOST",
		Short:   "Show one host's checks, hardware and timeline",
		Long:    "Show one host's checks, hardware and timeline. HOST is a MAC in any spelling, a hostname or an address.",
		Example: "  bootd show cp0\n  bootd show 52-54-00-AA-BB-01 --json",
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
	var rows []textLine
	for _, source := range e.Sources {
		rows = append(rows, cells(source.Part, source.File))
	}
	section(w, "Sources", rows)
}

// identifiedBy words [admin.Detail.Identified].
var identifiedBy = map[string]string{
	string(host.SubjectTPM):    "by its TPM, which has proven its key",
	string(host.ByLease):       "by the address that bootd has leased to it",
	string(host.ByReservation): "by the address that is reserved for it",
	string(host.ByNeighbour):   "by its MAC, on bootd's own network",
	string(host.ByHardware):    "only by its serials and disks, as its address proves nothing",
}

func printHost(w io.Writer, d admin.Detail) {
	rows := []textLine{cells("MAC", d.MAC.String()), append(cells("State"), stateCell(d.State)...)}
	for _, reason := range condition.CuresOnce(d.Reasons) {
		rows = append(rows, cells("Reason", reason.String()))
	}
	rows = append(rows,
		cells("Role", string(d.Role)), cells("Cluster", d.Cluster), cells("Group", d.Group), cells("Hostname", d.Hostname), cells("IP", ipText(d.IP)),
		cells("Profile", d.Profile), cells("Install disk", d.Disk), cells("Download", downloadText(d.Download)),
		cells("Identified", identifiedBy[d.Identified]), cells("TPM key", d.TPMKey), cells("SSH host key", d.SSHKey), cells("BMC certificate", d.BMCCertificate))
	if d.Install != nil {
		rows = append(rows, cells("Installed", localTime(d.Install.Since)))
	}
	switch {
	case d.Order == nil:
	case d.Order.Unconfirmed:
		rows = append(rows, cells("Order", "waits to be confirmed, until "+localTime(d.Order.Lapses)))
	case d.Order.Plan.Erase != "":
		rows = append(rows, cells("Order", "erase, until "+localTime(d.Order.Lapses)))
	default:
		rows = append(rows, cells("Order", "reinstall, until "+localTime(d.Order.Lapses)))
	}
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		rows = append(rows, cells("Label", key+"="+d.Labels[key]))
	}
	for _, taint := range d.Taints {
		rows = append(rows, cells("Taint", taint))
	}
	for _, problem := range d.Problems {
		if problem.Warning { // the others are among the reasons
			rows = append(rows, cells("Problem", problem.String()))
		}
	}
	table(w, "", withValues(rows))
	if d.Order != nil {
		printLines(w, nil, tinted(tintBold, "The order covers"))
		printChanges(w, d.Order.Plan)
	}
	printUntrusted(w, d)
	printChecks(w, d.Checks)
	printErasures(w, d.Erasures)

	if d.Inventory != nil {
		printHardware(w, d.Inventory)
	}
	var entries []textLine
	for _, e := range d.Timeline {
		entries = append(entries, cells(localTime(e.Time), string(e.Kind), entryText(e)))
	}
	section(w, "Timeline", entries)
}

// printChecks gives a row to each check that has something to say, and one to the rest.
func printChecks(w io.Writer, checks []host.Result) {
	tints := map[host.CheckStatus]tint{host.Failed: tintRed, host.Warned: tintYellow}
	var rows []textLine
	var passed []string
	for _, c := range checks {
		if c.Status == host.Passed {
			passed = append(passed, string(c.Name))
		} else {
			rows = append(rows, textLine{{string(c.Status), tints[c.Status]}, {text: joinKnown([]string{string(c.Name), c.Cause, c.Cure}, ": ")}})
		}
	}
	if len(passed) > 0 {
		rows = append(rows, textLine{{string(host.Passed), tintGreen}, {text: phrases(passed...)}})
	}
	section(w, "Checks", rows)
}

func withValues(rows []textLine) []textLine {
	return slices.DeleteFunc(rows, func(row textLine) bool { return row[1].text == "" })
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
