package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
)

// Machine tells one computer from another by what SMBIOS says. A field is empty
// where the firmware gives nothing, or only a placeholder.
type Machine struct {
	Product     string `json:"product,omitempty"`
	Serial      string `json:"serial,omitempty"`
	BoardSerial string `json:"board_serial,omitempty"`
	UUID        string `json:"uuid,omitempty"`
}

func machineOf(inv *inventory.Inventory) Machine {
	if inv == nil {
		return Machine{}
	}
	return Machine{
		Product:     meaningful(inv.System.Product),
		Serial:      meaningful(inv.System.Serial),
		BoardSerial: meaningful(inv.Board.Serial),
		UUID:        meaningful(strings.ToLower(inv.System.UUID)),
	}
}

// placeholders are what vendors leave in SMBIOS fields that they never fill.
var placeholders = []string{
	"to be filled by o.e.m.", "default string", "not specified", "not applicable", "none", "n/a", "unknown",
	"system serial number", "system product name", "base board serial number", "0123456789", "123456789",
	"03000200-0400-0500-0006-000700080009",
}

func meaningful(value string) string {
	lower := strings.ToLower(strings.TrimSpace(value))
	if slices.Contains(placeholders, lower) || strings.Trim(lower, "0-") == "" || strings.Trim(lower, "f-") == "" {
		return ""
	}
	return oneLine(value)
}

// differs says how another machine shows that it is not this one, or gives "".
func (m Machine) differs(other Machine) string {
	for _, field := range []struct{ name, was, is string }{
		{"serial", m.Serial, other.Serial},
		{"UUID", m.UUID, other.UUID},
		{"board's serial", m.BoardSerial, other.BoardSerial},
		{"product", m.Product, other.Product},
	} {
		if field.was != "" && field.is != "" && field.was != field.is {
			return fmt.Sprintf("its %s is %q, not %q", field.name, field.is, field.was)
		}
	}
	return ""
}

// DiskID finds a disk again in a later boot, when its kernel name may have changed.
type DiskID struct {
	Serial    string `json:"serial"`
	SizeBytes uint64 `json:"size_bytes"`
	WWN       string `json:"wwn,omitempty"`
	// Ports says where the disk is plugged in. It is set only when the fields
	// above are not enough: virtual disks often have no serial, and some cheap
	// ones share theirs.
	Ports []string `json:"ports,omitempty"`
}

type diskKey struct {
	serial, wwn string
	sizeBytes   uint64
}

// diskNames counts a machine's disks by serial, and by serial and WWN.
type diskNames map[diskKey]int

func countNames(all []inventory.Disk) diskNames {
	names := make(diskNames, len(all))
	for _, d := range all {
		names[diskKey{serial: d.Serial}]++
		if wwnOf(d) != "" {
			names[diskKey{serial: d.Serial, wwn: wwnOf(d)}]++
		}
	}
	return names
}

// identify gives the ID of one of the machine's disks.
func (names diskNames) identify(d inventory.Disk) DiskID {
	id := DiskID{Serial: d.Serial, SizeBytes: d.SizeBytes, WWN: wwnOf(d)}
	if id.Serial+id.WWN == "" || names[diskKey{serial: id.Serial, wwn: id.WWN}] > 1 {
		id.Ports = portsOf(d)
	}
	return id
}

func (id DiskID) known() bool { return id.SizeBytes > 0 }

func (id DiskID) is(d inventory.Disk) bool {
	// A virtual disk can grow, so the size counts only where nothing else does.
	if id.Serial != d.Serial || id.Serial+id.WWN == "" && id.SizeBytes != d.SizeBytes {
		return false
	}
	if id.WWN != "" && id.WWN != wwnOf(d) {
		return false
	}
	return len(id.Ports) == 0 || slices.ContainsFunc(portsOf(d), func(port string) bool { return slices.Contains(id.Ports, port) })
}

func wwnOf(d inventory.Disk) string { return cmp.Or(d.WWNWithExtension, d.WWN) }

func portsOf(d inventory.Disk) []string {
	var ports []string
	for _, link := range d.Links {
		if strings.HasPrefix(link, "/dev/disk/by-path/") {
			ports = append(ports, link)
		}
	}
	if len(ports) == 0 {
		return []string{d.Path()}
	}
	return ports
}

// stablePath names a disk by a link that no other has and that outlasts a
// reboot, if it has one. A WWN comes first, as every udev spells it alike.
func stablePath(d inventory.Disk, all []inventory.Disk) string {
	owners := map[string]int{}
	for _, other := range all {
		for _, link := range slices.Compact(slices.Sorted(slices.Values(other.Links))) {
			owners[link]++
		}
	}
	for _, prefix := range []string{"by-id/wwn-", "by-id/nvme-eui.", "by-id/", "by-path/"} {
		for _, link := range d.Links {
			if strings.HasPrefix(link, "/dev/disk/"+prefix) && owners[link] == 1 {
				return link
			}
		}
	}
	return d.Path()
}

// distinctDisks gives one disk for all the paths of a multipath LUN, with the
// names of the other paths among its links. A path that can be read stands for
// the LUN, and of those one that preferred accepts.
func distinctDisks(paths []inventory.Disk, preferred func(inventory.Disk) bool) []inventory.Disk {
	luns := groupPaths(paths)
	disks := make([]inventory.Disk, len(luns))
	for n, lun := range luns {
		kept := lun[0]
		for _, i := range lun[1:] {
			if paths[kept].Contents == inventory.Unknown || paths[i].Contents != inventory.Unknown && !preferred(paths[kept]) && preferred(paths[i]) {
				kept = i
			}
		}
		disks[n] = paths[kept]
		links := slices.Clip(paths[kept].Links)
		for _, i := range lun {
			if i != kept {
				links = append(append(links, paths[i].Links...), paths[i].Path())
			}
		}
		disks[n].Links = links
	}
	return disks
}

// groupPaths gives the indexes of each LUN's paths. It does not trust a WWN alone:
// cheap SATA and USB disks, which have only one path, may all report the same one.
func groupPaths(paths []inventory.Disk) (luns [][]int) {
	type twins struct {
		// first is the first LUN with their key, and byContents has those that could be read.
		first      int
		byContents map[string]int
	}
	seen := map[diskKey]twins{}
	for i, d := range paths {
		lun := len(luns)
		if wwnOf(d) != "" && !slices.Contains([]string{"sata", "ata", "usb"}, d.Transport) {
			key := diskKey{d.Serial, wwnOf(d), d.SizeBytes}
			if seen[key].byContents == nil {
				seen[key] = twins{lun, map[string]int{}}
			}
			t, contents := seen[key], contentsID(d)
			same, found := t.byContents[contents]
			// A standby path of a LUN refuses reads.
			unread := d.Contents == inventory.Unknown
			switch {
			case unread || len(t.byContents) == 0:
				lun = t.first
			case found:
				lun = same
			}
			if !unread {
				t.byContents[contents] = lun
			}
		}
		if lun == len(luns) {
			luns = append(luns, nil)
		}
		luns[lun] = append(luns[lun], i)
	}
	return luns
}
