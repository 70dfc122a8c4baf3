package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"
	"k8s.io/utils/ptr"

	"github.com/bootd/bootd/inventory"
)

// partition plays one entry of the config's storage.disks.
func (b *firstBoot) partition(disk types.Disk) {
	for _, target := range b.find(disk.Device) {
		d := target.drive
		if d == nil || target.number != 0 {
			b.reject(fmt.Sprintf("the config makes partitions on %q, which is no whole disk", disk.Device), "name a disk")
			continue
		}
		// sgdisk writes its table over whatever lies on a disk that has none.
		unpartitioned := len(d.after.Partitions) == 0 && len(disk.Partitions) > 0
		if util.IsTrue(disk.WipeTable) || unpartitioned {
			d.erase()
			d.change("given a new partition table")
		}
		// Ignition numbers the partitions that have no number last.
		parts := slices.Clone(disk.Partitions)
		slices.SortStableFunc(parts, func(x, y types.Partition) int { return cmp.Compare(min(y.Number, 1), min(x.Number, 1)) })
		for _, part := range parts {
			b.setPartition(d, part)
		}
	}
}

// setPartition finds an old partition by its number alone, as Ignition does.
func (b *firstBoot) setPartition(d *drive, part types.Partition) {
	i := slices.IndexFunc(d.after.Partitions, func(p inventory.Partition) bool { return p.Number == part.Number })
	wanted := part.ShouldExist == nil || *part.ShouldExist
	if i < 0 {
		if wanted {
			b.addPartition(d, part)
		}
		return
	}
	existing := &d.after.Partitions[i]
	b.nameByGUID(d, part, existing.Number)
	isRoot := b.actionOn(d.before) == ActionInstall && existing.Name == "root"
	size := ptr.Deref(part.SizeMiB, 0)
	otherSize := size > 0 && (isRoot || existing.SizeBytes > 0 && existing.SizeBytes>>20 != uint64(size))
	otherLabel := part.Label != nil && *part.Label != existing.Name
	replace := util.IsTrue(part.WipePartitionEntry)
	switch {
	case !replace && (!wanted || otherLabel || otherSize && !util.IsTrue(part.Resize)):
		b.stop(d, fmt.Sprintf("has a partition %d that is not as the config describes it", part.Number),
			"correct the config; `resize: true` or `wipe_partition_entry: true` lets it be changed")
	case !wanted:
		d.after.Partitions, d.usedMiB = slices.Delete(d.after.Partitions, i, i+1), 0
		d.change("partition %d deleted", part.Number)
	case replace || util.IsTrue(part.Resize):
		existing.Name, existing.SizeBytes, d.usedMiB = cmp.Or(ptr.Deref(part.Label, ""), existing.Name), 0, 0
		d.change("partition %d resized or replaced", part.Number)
		if isRoot && size > 0 {
			b.claimSpace(d, imageRootStartMiB, size)
		}
	}
}

func (b *firstBoot) nameByGUID(d *drive, part types.Partition, number int) {
	if part.GUID != nil {
		b.guids[strings.ToLower(*part.GUID)] = device{drive: d, number: number}
	}
}

// usedMiB gives how much of a disk its partitions take, with the MiB at each end
// that is left to the table.
func usedMiB(d inventory.Disk) int {
	used := uint64(2 << 20)
	for _, p := range d.Partitions {
		used += p.SizeBytes
	}
	return int(used >> 20)
}

func (b *firstBoot) addPartition(d *drive, part types.Partition) {
	named := func(p inventory.Partition) bool { return part.Label != nil && p.Name == *part.Label }
	if i := slices.IndexFunc(d.after.Partitions, named); i >= 0 && part.Number == 0 && !d.erased {
		b.stop(d, fmt.Sprintf("has a partition labelled %q already, and the config would add a second", *part.Label),
			fmt.Sprintf("give it `number: %d` to keep it, or give the disk `wipe_table: true` to destroy it", d.after.Partitions[i].Number))
		return
	}
	number := part.Number
	for free := 1; number == 0; free++ {
		if !slices.ContainsFunc(d.after.Partitions, func(p inventory.Partition) bool { return p.Number == free }) {
			number = free
		}
	}
	d.after.Partitions = append(d.after.Partitions, inventory.Partition{Number: number, Name: ptr.Deref(part.Label, "")})
	b.nameByGUID(d, part, number)
	if !d.erased {
		d.change("partition %d added", number)
	}
	start := cmp.Or(ptr.Deref(part.StartMiB, 0), d.usedMiB)
	b.claimSpace(d, start, ptr.Deref(part.SizeMiB, 0))
	if b.actionOn(d.before) == ActionInstall && start > imageRootStartMiB {
		b.starts = append(b.starts, uint64(start)<<20)
	}
}

// claimSpace finds the partitions that surely do not fit. A size of 0 takes the
// rest of the disk.
func (b *firstBoot) claimSpace(d *drive, startMiB, sizeMiB int) {
	diskMiB := int(d.before.SizeBytes >> 20)
	if startMiB+max(sizeMiB, 1) > diskMiB {
		b.stop(d, "has too little room, as the config's partitions do not fit",
			"make them smaller, and give a size to each but the last; `mirror: true` fills its disks, so use Butane's `boot_device.mirror` for more partitions there")
	}
	switch {
	case sizeMiB > 0:
		d.usedMiB = max(d.usedMiB, startMiB+sizeMiB)
	case startMiB == d.usedMiB:
		d.usedMiB = diskMiB
	}
}
