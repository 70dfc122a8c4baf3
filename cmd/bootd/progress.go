package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/bootd/bootd/internal/assets"
)

const (
	eraseLine   = "\r\x1b[K"
	barCells    = 20
	redrawEvery = 100 * time.Millisecond
	// quartersFrom is the size from which a log hears of each quarter of a file.
	quartersFrom = 50e6
)

// meter shows downloads: as a bar on a terminal, and as a few lines elsewhere.
type meter struct {
	w io.Writer
	// columns is nil unless w is a terminal.
	columns func() int
	now     func() time.Time

	name    string
	quarter int64
	// drawn is zero unless a bar is on the screen.
	drawn time.Time
}

func newMeter(w io.Writer) *meter {
	m := &meter{w: w, now: time.Now}
	if f, ok := w.(*os.File); ok && isTerminal(f) && os.Getenv("TERM") != "dumb" {
		m.columns = func() int {
			if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
				return width
			}
			return 80 // A serial console has no size.
		}
	}
	return m
}

func (m *meter) update(p assets.Progress) {
	switch {
	case p.Note != "":
		m.erase()
		say(m.w, "%s: %s", p.Name, p.Note)
	case p.Verified:
		m.erase()
		m.name = ""
		say(m.w, "%s: %s, verified", p.Name, megabytes(p.Done))
	case m.columns == nil:
		m.log(p)
	case m.now().Sub(m.drawn) >= redrawEvery:
		m.drawn = m.now()
		fmt.Fprint(m.w, eraseLine+bar(p, m.columns()))
	}
}

func (m *meter) log(p assets.Progress) {
	var quarter int64
	if p.Total >= quartersFrom {
		quarter = min(4*p.Done/p.Total, 3)
	}
	if p.Name != m.name {
		m.name, m.quarter = p.Name, quarter
		say(m.w, "%s: downloading", p.Name)
	} else if quarter > m.quarter {
		m.quarter = quarter
		say(m.w, "%s: %d%% of %s", p.Name, 25*quarter, megabytes(p.Total))
	}
}

// erase takes the bar away, so that the next line starts clean.
func (m *meter) erase() {
	if !m.drawn.IsZero() {
		m.drawn = time.Time{}
		fmt.Fprint(m.w, eraseLine)
	}
}

// bar stays short of the last column: a line that wraps cannot be redrawn.
func bar(p assets.Progress, columns int) string {
	text := megabytes(p.Done)
	if p.Total > 0 {
		percent := int(100 * min(p.Done, p.Total) / p.Total)
		text = fmt.Sprintf("[%-*s] %3d%% of %s", barCells, strings.Repeat("=", percent*barCells/100), percent, megabytes(p.Total))
	}
	// The end of an image's name is what tells it from the others.
	name := []rune(printable(p.Name))
	name = name[min(max(len(name)+len(text)+2-columns, 0), len(name)):]
	return fmt.Sprintf("%.*s", columns-1, string(name)+" "+text)
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }
