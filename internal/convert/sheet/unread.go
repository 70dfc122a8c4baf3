package sheet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// unread gives the headings that are not read, and a note on each that the operator may miss.
func (l layout) unread() (headings, notes []string) {
	headings, notes = []string{}, []string{}
	read := l.read()
	for i, heading := range l.header.cells {
		if heading == "" || slices.Contains(read, i) {
			continue
		}
		headings = append(headings, heading)
		if why := l.whyUnread(i); why != "" {
			notes = append(notes, fmt.Sprintf("The column %s is not read: %s.", yamlfile.Show(heading), why))
		}
	}
	return headings, notes
}

func (l layout) whyUnread(column int) string {
	folded := fold(l.header.cells[column])
	known, found := byHeading[folded]
	meant := nearMiss(folded)
	_, taken := l.columns[meant]
	switch {
	case l.reported(folded) && found:
		return "it is what the machines say of themselves. Once you have checked the addresses, head it bmc_ip"
	case l.reported(folded), slices.Contains(l.bmcs, column):
		return ""
	case found:
		return fmt.Sprintf("%s gives the %s", yamlfile.Show(l.header.cells[l.columns[known.field]]), known.field)
	case password.MatchString(folded):
		return "a profile holds no password. Put a BMC's in a file, and name that with `bmc: {password_file: secrets/bmc}` in profiles/groups/all.yaml, or in a column bmc_password_file"
	case consent.MatchString(folded):
		return "a sheet cannot set this key. Set it in a group, and name that in a column group"
	case meant == macField:
		return "if it holds MACs of the host's own, head it as in NIC2 MAC"
	case meant != "" && !taken:
		return fmt.Sprintf("did you mean %s? Then head it so", meant)
	}
	return ""
}

// resemblances take a heading for a field by its words. The first that matches counts.
var resemblances = []struct {
	words *regexp.Regexp
	field field
}{
	{regexp.MustCompile(`(` + aboutBMC.String() + `|mgmt|management).*(ip|addr|url)|ip.*(` + aboutBMC.String() + `|mgmt|management)`), bmcField},
	{regexp.MustCompile(`^user(name)?$|(` + aboutBMC.String() + `).*(user|login|account)`), userField},
	{regexp.MustCompile(`(disk|drive|ssd|nvme).*(serial|sn$)`), serialField},
	{regexp.MustCompile(`^(os|boot|install|root|target)(drive|device)$`), diskField},
	{regexp.MustCompile(`hostname`), nameField},
	{regexp.MustCompile(`role`), roleField},
	{regexp.MustCompile(`^ip|ip$|ipaddr`), ipField},
	{regexp.MustCompile(`^bond`), "bond_members"},
}

// nearMiss gives the field that an unknown heading may have been meant for, or "".
func nearMiss(folded string) field {
	if aboutMAC.MatchString(folded) && !aboutBMC.MatchString(folded) {
		return macField
	}
	for _, r := range resemblances {
		if r.words.MatchString(folded) {
			return r.field
		}
	}
	for _, c := range columns {
		for _, heading := range c.headings {
			// With more edits than that, a short word is near to anything.
			if edits := min(len(folded)/5, 2); edits > 0 && levenshtein.ComputeDistance(folded, heading) <= edits {
				return c.field
			}
		}
	}
	return ""
}

// noHeader names the heading that was probably meant for the MAC, in a row that has a known one too.
func noHeader(top []record) error {
	const problem = "has no header with a column for the MAC"
	for _, r := range top {
		l := layoutOf(r)
		if len(l.columns) == 0 || slices.ContainsFunc(r.cells, isMAC) {
			continue
		}
		if i := slices.IndexFunc(r.cells, func(heading string) bool { return nearMiss(fold(heading)) == macField }); i >= 0 {
			return fmt.Errorf("%s: if the column %s has the MACs that the machines boot from, head it mac", problem, yamlfile.Show(r.cells[i]))
		}
		if l.bmcs != nil {
			return fmt.Errorf("%s: %s is a BMC's, so add a column mac with the MACs that the machines boot from", problem, yamlfile.Show(r.cells[l.bmcs[0]]))
		}
	}
	return errors.New(problem + ": put a row such as mac,hostname,role above the hosts")
}
