package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/timeline"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [HOST]",
		Short: "List what the machines have done, or follow it",
		Long: "List the latest entries of all hosts' timelines, or of one host's, oldest first.\n" +
			"With --follow it goes on until Ctrl-C, across restarts of bootd, and HOST may be a MAC that is not yet known.",
		Example: "  bootd events --follow\n  bootd events cp0\n  bootd events --follow --json | jq -r .text",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing entries as they come; with --json, one object a line")
	limit := cmd.Flags().IntP("limit", "n", 100, "how many past entries to print")
	show := report(cmd, printEntries)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var name string
		if len(args) > 0 {
			name = args[0]
		}
		switch {
		case *limit < 1 || *limit > admin.MaxEntries:
			return usageError(cmd, fmt.Errorf("--limit is %d, and must be from 1 to %d", *limit, admin.MaxEntries))
		case *follow:
			return a.followEntries(cmd, name, *limit)
		}
		return show(a.client().Timeline(cmd.Context(), name, *limit))
	}
	return cmd
}

func printEntries(w io.Writer, entries []admin.Entry) {
	if len(entries) == 0 {
		say(w, "Nothing has happened yet. `bootd events --follow` shows it as it does.")
	}
	var rows []textLine
	for _, e := range entries {
		rows = append(rows, entryRow(e))
	}
	table(w, "", rows)
}

// entryRow pads its cells, since a follower cannot measure the rows to come.
func entryRow(e admin.Entry) textLine {
	who := hostName(e.Hostname, e.MAC)
	return textLine{{text: localTime(e.Time)}, {fmt.Sprintf("%-17s", who), tintBold}, {fmt.Sprintf("%-13s", e.Kind), tintCyan}, {text: entryText(e.Entry)}}
}

func entryText(e timeline.Entry) string {
	if e.Repeats > 0 {
		return fmt.Sprintf("%s (%d times)", e.Text, e.Repeats+1)
	}
	return e.Text
}

func (a *app) followEntries(cmd *cobra.Command, name string, limit int) error {
	var macs []boot.MAC
	if name != "" {
		d, err := a.client().Host(cmd.Context(), name)
		if mac, notMAC := boot.ParseMAC(name); errors.Is(err, client.ErrNoHost) && notMAC == nil {
			say(cmd.ErrOrStderr(), "%s is not known yet; waiting for it.", mac)
			d.MAC = mac
		} else if err != nil {
			return err
		}
		macs = append([]boot.MAC{d.MAC}, d.MACs...)
	}
	return a.client().FollowTimeline(cmd.Context(), macs, limit, func(e admin.Entry) error {
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), e, "")
		}
		printEntries(cmd.OutOrStdout(), []admin.Entry{e})
		return nil
	}, func() { say(cmd.ErrOrStderr(), outage) })
}
