package sheet

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/convert/importing"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// Action is what an import does with a row.
type Action string

// A profile that differs from its row is kept, unless the import is to update it.
const (
	Create Action = "create"
	Update Action = "update"
	Same   Action = "same"
	Keep   Action = "keep"
)

// Report is what an import does. With a problem it does nothing.
type Report struct {
	// Written is false after a dry run or a problem.
	Written bool `json:"written"`
	// Unread has the headings of the columns that are not read.
	Unread []string `json:"unread_columns"`
	// Notes say what to do about a column that may have been meant to be read, and what was assumed.
	Notes    []string `json:"notes"`
	Hosts    []Host   `json:"hosts"`
	Skipped  []Remark `json:"skipped"`
	Problems []Remark `json:"problems"`
}

// Host is a row's outcome.
type Host struct {
	Row    int      `json:"row"`
	MAC    boot.MAC `json:"mac"`
	Action Action   `json:"action"`
	// File is relative to the site directory.
	File string `json:"file"`
	// Differences are the sheet's values that the profile did not have.
	Differences []Difference `json:"differences"`
	// Overwrites is true when a profile that is written lets data on a disk be
	// destroyed without an order. No sheet can say so, but a group may.
	Overwrites bool `json:"overwrites"`

	// contents is nil for a file that stays as it is.
	contents []byte
}

// Difference is one key's value in the profile, if any, and in the sheet.
type Difference struct {
	Key     string `json:"key"`
	Profile string `json:"profile"`
	Sheet   string `json:"sheet"`
}

// Remark is about a row, or with row 0 about the sheet.
type Remark struct {
	Row     int    `json:"row"`
	Message string `json:"message"`
}

func (r Remark) String() string {
	if r.Row == 0 {
		return r.Message
	}
	return fmt.Sprintf("row %d: %s", r.Row, r.Message)
}

func (r *Report) skip(row int, why string)  { r.Skipped = append(r.Skipped, Remark{row, why}) }
func (r *Report) fault(row int, why string) { r.Problems = append(r.Problems, Remark{row, why}) }

// ReadFile finds the table in a file, or in stdin if path is "-". Its errors leave
// out the file's name.
func ReadFile(path string, stdin io.Reader) (Sheet, error) {
	data, err := importing.ReadInput(path, stdin, MaxSize)
	if err != nil {
		return Sheet{}, err
	}
	return parse(data)
}

// Import checks every row against a site, and then writes the profiles, unless a
// row has a problem or this is a dry run.
func (s Sheet) Import(dir string, update, dryRun bool) (Report, error) {
	target, err := importing.Open(dir)
	if err != nil {
		return Report{}, err
	}
	report := s.plan(target, update)
	if dryRun || len(report.Problems) > 0 {
		return report, nil
	}
	if err := config.CreateDir(dir); err != nil {
		return report, err
	}
	report.Written = true
	return report, report.write(dir)
}

// plan checks every row against a site, and writes nothing there.
func (s Sheet) plan(target *importing.Site, update bool) Report {
	report := Report{Hosts: []Host{}, Skipped: []Remark{}, Problems: []Remark{}}
	report.Unread, report.Notes = s.unread()
	p := planner{target: target, update: update, rows: map[string]int{}}
	var edits []importing.Edit
	assumed := false
	for _, r := range s.hosts(&report) {
		host, err := p.plan(r)
		if err != nil {
			report.fault(r.number, err.Error())
			continue
		}
		report.Hosts = append(report.Hosts, host)
		assumed = assumed || host.contents != nil && slices.ContainsFunc(r.keys, assumesRedfish)
		if host.contents != nil {
			edits = append(edits, importing.Edit{File: host.File, Contents: host.contents, Place: host.Row})
		}
	}
	if assumed {
		report.Notes = append(report.Notes, redfishNote)
	}
	if len(report.Hosts)+len(report.Problems)+len(report.Skipped) == 0 {
		report.fault(s.header.number, "there is no host under this header: check that the right sheet was saved")
	}
	after, faults := target.Preview(edits, "row")
	for _, fault := range faults {
		report.fault(fault.Place, fault.Message)
	}
	for i, h := range report.Hosts {
		report.Hosts[i].Overwrites = h.contents != nil && importing.Overwrites(after.ByMAC[h.MAC])
	}
	slices.SortStableFunc(report.Problems, func(a, b Remark) int { return a.Row - b.Row })
	return report
}

type planner struct {
	target *importing.Site
	update bool
	// rows gives the row that has a MAC, or a file.
	rows map[string]int
}

