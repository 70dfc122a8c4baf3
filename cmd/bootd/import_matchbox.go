package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/matchbox"
	"github.com/bootd/bootd/inventory"
)

func (a *app) importMatchboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "matchbox DIR",
		Short: "Make profiles from Matchbox's groups, profiles and templates",
		Long: "Make profiles from Matchbox's groups, profiles and templates, and list what cannot be carried over.\n" +
			"It needs no running bootd, replaces no file, leaves DIR as it is, and reinstalls no host.",
		Example: "  bootd import matchbox /var/lib/matchbox --dry-run\n  bootd import matchbox /var/lib/matchbox",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be done, and write nothing")
	show := report(cmd, printMatchboxImport)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := matchbox.Import(cmd.Context(), args[0], a.dir, *dryRun)
		if err == nil && !*dryRun {
			a.writeGitignore(cmd.ErrOrStderr())
		}
		return show(result, err)
	}
	return cmd
}

func printMatchboxImport(w io.Writer, r matchbox.Report) {
	counts := map[matchbox.Result]int{}
	rows := []textLine{cells("MAC", "RESULT", "ROLE", "HOSTNAME", "IP", "FROM")}
	for _, h := range r.Hosts {
		counts[h.Result]++
		role := orDash(h.Role)
		if h.Script && h.Role != boot.RoleIgnore {
			role = "own script"
		}
		rows = append(rows, cells(h.MAC.String(), string(h.Result), role, orDash(h.Hostname), orDash(ipText(h.IP)), h.Group))
	}
	if len(r.Hosts) > 0 {
		table(w, "", rows)
		say(w, "")
	}
	if len(r.Leftovers) > 0 {
		say(w, "Not carried over:")
		for _, l := range r.Leftovers {
			say(w, "  %s: %s%s", l.File, l.Reason, someMACs(l.MACs))
			say(w, "      To do: %s.", l.Cure)
		}
		say(w, "")
	}
	say(w, "Hosts: %d imported, %d already in the site, %d skipped. New files: %d. New assets: %d (%s).",
		counts[matchbox.Imported], counts[matchbox.Kept], counts[matchbox.Skipped], len(r.Files), r.Assets.Files, inventory.DiskSize(uint64(r.Assets.SizeBytes)))
	switch {
	case r.DryRun:
		say(w, "This was a dry run, and nothing was written.")
	case counts[matchbox.Imported] > 0:
		say(w, "No host will be reinstalled: only an empty disk is written without `bootd reinstall`. Next, run `bootd check`.")
	}
}

func someMACs(macs []boot.MAC) string {
	const enough = 3
	var shown []string
	for _, mac := range macs[:min(len(macs), enough)] {
		shown = append(shown, mac.String())
	}
	if len(macs) > enough {
		shown = append(shown, fmt.Sprintf("and %d more", len(macs)-enough))
	}
	if shown == nil {
		return ""
	}
	return " [" + strings.Join(shown, ", ") + "]"
}
