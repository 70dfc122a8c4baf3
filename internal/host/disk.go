package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// chooseDisk gives the one disk that the profile means, or a reason. It picks
// among several only for `disk: auto`.
func chooseDisk(disks []inventory.Disk, w World, ordered bool) (inventory.Disk, string) {
	hints := w.Profile.Disk
	fixed := filter(disks, func(d inventory.Disk) bool { return !d.Removable })
	matching := filter(fixed, func(d inventory.Disk) bool { return matches(hints, d) })
	if large := filter(matching, largeEnough); !hinted(hints) && len(large) > 0 {
		matching = large
	}
	if hints.Auto {
		matching = narrow(matching, ordered)
	}

	var problem string
	switch {
	case len(matching) == 1:
		return matching[0], ""
	case len(fixed) == 0:
		return inventory.Disk{}, "no fixed disk was found, and bootd never installs to a removable one: fit a disk, or check the controller's mode and driver"
	case len(matching) == 0:
		problem, matching = "no fixed disk matches the profile", fixed
	case hints.Auto:
		problem = "several disks qualify and none is empty"
	case !hinted(hints):
		problem = "several disks qualify"
	default:
		problem = "several disks match the profile"
	}
	return inventory.Disk{}, fmt.Sprintf("%s: %s: name one in %s, such as `%s`",
		problem, listDisks(matching), w.Profile.File, suggest(matching, disks))
}

func hinted(d profiles.Disk) bool { return d != profiles.Disk{Auto: d.Auto} }

// narrow makes auto's choice: a reinstall stays on its disk, and otherwise it is
// the smallest empty SSD, then the smallest empty spinning disk. It never
// chooses among disks that hold data.
func narrow(disks []inventory.Disk, ordered bool) []inventory.Disk {
	if stamped := filter(disks, func(d inventory.Disk) bool { return d.Stamp != nil }); ordered && len(stamped) == 1 {
		return stamped
	}
	empty := filter(disks, isEmpty)
	if solid := filter(empty, func(d inventory.Disk) bool { return !d.Rotational }); len(solid) > 0 {
		empty = solid
	}
	if len(empty) == 0 {
		return disks
	}
	// Twins go by serial, as their names change from boot to boot.
	return []inventory.Disk{slices.MinFunc(empty, func(a, b inventory.Disk) int {
		return cmp.Or(cmp.Compare(a.SizeBytes, b.SizeBytes), cmp.Compare(a.Serial, b.Serial), slices.Compare(a.Links, b.Links))
	})}
}

// matches follows Metal3: model and vendor match in part, and the rest exactly.
func matches(h profiles.Disk, d inventory.Disk) bool {
	exact := func(hint, value string) bool { return hint == "" || hint == value }
	wwn := func(hint, value string) bool { return exact(bareWWN(hint), bareWWN(value)) }
	part := func(hint, value string) bool { return strings.Contains(plainWords(value), plainWords(hint)) }
	return (exact(h.Path, d.Path()) || slices.Contains(d.Links, h.Path)) &&
		exact(h.Serial, d.Serial) && exact(h.HCTL, d.HCTL) &&
		wwn(h.WWN, d.WWN) && wwn(h.WWNWithExtension, d.WWNWithExtension) && wwn(h.WWNVendorExtension, d.WWNVendorExtension) &&
		part(h.Model, d.Model) && part(h.Vendor, d.Vendor) &&
		d.SizeBytes>>30 >= h.MinSizeGiB && (h.Rotational == nil || *h.Rotational == d.Rotational)
}

func bareWWN(wwn string) string {
	if bare := strings.TrimPrefix(strings.ToLower(wwn), "0x"); bare != "" {
		return bare
	}
	return wwn
}

// plainWords lets udev's "Samsung_SSD" match sysfs's "Samsung SSD".
func plainWords(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", " ")) }

func isEmpty(d inventory.Disk) bool { return d.Contents == inventory.Empty && d.Stamp == nil }

// suggest gives a profile line that names one of the candidates alone, an
// empty one if there is one, since people paste it.
func suggest(candidates, all []inventory.Disk) string {
	disk := candidates[max(0, slices.IndexFunc(candidates, isEmpty))]
	twins := filter(all, func(d inventory.Disk) bool { return d.Serial == disk.Serial })
	if disk.Serial != "" && len(twins) == 1 {
		return fmt.Sprintf("disk: {serial: %q}", disk.Serial)
	}
	for _, link := range disk.Links {
		if strings.HasPrefix(link, "/dev/disk/by-path/") {
			return fmt.Sprintf("disk: %q", link)
		}
	}
	return fmt.Sprintf("disk: %q", disk.Path())
}

func describeDisk(d inventory.Disk) string {
	if d.Serial == "" {
		return fmt.Sprintf("%s (%s)", d.Name, inventory.DiskSize(d.SizeBytes))
	}
	return fmt.Sprintf("%s (%s, serial %q)", d.Name, inventory.DiskSize(d.SizeBytes), d.Serial)
}

func listDisks(disks []inventory.Disk) string {
	if len(disks) == 0 {
		return "none"
	}
	var parts []string
	for _, d := range disks {
		parts = append(parts, describeDisk(d))
	}
	return strings.Join(parts, ", ")
}

func filter(disks []inventory.Disk, keep func(inventory.Disk) bool) []inventory.Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(d inventory.Disk) bool { return !keep(d) })
}
