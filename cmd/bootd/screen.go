package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/bootd/bootd/boot"
)

const (
	eraseLine   = "\r\x1b[K"
	eraseBelow  = "\x1b[J"
	eraseScreen = "\x1b[H\x1b[2J"
	redrawEvery = 100 * time.Millisecond
)

const outage = "bootd does not answer; waiting for it to come back"

type screenSize struct{ columns, rows int }

func sizeOf(w io.Writer) screenSize {
	if f, ok := w.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && rows > 0 {
			return screenSize{columns, rows}
		}
	}
	return screenSize{80, 24} // A serial console has no size.
}

// screen redraws some lines in place, below what the terminal already shows.
// It sets no mode, so the last frame stays and nothing needs restoring.
type screen struct {
	w     io.Writer
	size  screenSize
	shown string
}

// draw shows the frame that compose makes for the room there is. The last row
// and column stay free: what has wrapped or scrolled away cannot be redrawn.
func (s *screen) draw(compose func(room screenSize) []textLine) {
	size, colour := sizeOf(s.w), takesColour(s.w)
	room := screenSize{size.columns - 1, max(size.rows-1, 1)}
	lines := compose(room)
	var frame strings.Builder
	for _, line := range lines[:min(len(lines), room.rows)] {
		frame.WriteString(eraseLine + line.within(room.columns).render(colour) + "\n")
	}
	var home string
	switch {
	case s.shown == "":
	case size != s.size:
		home = eraseScreen // The terminal may have refolded the old frame.
	case frame.String() == s.shown:
		return
	default:
		home = fmt.Sprintf("\x1b[%dA", strings.Count(s.shown, "\n"))
	}
	s.size, s.shown = size, frame.String()
	fmt.Fprint(s.w, home+s.shown+eraseBelow)
}

// folded breaks a sentence into lines at its spaces.
func folded(text string, columns int) (lines []textLine) {
	var line string
	for word := range strings.FieldsSeq(printable(text)) {
		if line != "" && len(line)+1+len(word) > columns {
			lines, line = append(lines, cells(line)), ""
		}
		line = words(line, word)
	}
	if line != "" {
		lines = append(lines, cells(line))
	}
	return lines
}

// reasonInFull repeats a host's reason if its row cuts it short. It goes last in
// a frame, and so gets only the room that is left.
func reasonInFull(name, reason string, row textLine, columns int) []textLine {
	if reason == "" || row.width() <= columns {
		return nil
	}
	return append([]textLine{nil}, folded(name+": "+reason, columns)...)
}

// mostUrgent gives as many items as fit in some rows, in their own order but
// chosen by urgency (lowest first). If any are left out, a row is kept to say so.
func mostUrgent[T any](items []T, rows int, urgency func(T) int) (chosen []T, rest []textLine) {
	if len(items) <= rows {
		return items, nil
	}
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return urgency(items[a]) - urgency(items[b]) })
	for _, i := range slices.Sorted(slices.Values(order[:max(rows-1, 0)])) {
		chosen = append(chosen, items[i])
	}
	return chosen, []textLine{cells(fmt.Sprintf("and %d more", len(items)-len(chosen)))}
}

func elapsed(d time.Duration) string { return max(d, 0).Truncate(time.Second).String() }

// urgency ranks a host for a full screen: trouble, then work, then the rest.
func urgency(state boot.State, reason string) int {
	switch {
	case reason != "":
		return 0
	case state == boot.StateInstalling:
		return 1
	case state == boot.StateJoined:
		return 4
	case state == boot.StateInstalled:
		return 3
	}
	return 2
}
