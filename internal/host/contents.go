package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
)

// kinds has the usual name of each of blkid's types.
var kinds = map[string]string{
	"ntfs": "NTFS", "vfat": "FAT", "xfs": "XFS", "btrfs": "Btrfs", "iso9660": "an ISO image",
	"ceph_bluestore": "Ceph", "zfs_member": "ZFS", "LVM2_member": "LVM", luksType: "LUKS", raidType: "Linux RAID",
}

const (
	luksType = "crypto_LUKS"
	raidType = "linux_raid_member"
)

// describeContents says what a disk holds, such as `NTFS "Games", Windows`.
func describeContents(d inventory.Disk) string {
	switch {
	case d.Stamp != nil:
		id := stampedIdentity(*d.Stamp)
		return fmt.Sprintf("CoreOS, installed as %s %s", cmp.Or(string(id.Role), "host"), cmp.Or(id.Hostname, "with no name"))
	case d.Contents == inventory.Empty:
		return "nothing"
	case d.Contents == inventory.CoreOS:
		return "CoreOS"
	case d.Contents != inventory.Data:
		return "unknown contents"
	}
	words := mapped(filesystemsOf(d), describeFilesystem)
	slices.Sort(words)
	words = slices.Compact(words)
	// Windows Setup makes this partition on every GPT disk that it installs to.
	if slices.ContainsFunc(d.Partitions, func(p inventory.Partition) bool { return strings.HasPrefix(p.Name, "Microsoft reserved") }) {
		words = append(words, "Windows")
	}
	return cmp.Or(oneLine(strings.Join(words, ", ")), "data of an unknown kind")
}

// describeFilesystem leaves out the label of a RAID member, which is the array's
// name behind that of whichever host made it.
func describeFilesystem(fs inventory.Filesystem) string {
	kind := cmp.Or(kinds[fs.Type], fs.Type)
	if fs.Label == "" || fs.Type == raidType {
		return kind
	}
	return fmt.Sprintf("%s %q", kind, fs.Label)
}

func filesystemsOf(d inventory.Disk) []inventory.Filesystem {
	all := []inventory.Filesystem{d.Filesystem}
	for _, p := range d.Partitions {
		all = append(all, p.Filesystem)
	}
	return slices.DeleteFunc(all, func(fs inventory.Filesystem) bool { return fs.Type == "" })
}

// contentsID tells apart two things that have the same description, such as
// two XFS filesystems. It is empty when the inventory has no such IDs.
func contentsID(d inventory.Disk) string {
	if d.Stamp != nil {
		return d.Stamp.InstallID
	}
	ids := []string{d.TableID}
	for _, fs := range filesystemsOf(d) {
		ids = append(ids, fs.UUID)
	}
	return strings.Join(strings.Fields(strings.Join(ids, " ")), " ")
}

func isEmpty(d inventory.Disk) bool { return d.Contents == inventory.Empty && d.Stamp == nil }

func holdsCoreOS(d inventory.Disk) bool { return d.Contents == inventory.CoreOS || d.Stamp != nil }

// holdsData is true for a disk that is known to hold something other than CoreOS.
func holdsData(d inventory.Disk) bool { return d.Contents == inventory.Data && d.Stamp == nil }

// mayHoldInstall is also true for a disk that could not be read.
func mayHoldInstall(d inventory.Disk) bool { return !isEmpty(d) && !holdsData(d) }
