package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/timeline"
)

// mostEvents is as many as the API gives at once.
const mostEvents = 10_000

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [HOST]",
		Short: "List what the machines have done, or follow it",
		Long: "List the latest entries of all hosts' timelines, or of one host's, oldest first.\n" +
			"With --follow it goes on until Ctrl-C, across restarts of bootd, and HOST may be a MAC that is not yet known.",
		Example: "  bootd events --follow\n  bootd events cp0\n  bootd events --follow --json | jq -r .text",
		Args:    takes(0, 1),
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
		case *limit < 1 || *limit > mostEvents:
			return usageError(cmd, fmt.Errorf("--limit is %d, and must be from 1 to %d", *limit, mostEvents))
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
	printLines(w, aligned("", rows)...)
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
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	t := tail{client: a.client(), limit: limit, latest: map[boot.MAC]time.Time{}}
	t.print = func(e admin.Entry) error {
		if wantsJSON(cmd) {
			return printJSON(out, e, "")
		}
		printEntries(out, []admin.Entry{e})
		return nil
	}
	if name != "" {
		d, err := a.client().Host(ctx, name)
		if mac, notMAC := boot.ParseMAC(name); errors.Is(err, client.ErrNoHost) && notMAC == nil {
			say(cmd.ErrOrStderr(), "%s is not known yet; waiting for it.", mac)
			d.MAC = mac
		} else if err != nil {
			return err
		}
		t.only = append([]boot.MAC{d.MAC}, d.MACs...)
	}
	return a.follow(ctx, func(e admin.Event) error {
		switch {
		case e.Hosts != nil:
			return t.catchUp(ctx)
		case e.Entry != nil:
			return t.add(*e.Entry)
		}
		return nil
	}, func() { say(cmd.ErrOrStderr(), outage) })
}

// tail joins the stored timelines to the stream, with no entry lost or doubled.
type tail struct {
	client client.Client
	print  func(admin.Entry) error
	// only has the MACs of one host, or is nil for all.
	only  []boot.MAC
	limit int

	// latest is how far each host's timeline has been dealt with.
	latest map[boot.MAC]time.Time
	// fetched came from the last catchUp, and may come by the stream as well.
	fetched map[entryKey]bool
}

type entryKey struct {
	mac  boot.MAC
	time int64
	text string
}

func keyOf(e admin.Entry) entryKey { return entryKey{e.MAC, e.Time.UnixNano(), e.Text} }

// catchUp runs once the stream is open, so that nothing falls between the two.
func (t *tail) catchUp(ctx context.Context) error {
	var name string
	if t.only != nil {
		name = t.only[0].String()
	}
	stored, err := t.client.Timeline(ctx, name, mostEvents)
	if err != nil && !errors.Is(err, client.ErrNoHost) {
		return err
	}
	news := slices.DeleteFunc(slices.Clone(stored), func(e admin.Entry) bool { return !e.Time.After(t.latest[e.MAC]) })
	if t.fetched == nil {
		news = news[max(len(news)-t.limit, 0):]
	}
	t.fetched = map[entryKey]bool{}
	for _, e := range stored {
		t.fetched[keyOf(e)], t.latest[e.MAC] = true, e.Time
	}
	for _, e := range news {
		if err := t.print(e); err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) add(e admin.Entry) error {
	if t.fetched[keyOf(e)] || t.only != nil && !slices.Contains(t.only, e.MAC) {
		return nil
	}
	t.latest[e.MAC] = e.Time
	return t.print(e)
}
