package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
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
	// keys are what values has no field for.
	keys []setting
	// text is a new profile with both, and without the MACs. alone is how it reads the keys.
	text  []byte
	alone profiles.Profile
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
	// absent is nothing too where it cannot be a name or a choice.
	absent   = regexp.MustCompile(`^(?i)(na|none|unknown|not available|not specified)$`)
	diskName = regexp.MustCompile(`^((sd|vd|xvd)[a-z]+|nvme\d+n\d+|mmcblk\d+)$`)
	roles    = map[string]boot.Role{"controlplane": boot.RoleControlPlane, "cp": boot.RoleControlPlane, "compute": boot.RoleWorker}
)

func parseMAC(text string) (boot.MAC, error) {
	if mac, err := boot.ParseMAC(text); err == nil && mac.IsUnicast() {
		return mac, nil
	}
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
	if len(words) == 1 || isMAC(text) || !slices.ContainsFunc(words, isMAC) {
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

// value gives a cell, or "" if it is meant to be empty.
func value(cell string, alsoAbsent bool) string {
	if cell == "" || nothing.MatchString(dashes.Replace(cell)) || alsoAbsent && absent.MatchString(cell) {
		return ""
	}
	return cell
}

// hosts gives the rows that name a host, and tells report of the others.
func (t Sheet) hosts(report *Report) (rows []row) {
	bmcRows := t.bmcMACs()
	for _, r := range t.rows {
		values := map[field]string{}
		for f, column := range t.columns {
			if cell := value(r.cell(column), f.ofHardware()); cell != "" {
				values[f] = cell
			}
		}
		var macs []string
		for _, column := range t.macs {
			if cell := value(r.cell(column), true); cell != "" {
				macs = append(macs, cell)
			}
		}
		filled := slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return cell == "" })
		switch {
		case len(values)+len(macs) == 0, len(macs) > 0 && isMACHeading(fold(macs[0])):
		case strings.HasPrefix(filled[0], "#") && (len(values)+len(macs) == 1 || !slices.ContainsFunc(macs, isMAC)):
			report.skip(r.number, "is a comment")
		case len(filled) == 1 && !isMAC(filled[0]) && t.passwords:
			report.skip(r.number, "has only one cell")
		case len(filled) == 1 && !isMAC(filled[0]):
			report.skip(r.number, "has only "+yamlfile.Show(filled[0]))
		case t.passwords && (r.width < len(t.header.cells) || len(r.cells) > t.header.width):
			// Any of its values may be the password, so none is shown.
			report.fault(r.number, fmt.Sprintf("has %d cells under a header of %d, so a password may be in the wrong column: mend the row, or remove the column of passwords", r.width, t.header.width))
		case t.isBMCRow(r):
			report.skip(r.number, "is about a BMC")
		default:
			host, err := t.readRow(macs, values)
			host.number = r.number
			ofBMC := slices.IndexFunc(host.macs, func(mac boot.MAC) bool { return bmcRows[mac] != 0 })
			switch {
			case err != nil:
				report.fault(r.number, err.Error())
			case ofBMC >= 0:
				mac := host.macs[ofBMC]
				report.fault(r.number, fmt.Sprintf("%s is the MAC of the BMC in row %d: give the MAC of a NIC that the machine boots from", mac, bmcRows[mac]))
			case len(host.text) == 0:
				report.skip(r.number, "gives "+host.macs[0].String()+" no role or anything else")
			default:
				rows = append(rows, host)
			}
		}
	}
	return rows
}

// isBMCRow is for the sheets that have a row for each port of a machine.
func (t Sheet) isBMCRow(r record) bool {
	return slices.ContainsFunc(t.ports, func(column int) bool { return bmcName.MatchString(fold(r.cell(column))) })
}

// bmcMACs gives the row of each MAC that the sheet says is a BMC's.
func (t Sheet) bmcMACs() map[boot.MAC]int {
	rows := map[boot.MAC]int{}
	for _, r := range t.rows {
		columns := t.bmcs
		if t.isBMCRow(r) {
			columns = t.macs
		}
		for _, column := range columns {
			if mac, err := parseMAC(r.cell(column)); err == nil {
				rows[mac] = r.number
			}
		}
	}
	return rows
}

func (t Sheet) readRow(macs []string, values map[field]string) (r row, err error) {
	if len(macs) == 0 {
		return r, errors.New("has no MAC: fill it in, or remove the row")
	}
	for _, cell := range macs {
		more, err := parseMACs(cell)
		if err != nil {
			return r, err
		}
		r.macs = union(r.macs, more)
	}
	change := profiles.Change{
		Role:     cmp.Or(roles[fold(values[roleField])], boot.Role(dashes.Replace(values[roleField]))),
		Hostname: dashes.Replace(values[nameField]), Group: dashes.Replace(values[groupField]), Cluster: dashes.Replace(values[clusterField]),
	}
	if change.IP, err = readIP(values[ipField]); err != nil {
		return r, err
	}
	if change.Disk, err = readDisk(values); err != nil {
		return r, err
	}
	if r.keys, err = t.readKeys(values); err != nil {
		return r, err
	}
	if change == (profiles.Change{}) && r.keys == nil {
		return r, nil
	}
	if change.Cluster != "" && t.Cluster != "" && !strings.EqualFold(change.Cluster, t.Cluster) {
		return r, fmt.Errorf("is for the cluster %s, and --cluster says %s: correct one", yamlfile.Show(change.Cluster), t.Cluster)
	}
	change.Cluster = cmp.Or(t.Cluster, change.Cluster)
	composed, err := profiles.Compose(change, valuesOf(r.keys))
	r.values, r.text, r.alone = composed.Change, composed.Text, composed.Values
	return r, err
}

// union keeps the order, and changes neither list.
func union(macs, more []boot.MAC) []boot.MAC {
	macs = slices.Clone(macs)
	for _, mac := range more {
		if !slices.Contains(macs, mac) {
			macs = append(macs, mac)
		}
	}
	return macs
}

func readIP(ip string) (netip.Addr, error) {
	switch {
	case ip == "" || strings.EqualFold(ip, "dhcp"):
		return netip.Addr{}, nil
	case scientific.MatchString(ip), number.MatchString(ip) && strings.Count(ip, ".") != 3:
		return netip.Addr{}, fmt.Errorf("%s is a number, so the spreadsheet has probably changed the address: %s", yamlfile.Show(ip), retype)
	}
	prefix, err := yamlfile.Address(ip)
	return prefix.Addr(), err
}

// readDisk joins the columns about the disk into hints that must all match.
func readDisk(values map[field]string) (profiles.Disk, error) {
	disk := profiles.Disk{WWN: values[wwnField], Model: values[modelField]}
	for _, f := range []field{diskField, serialField} {
		switch cell := values[f]; {
		case cell == "":
		case scientific.MatchString(cell):
			return disk, fmt.Errorf("%s is a number, so the spreadsheet has probably lost digits of the disk's serial: %s", yamlfile.Show(cell), retype)
		case strings.HasPrefix(cell, "/"):
			disk.Path = cell
		case strings.EqualFold(cell, "auto"):
			disk.Auto = true
		case f == serialField:
			disk.Serial = cell
		case diskName.MatchString(cell):
			disk.Path = "/dev/" + cell
		default:
			return disk, fmt.Errorf("the disk %s is neither a path under /dev nor auto: head the column disk_serial if it holds serials, or rename it if it only describes the disks", yamlfile.Show(cell))
		}
	}
	return disk, nil
}
