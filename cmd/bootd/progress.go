package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/site/assets"
)

const (
	barCells = 20
	// quartersFrom is the size from which a log hears of each quarter of a file.
	quartersFrom = 50e6
	// spinAfter is how long a bar stands still before the spinner takes its place.
	spinAfter = time.Second
)

// meter shows long work: as a bar or a spinner on a terminal, and as a few
// lines elsewhere.
type meter struct {
	w io.Writer
	// columns is nil unless w is a terminal.
	columns func() int
	now     func() time.Time

	mu sync.Mutex
	// subject is the file and the action that a log last heard of.
	subject string
	quarter int64
	// drawn is when the bar was last drawn, or zero once a line has replaced it.
	drawn time.Time
}

func newMeter(w io.Writer) *meter {
	m := &meter{w: w, now: time.Now}
	if canRedraw(w) {
		m.columns = func() int { return sizeOf(w).columns }
	}
	return m
}

func (m *meter) update(p assets.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case p.Note != "":
		m.printLocked(p.Name + ": " + p.Note)
	case p.Verified:
		m.subject = ""
		m.printLocked(p.Name + ": " + megabytes(p.Done) + ", verified")
	case m.columns == nil:
		m.log(p)
	case m.now().Sub(m.drawn) >= redrawEvery:
		m.drawn = m.now()
		fmt.Fprint(m.w, eraseLine+bar(p, m.columns()))
	}
}

// step prints a line in place of the bar or the spinner.
func (m *meter) step(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.printLocked(fmt.Sprintf(format, args...))
}

func (m *meter) printLocked(line string) {
	m.drawn = time.Time{}
	m.erase()
	say(m.w, "%s", line)
}

// erase clears a terminal's line.
func (m *meter) erase() {
	if m.columns != nil {
		fmt.Fprint(m.w, eraseLine)
	}
}

// spin shows a terminal that work of unknown length goes on, and for how long.
// Stopping it leaves the line clean.
func (m *meter) spin(ctx context.Context, doing string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	started, turn := m.now(), 0
	draw := func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.columns != nil && m.now().Sub(m.drawn) >= spinAfter {
			text := fmt.Sprintf("%c %s, %s", `|/-\`[turn%4], doing, elapsed(m.now().Sub(started)))
			fmt.Fprint(m.w, eraseLine+cells(text).within(m.columns()-1).render(false))
		}
		turn++
	}
	var spinner sync.WaitGroup
	spinner.Go(func() { wait.Until(draw, 2*redrawEvery, ctx.Done()) })
	return func() {
		cancel()
		spinner.Wait()
		m.erase()
	}
}

func (m *meter) log(p assets.Progress) {
	var quarter int64
	if p.Total >= quartersFrom {
		quarter = min(4*p.Done/p.Total, 3)
	}
	if subject := p.Name + ": " + cmp.Or(p.Action, "downloading"); subject != m.subject {
		m.subject, m.quarter = subject, quarter
		say(m.w, "%s", subject)
	} else if quarter > m.quarter {
		m.quarter = quarter
		say(m.w, "%s: %d%% of %s", p.Name, 25*quarter, megabytes(p.Total))
	}
}

// bar stays short of the last column: a line that wraps cannot be redrawn.
func bar(p assets.Progress, columns int) string {
	text := megabytes(p.Done)
	if p.Total > 0 {
		percent := int(100 * min(p.Done, p.Total) / p.Total)
		text = fmt.Sprintf("[%-*s] %3d%% of %s", barCells, strings.Repeat("=", percent*barCells/100), percent, megabytes(p.Total))
	}
	text = words(p.Action, text)
	// The end of an image's name is what tells it from the others.
	name := []rune(printable(p.Name))
	name = name[min(max(len(name)+len(text)+2-columns, 0), len(name)):]
	return fmt.Sprintf("%.*s", columns-1, string(name)+" "+text)
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }
