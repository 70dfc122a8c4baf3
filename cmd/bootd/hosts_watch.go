package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/host"
)

// watchHosts ends only with the command's context, or if it cannot write JSON.
func (a *app) watchHosts(cmd *cobra.Command) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	first, err := a.client().Hosts(ctx)
	if err != nil {
		return err
	}
	if !canRedraw(out) || wantsJSON(cmd) {
		return a.logHosts(cmd, first)
	}
	s := &screen{w: out}
	poll(ctx, first, a.client().Hosts, func(hosts []admin.Host, away bool) bool {
		problems := a.siteProblems(ctx)
		if ctx.Err() == nil {
			s.draw(func(room screenSize) []textLine { return hostsFrame(hosts, problems, away, room) })
		}
		return false
	})
	return ctx.Err()
}

// logHosts prints a line for each host, and then one for each change.
func (a *app) logHosts(cmd *cobra.Command, first []admin.Host) (unwritten error) {
	a.warnOfProblems(cmd)
	var known []admin.Host
	wasAway := false
	poll(cmd.Context(), first, a.client().Hosts, func(hosts []admin.Host, away bool) bool {
		if away && !wasAway {
			say(cmd.ErrOrStderr(), outage)
		}
		for _, c := range changesBetween(known, hosts) {
			if wantsJSON(cmd) {
				unwritten = cmp.Or(unwritten, c.encode(cmd.OutOrStdout()))
			} else {
				c.log(cmd.OutOrStdout())
			}
		}
		known, wasAway = hosts, away
		return unwritten != nil
	})
	return cmp.Or(unwritten, cmd.Context().Err())
}

// hostChange has a zero was for a new host.
type hostChange struct {
	was, now admin.Host
	gone     bool
}

// changesBetween gives the hosts that are new or differ, and then those that are gone.
func changesBetween(before, after []admin.Host) (changes []hostChange) {
	unmatched := map[boot.MAC]admin.Host{}
	for _, h := range before {
		unmatched[h.MAC] = h
	}
	for _, h := range after {
		if was := unmatched[h.MAC]; !reflect.DeepEqual(was, h) {
			changes = append(changes, hostChange{was: was, now: h})
		}
		delete(unmatched, h.MAC)
	}
	for _, mac := range slices.SortedFunc(maps.Keys(unmatched), boot.MAC.Compare) {
		changes = append(changes, hostChange{was: unmatched[mac], gone: true})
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

func hostsFrame(all []admin.Host, problems []textLine, away bool, room screenSize) []textLine {
	lines := []textLine{tally(all)}
	if away {
		lines = append(lines, tinted(tintYellow, outage))
	}
	lines = append(lines, problems[:min(len(problems), room.rows/4)]...)
	if len(all) == 0 {
		return append(lines, folded(noHosts, room.columns)...)
	}
	hosts, rest := mostUrgent(all, room.rows-len(lines)-1, func(h admin.Host) int { return urgency(h.State, h.Reason) })
	table := hostTable(hosts, room.columns)
	lines = slices.Concat(lines, table, rest)
	for i, h := range hosts {
		lines = append(lines, reasonInFull(hostName(h.Hostname, h.MAC), reasonSummary(h), table[i+1], room.columns)...)
	}
	return lines
}

func tally(hosts []admin.Host) textLine {
	counts := map[boot.State]int{}
	for _, h := range hosts {
		counts[h.State]++
	}
	line := tinted(tintBold, fmt.Sprintf("Hosts: %d", len(hosts)))
	for _, state := range host.States {
		if n := counts[state]; n > 0 {
			line = append(line, span{text: ", "}, span{fmt.Sprintf("%d %s", n, state), stateTints[state]})
		}
	}
	return append(line, span{text: ". Ctrl-C ends this."})
}