func (p planner) plan(r row) (Host, error) {
	h := Host{Row: r.number, MAC: r.macs[0], Action: Create, File: importing.FileFor(r.macs[0])}
	old, err := p.target.ProfileOf(r.macs)
	if err != nil {
		return h, err
	}
	if old == nil {
		if err := p.target.CheckFree(h.File); err != nil {
			return h, err
		}
		h.Differences, _ = differences(profiles.Profile{}, r.values)
		more, _ := r.otherDifferences(profiles.Profile{MACs: r.macs[:1]})
		h.Differences = append(h.Differences, more...)
		h.contents = slices.Concat(importing.NewFile(r.macs), r.text)
		return h, p.claim(r, h.File)
	}
	var change profiles.Change
	h.File = old.File
	h.Differences, change = differences(old.Profile, r.values)
	more, values := r.otherDifferences(old.Profile)
	h.Differences = append(h.Differences, more...)
	switch {
	case len(h.Differences) == 0:
		h.Action = Same
	case !p.update:
		h.Action = Keep
	default:
		h.Action = Update
		h.contents, err = yamlfile.ReadFile(filepath.Join(p.target.Dir, h.File), yamlfile.MaxSize)
		if err == nil {
			h.contents, err = profiles.Edit(h.contents, change)
		}
		if err == nil {
			h.contents, err = profiles.SetValues(h.contents, values)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", h.File, err)
		}
	}
	return h, cmp.Or(p.claim(r, h.File), err)
}

func (p planner) claim(r row, file string) error {
	for _, mac := range r.macs {
		if other := p.rows[mac.String()]; other != 0 {
			return fmt.Errorf("%s is in row %d too: keep one row for each machine", mac, other)
		}
		p.rows[mac.String()] = r.number
	}
	if other := p.rows[file]; other != 0 {
		return fmt.Errorf("it is the machine of row %d, as %s has both MACs: keep one row for each machine", other, file)
	}
	p.rows[file] = r.number
	return nil
}

// differences compares a row with the profile in force, groups and pools
// included, and gives the least change that makes them agree.
func differences(old profiles.Profile, values profiles.Change) ([]Difference, profiles.Change) {
	found := []Difference{}
	differs := func(key, has, wanted string) bool {
		if wanted != "" && wanted != has {
			found = append(found, Difference{key, has, wanted})
		}
		return wanted != "" && wanted != has
	}
	hasIP, _ := old.IP.MarshalText()
	wantedIP, _ := values.IP.MarshalText()
	role := differs("role", string(old.Role), string(values.Role))
	name := differs("hostname", old.Hostname, values.Hostname)
	ip := differs("ip", string(hasIP), string(wantedIP))
	group := differs("group", old.Group, values.Group)
	if !differs("cluster", old.Cluster, values.Cluster) {
		values.Cluster = ""
	}
	disk := !hasHints(old.Disk, values.Disk) && differs("disk", diskText(old.Disk), diskText(values.Disk))

	// Another role or group brings other defaults, so the row's values are written out.
	change, moved := values, role || group
	if !moved {
		change.Role, change.Group = "", ""
	}
	if !moved && !name {
		change.Hostname = ""
	}
	if !moved && !ip {
		change.IP = netip.Addr{}
	}
	if !disk {
		change.Disk = profiles.Disk{}
	}
	return found, change
}

func diskText(d profiles.Disk) string {
	switch {
	case d.Auto:
		return "auto"
	case d != profiles.Disk{Mirror: d.Mirror}:
		hints := slices.DeleteFunc([]string{d.Serial, d.Path, d.WWN, d.Model}, func(hint string) bool { return hint == "" })
		return cmp.Or(strings.Join(hints, " and "), "other hints")
	}
	return ""
}

// hasHints reports whether a profile's disk has every hint that a row gives.
func hasHints(has, wanted profiles.Disk) bool {
	same := func(has, wanted string) bool { return wanted == "" || wanted == has }
	return same(has.Serial, wanted.Serial) && same(has.Path, wanted.Path) && same(has.WWN, wanted.WWN) && same(has.Model, wanted.Model) &&
		(has.Auto || !wanted.Auto)
}

// write saves the profiles. A file keeps its mode, and a link stays one.
func (r Report) write(dir string) error {
	for _, h := range r.Hosts {
		if h.contents == nil {
			continue
		}
		if err := atomicfile.Save(filepath.Join(dir, h.File), h.contents); err != nil {
			return fmt.Errorf("cannot write %s: %w: the rows above %d are in; mend that and import again", h.File, err, h.Row)
		}
	}
	return nil
}
