// Package sheet makes profiles from a table of hosts, as spreadsheets save it.
package sheet

import (
	"bytes"
	"encoding/csv"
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
	var separator rune
	var top []record
	for _, candidate := range ",;\t|" {
		records, _ := split(text, candidate, headerRows)
		top = append(top, records[:min(len(records), 5)]...)
		if l := findHeader(records); l.known() > best.known() {
			best.layout, separator = l, candidate
		}
	}
	if best.macs == nil {
		return best, noHeader(top)
	}
	records, err := split(text, separator, headerRows+maxRows+1)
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

// split gives the first rows that are not blank. It takes a quote inside a cell for
// text, as in 19" rack. A quote that opens a cell and is never closed would take the
// following rows with it.
func split(text string, separator rune, most int) (records []record, fault error) {
	reader := func(from string) *csv.Reader {
		r := csv.NewReader(strings.NewReader(from))
		r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
		return r
	}
	lenient, inner, used := reader(text), 0, 0
	lenient.LazyQuotes, lenient.ReuseRecord = true, true
	for len(records) < most {
		start := lenient.InputOffset()
		cells, err := lenient.Read()
		if err != nil { // With lazy quotes, only the end is an error.
			break
		}
		line, _ := lenient.FieldPos(0)
		r, breaks, filled := record{number: line - inner, width: len(cells)}, 0, 0
		for i, cell := range cells {
			if cell == "" {
				continue
			}
			breaks += strings.Count(cell, "\n")
			cells[i] = clean(cell)
			if cells[i] != "" {
				filled = i + 1
			}
		}
		if breaks > 0 && fault == nil {
			if _, err := reader(text[start:lenient.InputOffset()]).Read(); err != nil {
				fault = fmt.Errorf(`row %d: a cell opens a quote that does not close at its end: remove the stray ", or save the sheet again as CSV`, r.number)
			}
		}
		inner += breaks
		used += filled
		if used > maxCells {
			return records, fmt.Errorf("has more than %d cells: remove the columns that bootd does not need", maxCells)
		}
		if filled > 0 {
			r.cells = slices.Clone(cells[:filled])
			records = append(records, r)
		}
	}
	return records, fault
}

// spreadsheetError is what a formula gives when it has no value, in several languages,
// and what databases and scripts write for none.
var spreadsheetError = regexp.MustCompile(`^(?i)(#(n/?[adv]|n/b|getting_data|[\pL¡¿/0]+[!?])|err:\d{3}|null|nan|<na>|\\N)$`)

var textFormula = regexp.MustCompile(`^="([^"]*)"$`)

// clean undoes the ways of keeping a cell text: ="00123", and apostrophes. A
// spreadsheet's error is an empty cell.
func clean(cell string) string {
	if strings.ContainsFunc(cell, func(r rune) bool { return r < ' ' || r > '~' }) {
		cell = yamlfile.Clean([]byte(cell))
	}
	cell = strings.TrimSpace(cell)
	switch {
	case cell == "", strings.ContainsRune(`#EeNn<\`, rune(cell[0])) && spreadsheetError.MatchString(cell):
		return ""
	case cell[0] == '=':
		cell = textFormula.ReplaceAllString(cell, "$1")
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(cell, "'"), ";'", ";"))
}
