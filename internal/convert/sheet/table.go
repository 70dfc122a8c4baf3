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
	"unicode"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// MaxSize is the size of the largest sheet, far above that of 10,000 hosts.
const MaxSize = 16 << 20

type field string

const (
	macField   field = "mac"
	nameField  field = "hostname"
	roleField  field = "role"
	ipField    field = "ip"
	groupField field = "group"
	diskField  field = "disk_serial"
)

var fields = []field{macField, nameField, roleField, ipField, groupField, diskField}

// headings has each field's names as fold spells them. Of two columns for one
// field, the one with the earlier name is read. "Serial" is the machine's own.
var headings = map[field][]string{
	macField: strings.Fields(`pxemac pxemacaddress bootmac bootmacaddress mac macaddress macaddr macadresse adressemac direcciónmac macs macaddresses
		hardwareaddress hwaddress hwaddr ethernetaddress physicaladdress nicmac mac0 eth0mac maceth0 mac1 macaddress1 nic1mac macnic1`),
	nameField:  strings.Fields(`hostname nodename servername machinename computername devicename host node name server machine fqdn`),
	roleField:  strings.Fields(`role noderole hostrole okdrole clusterrole rolle rôle rol nodetype`),
	ipField:    strings.Fields(`ip ipaddress ipaddr ipv4 ipv4address ipadresse adresseip staticip hostip nodeip address`),
	groupField: strings.Fields(`group groupname hostgroup nodegroup gruppe groupe grupo`),
	diskField:  strings.Fields(`diskserial diskserialnumber diskserialno disksn installdiskserial bootdiskserial rootdiskserial driveserial`),
}

var headingRemark = regexp.MustCompile(`\([^()]*\)$`)

// fold keeps a heading's letters and digits.
func fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, heading)
}

// rank places a heading among a field's names, or gives -1. A remark in brackets
// counts where it is part of a name, as in "MAC (eth0)", and may say "optional".
func rank(f field, heading string) int {
	if remark := fold(headingRemark.FindString(heading)); remark == "optional" || remark == "required" {
		heading = headingRemark.ReplaceAllString(heading, "")
	}
	return slices.Index(headings[f], fold(heading))
}

// record is a row of cells, with its number as a spreadsheet shows it.
type record struct {
	number int
	cells  []string
}

// Sheet is a header and the rows under it.
type Sheet struct {
	// Cluster names the cluster that every row is for, or is "".
	Cluster string

	header  record
	columns map[field]int
	rows    []record
}

func (t Sheet) cell(r record, f field) string {
	if i, ok := t.columns[f]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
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
	if err := yamlfile.CheckText(data); err != nil {
		return Sheet{}, err
	}
	text := separatorLine.ReplaceAllString(yamlfile.Decode(data), "")
	var best Sheet
	var fault error
	for _, separator := range ",;\t|" {
		records, err := split(text, separator)
		if t := findHeader(records); len(t.columns) > len(best.columns) {
			best, fault = t, err
		}
	}
	switch {
	case best.columns == nil:
		return best, errors.New("has no header with a column for the MAC: put a row such as mac,hostname,role above the hosts")
	case fault != nil:
		return best, fault
	}
	for _, f := range fields {
		heading := best.cell(best.header, f)
		if i := best.columns[f]; heading != "" && slices.ContainsFunc(best.header.cells[i+1:], func(other string) bool { return fold(other) == fold(heading) }) {
			return best, fmt.Errorf("row %d: two columns are headed %s: rename the one that bootd should not read", best.header.number, yamlfile.Show(heading))
		}
	}
	return best, nil
}

// findHeader takes the row with the most known headings, as a title may be one too.
func findHeader(records []record) (best Sheet) {
	for i, r := range records {
		t := Sheet{header: r, columns: map[field]int{}, rows: records[i+1:]}
		for _, f := range fields {
			for column, heading := range r.cells {
				if n := rank(f, heading); n >= 0 && (t.cell(r, f) == "" || n < rank(f, t.cell(r, f))) {
					t.columns[f] = column
				}
			}
		}
		if _, ok := t.columns[macField]; ok && len(t.columns) > len(best.columns) {
			best = t
		}
		if slices.ContainsFunc(r.cells, isMAC) && best.columns != nil {
			break
		}
	}
	return best
}

// split takes a quote inside a cell for text, as in 19" rack. A quote that opens
// a cell and is never closed would take the following rows with it.
func split(text string, separator rune) (records []record, fault error) {
	reader := func(from string) *csv.Reader {
		r := csv.NewReader(strings.NewReader(from))
		r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
		return r
	}
	lenient, inner := reader(text), 0
	lenient.LazyQuotes = true
	for {
		start := lenient.InputOffset()
		cells, err := lenient.Read()
		if err != nil { // With lazy quotes, only the end is an error.
			return records, fault
		}
		line, _ := lenient.FieldPos(0)
		r, breaks := record{number: line - inner}, 0
		for _, cell := range cells {
			breaks += strings.Count(cell, "\n")
			r.cells = append(r.cells, clean(cell))
		}
		if breaks > 0 && fault == nil {
			if _, err := reader(text[start:lenient.InputOffset()]).Read(); err != nil {
				fault = fmt.Errorf(`row %d: a cell opens a quote that does not close at its end: remove the stray ", or save the sheet again as CSV`, r.number)
			}
		}
		records, inner = append(records, r), inner+breaks
	}
}

var textFormula = regexp.MustCompile(`^="([^"]*)"$`)

// clean undoes the ways of keeping a cell text: ="00123", and apostrophes.
func clean(cell string) string {
	cell = strings.TrimSpace(yamlfile.Clean([]byte(cell)))
	cell = textFormula.ReplaceAllString(cell, "$1")
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(cell, "'"), ";'", ";"))
}
