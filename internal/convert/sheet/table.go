// Package sheet makes profiles from a table of hosts, as spreadsheets save it.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// MaxSize is the size of the largest sheet, in bytes.
const MaxSize = 16 << 20

const (
	// maxRows keeps an import to seconds. Blank rows do not count.
	maxRows = 10_000
	// maxCells is how many columns of the rows may be in use, all together.
	maxCells = 2_000_000
	// maxLine is far above Excel's 16,384 columns.
	maxLine = 256 << 10
	// headerRows is how far down the header may be, in rows that are not blank.
	headerRows = 100
)

// record is a row of cells, with its number as a spreadsheet shows it.
type record struct {
	number int
	// cells ends with the last that is not empty, and width counts the empty ones too.
	cells []string
	width int
}

func (r record) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

// Sheet is a header and the rows under it.
type Sheet struct {
	// Cluster names the cluster that every row is for, or is "".
	Cluster string

	layout
	rows []record
}

// Excel takes this first line for the separator, and does not show it.
var separatorLine = regexp.MustCompile(`(?i)\A"?sep=(.)"?[,;\t ]*\n`)

// parse takes the separator that finds the most columns.
func parse(data []byte) (Sheet, error) {
	if len(data) > MaxSize {
		return Sheet{}, fmt.Errorf("is larger than %d MiB: give a list of hosts as CSV", MaxSize>>20)
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return Sheet{}, errors.New("is a workbook, not text: save it as CSV")
	}
	text := yamlfile.Decode(data)
	if err := yamlfile.CheckDecoded(text); err != nil {
		return Sheet{}, err
	}
	text = text[len(separatorLine.FindString(text)):]
	for line := range strings.Lines(text) {
		if len(line) > maxLine {
			return Sheet{}, fmt.Errorf("has a line of more than %d KiB: check that it is the right file", maxLine>>10)
		}
	}
	var best Sheet
	var chosen *splitter
	var top []record
	for _, separator := range ",;\t|" {
		candidate := newSplitter(text, separator)
		records, _ := candidate.first(headerRows)
		top = append(top, records[:min(len(records), 5)]...)
		if l := findHeader(records); l.known() > best.known() {
			best.layout, chosen = l, candidate
		}
	}
	if best.macs == nil {
		return best, noHeader(top)
	}
	records, err := chosen.first(headerRows + maxRows + 1)
	if err != nil {
		return best, err
	}
	best.rows = slices.DeleteFunc(records, func(r record) bool { return r.number <= best.header.number })
	if len(best.rows) > maxRows {
		return best, fmt.Errorf("has more than %d rows that are not blank: split it, and import each part", maxRows)
	}
	return best, best.checkTwins()
}

// findHeader takes the row with the most known headings, as a title may be one too.
func findHeader(records []record) (best layout) {
	for _, r := range records {
		if l := layoutOf(r); l.known() > best.known() {
			best = l
		}
		if best.macs != nil && slices.ContainsFunc(r.cells, isMAC) {
			break
		}
	}
	return best
}
