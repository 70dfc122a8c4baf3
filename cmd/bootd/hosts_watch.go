package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/host"
)

// problemsEvery is how often a live list asks for the site's problems, which
// are no part of the event stream.
const problemsEvery = 2 * time.Second

func (a *app) watchHosts(cmd *cobra.Command, filter admin.Filter) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if canRedraw(out) && !wantsJSON(cmd) {
		return a.drawHosts(ctx, out, filter)
	}
	a.warnOfProblems(cmd)
	known := hostSet{}
	return a.client().FollowWhere(ctx, filter, func(e admin.Event) error {
		for _, c := range known.apply(e) {
			if !wantsJSON(cmd) {
				c.log(out)
			} else if err := c.encode(out); err != nil {
				return err
			}
		}
		return nil
	}, func() { say(cmd.ErrOrStderr(), outage) })
}

// hostSet is the list of hosts as the events have told it.
type hostSet map[boot.MAC]admin.Host

// hostChange has a zero was for a new host.
type hostChange struct {
	was, now admin.Host
	gone     bool
}

// apply gives what an event changed. A whole list, after a restart, may change nothing.
func (s hostSet) apply(e admin.Event) (changes []hostChange) {
	current, gone := e.Hosts, []boot.MAC{e.Gone}
	if e.Host != nil {
		current = []admin.Host{*e.Host}
	}
	if e.Hosts != nil {
		unlisted := maps.Clone(s)
		for _, h := range e.Hosts {
			delete(unlisted, h.MAC)
		}
		gone = slices.SortedFunc(maps.Keys(unlisted), boot.MAC.Compare)
	}
	for _, mac := range gone {
		if was, known := s[mac]; known {
			delete(s, mac)
			changes = append(changes, hostChange{was: was, gone: true})
		}
	}
	for _, h := range current {
		if was := s[h.MAC]; !reflect.DeepEqual(was, h) {
			s[h.MAC], changes = h, append(changes, hostChange{was: was, now: h})
		}
	}
	return changes
}

func (c hostChange) encode(w io.Writer) error {
	if c.gone {
		return printJSON(w, struct {
			MAC  boot.MAC `json:"mac"`
			Gone bool     `json:"gone"`
		}{c.was.MAC, true}, "")
	}
	return printJSON(w, c.now, "")
}

// log says nothing of a download's progress.
func (c hostChange) log(w io.Writer) {
	describe := func(h admin.Host) string {
		text := fmt.Sprintf("%s is %s", h.MAC, h.State)
		if known := phrases(string(h.Role), h.Hostname, ipText(h.IP)); known != "" {
			text += " (" + known + ")"
		}
		return joinKnown([]string{text, reasonSummary(h)}, ": ")
	}
	if c.gone {
		logLine(w, c.was.MAC.String()+" is gone")
	} else if text := describe(c.now); text != describe(c.was) {
		logLine(w, text)
	}
}

// liveHosts is what a terminal shows.
type liveHosts struct {
	mu       sync.Mutex
	hosts    hostSet
	heard    bool
	filtered bool
	away     bool
	problems []textLine
}

// drawHosts draws by the clock, so that a burst of events costs one frame and a
// new size of window is noticed.
func (a *app) drawHosts(ctx context.Context, out io.Writer, filter admin.Filter) error {
	live, s := &liveHosts{hosts: hostSet{}, filtered: filter.Query() != ""}, &screen{w: out}
	change := func(do func()) {
		live.mu.Lock()
		defer live.mu.Unlock()
		do()
	}
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() { wait.Until(func() { s.draw(live.frame) }, redrawEvery, ctx.Done()) })
	refreshProblems := func() {
		problems := a.siteProblems(ctx)
		if ctx.Err() == nil {
			change(func() { live.problems = problems })
		}
	}
	helpers.Go(func() { wait.Until(refreshProblems, problemsEvery, ctx.Done()) })
	return a.client().FollowWhere(ctx, filter, func(e admin.Event) error {
		change(func() {
			live.hosts.apply(e)
			live.heard, live.away = true, false
		})
		return nil
	}, func() { change(func() { live.away = true }) })
}

func (l *liveHosts) frame(room screenSize) []textLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.heard {
		return nil
	}
	lines := []textLine{l.tally()}
	if l.away {
		lines = append(lines, tinted(tintYellow, outage))
	}
	lines = append(lines, l.problems[:min(len(l.problems), room.rows/4)]...)
	if len(l.hosts) == 0 && l.filtered {
		return append(lines, cells(noMatch))
	}
	if len(l.hosts) == 0 {
		return append(lines, folded(noHosts, room.columns)...)
	}
	all := slices.SortedFunc(maps.Values(l.hosts), func(a, b admin.Host) int { return a.MAC.Compare(b.MAC) })
	hosts, rest := mostUrgent(all, room.rows-len(lines)-1, func(h admin.Host) int { return urgency(h.State, h.Reason) })
	table := hostTable(hosts, room.columns)
	lines = slices.Concat(lines, table, rest)
	for i, h := range hosts {
		lines = append(lines, reasonInFull(hostName(h.Hostname, h.MAC), reasonSummary(h), table[i+1], room.columns)...)
	}
	return lines
}

func (l *liveHosts) tally() textLine {
	counts := map[boot.State]int{}
	for _, h := range l.hosts {
		counts[h.State]++
	}
	line := tinted(tintBold, fmt.Sprintf("Hosts: %d", len(l.hosts)))
	for _, state := range host.States {
		if n := counts[state]; n > 0 {
			line = append(line, span{text: ", "}, span{fmt.Sprintf("%d %s", n, state), stateTints[state]})
		}
	}
	return append(line, span{text: ". Ctrl-C ends this."})
}
