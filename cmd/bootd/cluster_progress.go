package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
)

var phaseTints = map[cluster.PhaseState]tint{cluster.PhaseDone: tintGreen, cluster.PhaseActive: tintCyan}

// stepText leaves out the hosts that are behind, for where each has its own line.
func stepText(status cluster.Status) string {
	return fmt.Sprintf("%s: %s", status.Step, status.Summary)
}

// memberUrgency puts a host in trouble before one whose reason is only that it waits its turn.
func memberUrgency(m cluster.Member) int {
	if m.Trouble {
		return -1
	}
	return urgency(m.State, m.Reason)
}

// waitView shows how a wait is going. If away is set, bootd does not answer, and
// status is the last one that it gave.
type waitView func(status cluster.Status, away bool)

func newWaitView(out io.Writer, g goal) waitView {
	if !canRedraw(out) {
		return waitLog{out: out, said: map[string]string{}}.tell
	}
	s, started := &screen{w: out}, time.Now()
	return func(status cluster.Status, away bool) {
		s.draw(func(room screenSize) []textLine {
			title := fmt.Sprintf("Waiting for %s: %s of %s", g.name, elapsed(time.Since(started)), g.timeout)
			if g.holds(status) {
				title = fmt.Sprintf("Reached %s after %s", g.name, elapsed(time.Since(started)))
			}
			return waitFrame(title, status, away, room)
		})
	}
}

func waitFrame(title string, status cluster.Status, away bool, room screenSize) []textLine {
	lines := []textLine{tinted(tintBold, title), phaseLine(status.Phases)}
	if away {
		lines = append(lines, tinted(tintYellow, outage))
	}
	lines = append(lines, folded("Step "+stepText(status), room.columns)...)
	if status.PendingCSRsUnreadable {
		lines = append(lines, tinted(tintYellow, "Pending CSRs "+csrsUnreadable))
	} else if n := len(status.PendingCSRs); n > 0 {
		lines = append(lines, tinted(tintYellow, amount(n, "pending CSR")+": see `bootd cluster status`"))
	}
	if len(status.Hosts) == 0 {
		return lines
	}
	lines = append(lines, nil)
	hosts, rest := mostUrgent(status.Hosts, room.rows-len(lines)-1, memberUrgency)
	rows := []textLine{tinted(tintBold, "HOST", "ROLE", "STATE", "SINCE", "STEP")}
	for _, m := range hosts {
		since := "-"
		if !m.LastSeen.IsZero() {
			since = elapsed(time.Since(m.LastSeen))
		}
		rows = append(rows, slices.Concat(cells(m.Hostname, string(m.Role)), stateCell(m.State), cells(since, memberStep(m))))
	}
	table := aligned("", rows)
	lines = slices.Concat(lines, table, rest)
	for i, m := range hosts {
		lines = append(lines, reasonInFull(m.Hostname, m.Reason, table[i+1], room.columns)...)
	}
	return lines
}

func memberStep(m cluster.Member) string {
	switch {
	case m.Reason != "":
		return m.Reason
	case m.Standing() != string(m.State):
		return m.Standing()
	case m.State == boot.StateJoined:
		return "its node is Ready"
	}
	return m.LastStep
}

// phaseLine marks the active phase with brackets too, for where there is no colour.
func phaseLine(phases []cluster.Phase) (line textLine) {
	for i, p := range phases {
		if i > 0 {
			line = append(line, span{text: " > "})
		}
		name := string(p.Name)
		if p.State == cluster.PhaseActive {
			name = "[" + name + "]"
		}
		line = append(line, span{name, phaseTints[p.State]})
	}
	return line
}

// waitLog prints each subject's line when it differs from the last.
type waitLog struct {
	out  io.Writer
	said map[string]string
}

func (l waitLog) tell(status cluster.Status, away bool) {
	l.line("phase", fmt.Sprintf("phase %s", status.Phase))
	for _, m := range status.Hosts {
		l.line(m.MAC.String(), fmt.Sprintf("%s (%s) is %s", m.Hostname, m.Role, m.State))
		l.line("reason "+m.MAC.String(), labelled(m.Hostname+":", m.Reason))
	}
	for _, csr := range status.PendingCSRs {
		l.line("csr "+csr.Name, fmt.Sprintf("CSR %s is pending: %s", csr.Name, csr.Reason))
	}
	if away {
		l.line("cluster", outage)
	} else {
		l.line("cluster", stepText(status))
	}
}

func (l waitLog) line(subject, text string) {
	if l.said[subject] != text && text != "" {
		logLine(l.out, text)
	}
	l.said[subject] = text
}
