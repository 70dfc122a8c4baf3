package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// row is one host of the sheet.
type row struct {
	number int
	macs   []boot.MAC
	// values are spelled as a profile in force has them.
	values profiles.Change
}

const retype = "format the column as text, type the value again, and save the sheet"

var (
	// Six groups may have lost a zero each, as `arp` prints them on macOS.
	sixGroups = regexp.MustCompile(`^(?i)[0-9a-f]{1,2}([:. _-][0-9a-f]{1,2}){5}$`)
	longGroup = regexp.MustCompile(`^(?i)([0-9a-f]{4}[:. _-]){2}[0-9a-f]{4}$|^[0-9a-f]{6}[:. _-]?[0-9a-f]{6}$`)
	macPrefix = regexp.MustCompile(`^(?i)0x|^01-((..-){5}..)$`)
	macMarks  = regexp.MustCompile(`[:. _-]`)
	// Autocorrect makes these of a hyphen.
	dashes = strings.NewReplacer("\u2010", "-", "\u2011", "-", "\u2013", "-", "\u2014", "-", "\u2212", "-")

	scientific = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
	number     = regexp.MustCompile(`^\d+([.,]\d+)?$|^\d{1,3}([., ']\d{3})+$`)
	// nothing is what people put in a cell that they mean to leave empty.
	nothing = regexp.MustCompile(`^(?i)(-+|n/a|tbd|\?+)$`)
	roles   = map[string]boot.Role{"controlplane": boot.RoleControlPlane, "cp": boot.RoleControlPlane, "compute": boot.RoleWorker}
)

func parseMAC(text string) (boot.MAC, error) {
	bare := macPrefix.ReplaceAllString(dashes.Replace(text), "$1")
	groups := macMarks.Split(bare, -1)
	switch {
	case sixGroups.MatchString(bare):
		for i, group := range groups {
			groups[i] = fmt.Sprintf("%02s", group)
		}
	case longGroup.MatchString(bare):
	case scientific.MatchString(text), number.MatchString(text):
		return boot.MAC{}, fmt.Errorf("%s is a number, so the spreadsheet has probably lost digits of the MAC: %s", yamlfile.Show(text), retype)
	default:
		return boot.MAC{}, fmt.Errorf("%s is not a MAC address: write six bytes, such as 52:54:00:aa:bb:01", yamlfile.Show(text))
	}
	mac, err := boot.ParseMAC(strings.Join(groups, ""))
	if err == nil && !mac.IsUnicast() {
		err = fmt.Errorf("no NIC can have the address %s: correct it", mac)
	}
	return mac, err
}

func isMAC(text string) bool {
	_, err := parseMAC(text)
	return err == nil
}

// parseMACs takes one MAC, or those of one machine's NICs.
func parseMACs(text string) (macs []boot.MAC, err error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;/| \n", r) })
	if isMAC(text) || !slices.ContainsFunc(words, isMAC) {
		words = []string{text}
	}
	for _, word := range words {
		mac, err := parseMAC(word)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(macs, mac) {
			macs = append(macs, mac)
		}
	}
	return macs, nil
}

// hosts gives the rows that name a host, and tells report of the others.
func (t Sheet) hosts(report *Report) (rows []row) {
	for _, r := range t.rows {
		filled := slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return cell == "" })
		values := map[field]string{}
		for _, f := range fields {
			if cell := t.cell(r, f); cell != "" && !nothing.MatchString(dashes.Replace(cell)) {
				values[f] = cell
			}
		}
		switch {
		case len(values) == 0, rank(macField, values[macField]) >= 0:
		case strings.HasPrefix(filled[0], "#") && (len(values) == 1 || !isMAC(values[macField])):
			report.skip(r.number, "is a comment")
		case len(filled) == 1 && !isMAC(filled[0]):
			report.skip(r.number, "has only "+yamlfile.Show(filled[0]))
		default:
			host, err := readRow(values)
			host.number = r.number
			switch {
			case err != nil:
				report.fault(r.number, err.Error())
			case host.values == profiles.Change{}:
				report.skip(r.number, "gives "+host.macs[0].String()+" no role or anything else")
			default:
				host.values.Cluster = t.Cluster
				rows = append(rows, host)
			}
		}
	}
	return rows
}

func readRow(values map[field]string) (r row, err error) {
	if values[macField] == "" {
		return r, errors.New("has no MAC: fill it in, or remove the row")
	}
	if r.macs, err = parseMACs(values[macField]); err != nil {
		return r, err
	}
	change := profiles.Change{
		Role:     cmp.Or(roles[fold(values[roleField])], boot.Role(dashes.Replace(values[roleField]))),
		Hostname: dashes.Replace(values[nameField]), Group: dashes.Replace(values[groupField]),
	}
	switch ip := values[ipField]; {
	case ip == "" || strings.EqualFold(ip, "dhcp"):
	case scientific.MatchString(ip), number.MatchString(ip) && strings.Count(ip, ".") != 3:
		return r, fmt.Errorf("%s is a number, so the spreadsheet has probably changed the address: %s", yamlfile.Show(ip), retype)
	default:
		prefix, err := yamlfile.Address(ip)
		if err != nil {
			return r, err
		}
		change.IP = prefix.Addr()
	}
	switch disk := values[diskField]; {
	case scientific.MatchString(disk):
		return r, fmt.Errorf("%s is a number, so the spreadsheet has probably lost digits of the disk's serial: %s", yamlfile.Show(disk), retype)
	case strings.HasPrefix(disk, "/"):
		change.Disk.Path = disk
	case strings.EqualFold(disk, "auto"):
		change.Disk.Auto = true
	default:
		change.Disk.Serial = disk
	}
	r.values, err = change.Canonical()
	return r, err
}
