package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/sheet"
)

func (a *app) importCSVCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "csv FILE",
		Short: "Make profiles from a sheet of MACs, names and roles",
		Long: "Make profiles from a sheet with a column for the MAC, and any of hostname, role, ip, group, disk, further MACs,\n" +
			"BMC address and user, labels and VLAN. It never reads a password.\n" +
			"It checks every row before it writes, and needs no running bootd. A FILE of - is standard input.\n" +
			"A machine that gets a role installs at its next network boot, if its disk is empty or a group says `overwrite: true`.",
		Example: "  bootd import csv rack1.csv --dry-run\n  bootd import csv rack1.csv --update",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be written, and write nothing")
	update := cmd.Flags().Bool("update", false, "also change profiles that differ from the sheet, keeping their comments")
	cluster := cmd.Flags().String("cluster", "", "the `NAME` of the cluster that the hosts are for")
	show := report(cmd, printCSVImport)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rows, err := sheet.ReadFile(args[0], cmd.InOrStdin())
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		rows.Cluster = strings.ToLower(*cluster)
		result, err := rows.Import(a.dir, *update, *dryRun)
		if err := show(result, err); err != nil || len(result.Problems) == 0 {
			return err
		}
		for _, problem := range result.Problems {
			say(cmd.ErrOrStderr(), "%s: %s", args[0], problem)
		}
		return errors.New("nothing was written: mend that, and import again")
	}
	return cmd
}

func printCSVImport(w io.Writer, result sheet.Report) {
	if len(result.Unread) > 0 {
		say(w, "Columns not read: %s.", strings.Join(result.Unread, ", "))
	}
	for _, note := range result.Notes {
		say(w, "%s", note)
	}
	for _, skipped := range result.Skipped {
		say(w, "Row %d is skipped: it %s.", skipped.Row, skipped.Message)
	}
	if len(result.Problems) > 0 {
		return
	}
	var rows []textLine
	var exposed []boot.MAC
	counts := map[sheet.Action]int{}
	for _, h := range result.Hosts {
		if h.Overwrites {
			exposed = append(exposed, h.MAC)
		}
		counts[h.Action]++
		if h.Action != sheet.Same {
			rows = append(rows, cells(string(h.Action), h.File, describeDifferences(h)))
		}
	}
	table(w, "", rows)
	say(w, "New: %d. Updated: %d. The same already: %d.", counts[sheet.Create], counts[sheet.Update], counts[sheet.Same])
	if counts[sheet.Keep] > 0 {
		say(w, "Kept, though the sheet differs: %d. --update changes them.", counts[sheet.Keep])
	}
	warnOfOverwrites(w, exposed)
	if !result.Written {
		say(w, "This was a dry run, so nothing was written.")
	}
}

func warnOfOverwrites(w io.Writer, exposed []boot.MAC) {
	if exposed != nil {
		warn(w, "a group or the profile says `overwrite: true` or `boot: always`, so data on these machines' disks may be lost with no further question%s", someMACs(exposed))
	}
}

func describeDifferences(h sheet.Host) string {
	var parts []string
	for _, d := range h.Differences {
		switch h.Action {
		case sheet.Create:
			parts = append(parts, d.Key+" "+d.Sheet)
		case sheet.Update:
			parts = append(parts, fmt.Sprintf("%s %s (was %s)", d.Key, d.Sheet, orDash(d.Profile)))
		default:
			parts = append(parts, fmt.Sprintf("%s %s (the sheet has %s)", d.Key, orDash(d.Profile), d.Sheet))
		}
	}
	return strings.Join(parts, ", ")
}
