package main

import (
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/bootd/bootd/boot"
)

// tint is the parameter of an SGR sequence. Terminals choose these colours to
// suit their own background.
type tint string

const (
	untinted   tint = ""
	tintBold   tint = "1"
	tintRed    tint = "31"
	tintGreen  tint = "32"
	tintYellow tint = "33"
	tintCyan   tint = "36"
)

var stateTints = map[boot.State]tint{
	boot.StateHeld: tintYellow, boot.StateFailed: tintRed,
	boot.StatePending: tintCyan, boot.StateInstalling: tintCyan,
	boot.StateInstalled: tintGreen, boot.StateJoined: tintGreen,
}

// canRedraw tells whether w is a terminal that moves its cursor when told to.
func canRedraw(w io.Writer) bool { return isTerminal(w) && os.Getenv("TERM") != "dumb" }

func takesColour(w io.Writer) bool { return canRedraw(w) && os.Getenv("NO_COLOR") == "" }

// span is text in one colour. Colour is kept apart from the text until the
// last moment, so that it counts for no width and no machine can supply it.
type span struct {
	text string
	tint tint
}

// textLine is a line of output, or a row of a table before it is aligned.
type textLine []span

func tinted(t tint, texts ...string) textLine {
	line := make(textLine, len(texts))
	for i, text := range texts {
		line[i] = span{text, t}
	}
	return line
}

func cells(texts ...string) textLine { return tinted(untinted, texts...) }

// aligned pads rows into columns, each row behind indent.
func aligned(indent string, rows []textLine) []textLine {
	widths := map[int]int{}
	width := func(s span) int { return runewidth.StringWidth(printable(s.text)) }
	for _, row := range rows {
		for i := range len(row) - 1 {
			widths[i] = max(widths[i], width(row[i]))
		}
	}
	lines := make([]textLine, len(rows))
	for n, row := range rows {
		gap := indent
		for i, cell := range row {
			if cell.text != "" {
				lines[n], gap = append(lines[n], span{text: gap}, cell), ""
			}
			gap += strings.Repeat(" ", max(widths[i]-width(cell), 0)+2)
		}
	}
	return lines
}

func (l textLine) width() int { return runewidth.StringWidth(l.render(false)) }

// within cuts the line to some columns, and marks the cut.
func (l textLine) within(columns int) (cut textLine) {
	if l.width() <= columns {
		return l
	}
	mark := "..."[:min(3, max(columns, 0))]
	left := len(runewidth.Truncate(l.render(false), columns-len(mark), ""))
	for _, s := range l {
		text := printable(s.text)
		text = text[:min(len(text), left)]
		left -= len(text)
		cut = append(cut, span{text, s.tint})
	}
	return append(cut, span{text: mark})
}

func (l textLine) render(colour bool) string {
	var out strings.Builder
	for _, s := range l {
		if text := printable(s.text); colour && s.tint != untinted && text != "" {
			out.WriteString("\x1b[" + string(s.tint) + "m" + text + "\x1b[0m")
		} else {
			out.WriteString(text)
		}
	}
	return out.String()
}

func printLines(w io.Writer, lines ...textLine) {
	colour := takesColour(w)
	for _, line := range lines {
		_, _ = io.WriteString(w, line.render(colour)+"\n")
	}
}

func stateCell(state boot.State) textLine { return tinted(stateTints[state], string(state)) }
