package sheet

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// splitter cuts a text into rows of cells, and reads no further than it is asked to.
// It takes a quote inside a cell for text, as in 19" rack.
type splitter struct {
	text    string
	lenient *csv.Reader
	records []record
	// breaks counts the line breaks inside cells so far, and cells the cells in use.
	breaks, cells int
	// strayQuote is the first quote that opens a cell and is never closed, and so
	// takes the following rows with it.
	strayQuote error
}

func newSplitter(text string, separator rune) *splitter {
	lenient := csvReader(text, separator)
	lenient.LazyQuotes, lenient.ReuseRecord = true, true
	return &splitter{text: text, lenient: lenient}
}

func csvReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// first gives the first rows that are not blank, even if it finds a fault among them.
func (s *splitter) first(most int) ([]record, error) {
	for len(s.records) < most && s.cells <= maxCells {
		start := s.lenient.InputOffset()
		cells, err := s.lenient.Read()
		if err != nil { // With lazy quotes, only the end is an error.
			break
		}
		s.add(cells, s.text[start:s.lenient.InputOffset()])
	}
	if s.cells > maxCells {
		return s.records, fmt.Errorf("has more than %d cells: remove the columns that bootd does not need", maxCells)
	}
	return s.records, s.strayQuote
}

// add takes the row that was just read from text.
func (s *splitter) add(cells []string, text string) {
	line, _ := s.lenient.FieldPos(0)
	number, breaks, filled := line-s.breaks, 0, 0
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
	if breaks > 0 && s.strayQuote == nil {
		if _, err := csvReader(text, s.lenient.Comma).Read(); err != nil {
			s.strayQuote = fmt.Errorf(`row %d: a cell opens a quote that does not close at its end: remove the stray ", or save the sheet again as CSV`, number)
		}
	}
	s.breaks += breaks
	s.cells += filled
	if filled > 0 {
		s.records = append(s.records, record{number: number, cells: slices.Clone(cells[:filled]), width: len(cells)})
	}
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
