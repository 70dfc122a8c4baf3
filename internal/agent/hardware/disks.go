package hardware

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/inventory"
)

// notDisk matches the block devices that have hardware behind them and still
// are no disks: optical and floppy drives, and eMMC's boot areas.
var notDisk = regexp.MustCompile(`^(sr[0-9]|fd[0-9]|mmcblk[0-9]+(boot|rpmb|gp))`)

// DiskNames lists the disks that have a medium, and waits for none of them.
func (m *Machine) DiskNames() ([]string, error) {
	entries, err := os.ReadDir(m.Path("/sys/block"))
	var names []string
	for _, entry := range entries {
		dir := m.Path("/sys/block", entry.Name())
		// Loop, RAM, device-mapper and RAID devices have no device link.
		if exists(dir+"/device") && !notDisk.MatchString(entry.Name()) && attr(dir, "hidden") != "1" && attr(dir, "size") != "0" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Disk reads one disk afresh. With an error it gives as much as could be read.
func (m *Machine) Disk(ctx context.Context, name string) (inventory.Disk, error) {
	// Even this can hang: virtio asks the device for its serial.
	d, err := await(ctx, &m.reads, "describe "+name, func() (inventory.Disk, error) { return m.describe(name) })
	d.Name, d.Contents = name, inventory.Unknown
	if err != nil {
		return d, err
	}
	path := m.Path(d.Path())
	held, err := await(ctx, &m.reads, "inspect "+name, func() (held inventory.Disk, err error) {
		held.Contents, held.Stamp, err = disk.Inspect(path)
		return held, err
	})
	d.Contents, d.Stamp = cmp.Or(held.Contents, inventory.Unknown), held.Stamp
	if err != nil {
		return d, err
	}
	// The listing reads more of the disk, and a fault there leaves the verdict.
	layout, err := await(ctx, &m.reads, "list "+name, func() (disk.Layout, error) { return disk.List(path) })
	d.TableID, d.Filesystem, d.Partitions = layout.TableID, layout.Filesystem, layout.Partitions
	return d, err
}

// describe says which disk has this name now, but not what it holds.
func (m *Machine) describe(name string) (inventory.Disk, error) {
	dir, err := filepath.EvalSymlinks(m.Path("/sys/block", name))
	if err != nil {
		return inventory.Disk{}, err
	}
	d := identify(dir)
	d.Removable = d.Transport == "usb" || attr(dir, "removable") == "1"
	d.Rotational = attr(dir, "queue/rotational") == "1"
	if device, err := filepath.EvalSymlinks(dir + "/device"); err == nil && subsystem(device) == "scsi" {
		d.HCTL = filepath.Base(device)
	}
	for _, link := range pathNames(dir) {
		d.Links = append(d.Links, "/dev/disk/by-path/"+link)
	}
	d.Links = append(d.Links, m.udevLinks(name)...)
	slices.Sort(d.Links)
	d.Links = slices.Compact(d.Links)

	// The kernel counts in 512 bytes, whatever the sector size.
	sectors, err := strconv.ParseUint(attr(dir, "size"), 10, 55)
	if err != nil {
		return d, errors.New("the kernel gives no size")
	}
	d.SizeBytes = sectors * 512
	return d, nil
}

// udevLinks adds the rarer kinds of names, where udev runs.
func (m *Machine) udevLinks(name string) []string {
	var links []string
	for _, dir := range []string{"/dev/disk/by-id", "/dev/disk/by-path"} {
		entries, _ := os.ReadDir(m.Path(dir))
		for _, entry := range entries {
			if target, _ := os.Readlink(m.Path(dir, entry.Name())); target == "../../"+name {
				links = append(links, dir+"/"+entry.Name())
			}
		}
	}
	return links
}
