package host

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bootd/bootd/inventory"
)

// device is what a path in the config can name at the first boot: a drive, one
// of its partitions, or a RAID array or LUKS volume on other devices.
type device struct {
	// drive is nil for a volume.
	drive *drive
	// number is 0 for the whole drive.
	number int
	// members and held are a volume's devices and its filesystem.
	members []*device
	held    inventory.Filesystem
}

// filesystem gives the place in the model that says what the device holds.
func (v *device) filesystem() *inventory.Filesystem {
	if v.drive == nil {
		return &v.held
	}
	partitions := v.drive.after.Partitions
	i := slices.IndexFunc(partitions, func(p inventory.Partition) bool { return p.Number == v.number })
	if i < 0 {
		return &v.drive.after.Filesystem
	}
	return &partitions[i].Filesystem
}

// drivesOf gives the drives that some devices lie on.
func drivesOf(devices ...*device) []*drive {
	var all []*drive
	for _, v := range devices {
		if v.drive != nil {
			all = append(all, v.drive)
		}
		all = append(all, drivesOf(v.members...)...)
	}
	return all
}

func listDrives(drives []*drive) string {
	return listDisks(mapped(drives, func(d *drive) inventory.Disk { return d.before }))
}

func (v *device) onOldCoreOS() bool {
	return v.drive != nil && !v.drive.erased && holdsCoreOS(v.drive.before)
}

// write replaces all that the device holds.
func (v *device) write(fs inventory.Filesystem, effect string) {
	switch {
	case v.drive == nil:
		effect = "a volume on it " + effect
	case v.number != 0:
		effect = fmt.Sprintf("partition %d %s", v.number, effect)
	default:
		v.drive.erase()
	}
	*v.filesystem() = fs
	for _, d := range drivesOf(v) {
		d.change("%s", effect)
	}
}

// all gives every device that there is at this point of the first boot.
func (b *firstBoot) all() []*device {
	var all []*device
	for _, d := range b.drives {
		all = append(all, &device{drive: d})
		for _, p := range d.after.Partitions {
			all = append(all, &device{drive: d, number: p.Number})
		}
	}
	for _, volume := range b.volumes {
		if !slices.Contains(all, volume) {
			all = append(all, volume)
		}
	}
	return all
}

// labelled gives the devices that hold a filesystem with a label.
func (b *firstBoot) labelled(label string) []*device {
	return slices.DeleteFunc(b.all(), func(v *device) bool {
		fs := v.filesystem()
		return fs.Label != label || fs.Type == raidType
	})
}

// probeOrderName matches the kernel names that go to whichever disk answers
// first, and gives their kind.
var probeOrderName = regexp.MustCompile(`^/dev/(sd|nvme)`)

// find gives the device that a path in the config names. It rejects the layout if
// there is none, or more than one: udev gives a link to any device that claims it.
func (b *firstBoot) find(name string) []*device {
	found := b.lookup(name)
	if len(found) == 0 {
		b.reject(fmt.Sprintf("the config writes %q, which matches no disk of this machine", name),
			"correct it in the Butane file or MachineConfig; `bootd show` lists the disks")
	}
	if len(found) > 1 {
		b.reject(fmt.Sprintf("the first boot writes %q, which could be on any of %s", name, listDrives(drivesOf(found...))),
			"rename the old partition or filesystem, or unplug its disk; or use another label in the config")
	}
	return found
}

// lookup gives each device that has a path, and puts at risk those that may have
// it by the first boot.
func (b *firstBoot) lookup(name string) []*device {
	name = path.Clean(name)
	found := slices.DeleteFunc(b.all(), func(v *device) bool { return !b.names(name, v) })
	if len(found) == 0 {
		return nil
	}
	kind := probeOrderName.FindString(name)
	meant := found[0].drive
	if kind == "" || meant == nil {
		return found
	}
	risk := fmt.Sprintf("may be written in place of %s, as such names can swap at any boot; the config should say %s", name, stablePath(meant.before, b.disks))
	for _, d := range b.drives {
		if d != meant && strings.HasPrefix(d.before.Path(), kind) && !isEmpty(d.before) {
			d.risk = risk
		}
	}
	return found
}

// names reports whether a path is one of a device's.
func (b *firstBoot) names(name string, v *device) bool {
	switch dir, base := path.Split(name); dir {
	case "/dev/disk/by-label/":
		return v.filesystem().Label == unescapeUdev(base)
	case "/dev/disk/by-uuid/":
		return strings.EqualFold(v.filesystem().UUID, base)
	case "/dev/disk/by-partuuid/":
		named, ok := b.guids[strings.ToLower(base)]
		return ok && named.drive == v.drive && named.number == v.number
	case "/dev/disk/by-partlabel/":
		return v.drive != nil && slices.ContainsFunc(v.drive.after.Partitions, func(p inventory.Partition) bool {
			return p.Number == v.number && p.Name == unescapeUdev(base)
		})
	}
	if v.drive == nil {
		return b.volumes[name] == v
	}
	return slices.ContainsFunc(b.pathsOf(v.drive.before), func(disk string) bool {
		return strings.HasPrefix(name, disk) && partitionPath(disk, v.number) == name
	})
}

func (b *firstBoot) pathsOf(d inventory.Disk) []string {
	paths := append([]string{d.Path()}, d.Links...)
	for i, chosen := range b.chosen {
		if chosen.Name == d.Name {
			paths = append(paths, MirrorDevices[i])
		}
	}
	if b.chosen[0].Name == d.Name {
		paths = append(paths, "/dev/disk/by-id/coreos-boot-disk")
	}
	return paths
}

// partitionPath spells a partition of a disk as the kernel or udev does.
func partitionPath(disk string, number int) string {
	switch {
	case number == 0:
		return disk
	case strings.HasPrefix(disk, "/dev/disk/"):
		return fmt.Sprint(disk, "-part", number)
	case strings.TrimRight(disk, "0123456789") != disk:
		return fmt.Sprint(disk, "p", number)
	}
	return fmt.Sprint(disk, number)
}

// unescapeUdev reads the \x20 that udev writes for a space in a label.
func unescapeUdev(name string) string {
	plain, err := strconv.Unquote(`"` + name + `"`)
	if err != nil {
		return name
	}
	return plain
}
