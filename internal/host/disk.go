package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// chooseDisk never guesses: it gives the one disk that fits, or a reason.
func chooseDisk(disks []inventory.Disk, w World) (inventory.Disk, string) {
	hints := w.Profile.Disk
	fixed := filter(disks, func(d inventory.Disk) bool { return !d.Removable })
	matching := filter(fixed, func(d inventory.Disk) bool { return matches(hints, d) })
	if hints == (profiles.Disk{}) && !w.WarnOnly {
		if large := filter(matching, largeEnough); len(large) > 0 {
			matching = large
		}
	}

	var problem string
	switch {
	case len(matching) == 1:
		return matching[0], ""
	case len(fixed) == 0:
		return inventory.Disk{}, "no fixed disk was found, and bootd never installs to a removable one: fit a disk, or check the controller's mode and driver"
	case len(matching) == 0:
		problem, matching = "no fixed disk matches the profile", fixed
	case hints == profiles.Disk{}:
		problem = "several disks qualify"
	default:
		problem = "several disks match the profile"
	}
	return inventory.Disk{}, fmt.Sprintf("%s: %s: name one in %s, such as `%s`",
		problem, listDisks(matching), w.Profile.File, suggest(matching, disks))
}

func matches(hints profiles.Disk, d inventory.Disk) bool {
	return (hints.Serial == "" || hints.Serial == d.Serial) &&
		(hints.Path == "" || hints.Path == d.Path() || slices.Contains(d.Links, hints.Path))
}

// suggest gives a profile line that names one of the candidates alone, an
// empty one if there is one, since people paste it.
func suggest(candidates, all []inventory.Disk) string {
	disk := candidates[max(0, slices.IndexFunc(candidates, func(d inventory.Disk) bool { return d.Contents == inventory.Empty }))]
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
