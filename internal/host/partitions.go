package host

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/inventory"
)

// partition plays one entry of the config's storage.disks.
func (b *firstBoot) partition(disk types.Disk) {
	for _, target := range b.find(disk.Device) {
		d := target.drive
		if d == nil || target.number != 0 {
			b.obstruct(diskFault(fmt.Sprintf("the config makes partitions on %q, which is no whole disk", disk.Device), "name a disk"))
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

func (b *firstBoot) setPartition(d *drive, part types.Partition) {
	i := slices.IndexFunc(d.after.Partitions, func(p inventory.Partition) bool { return p.Number == part.Number })
	wanted := part.ShouldExist == nil || *part.ShouldExist
	switch {
	case i < 0 && wanted:
		b.addPartition(d, part)
	case i < 0:
	case !wanted:
		d.after.Partitions = slices.Delete(d.after.Partitions, i, i+1)
		d.change("partition %d deleted", part.Number)
	case util.IsTrue(part.WipePartitionEntry) || util.IsTrue(part.Resize):
		existing := &d.after.Partitions[i]
		existing.Name = cmp.Or(valueOf(part.Label), existing.Name)
		d.change("partition %d resized or replaced", part.Number)
		if b.actionOn(d.before) == ActionInstall && existing.Name == "root" && valueOf(part.SizeMiB) > 0 {
			b.claimSpace(d, imageRootStartMiB, *part.SizeMiB)
		}
	}
}

func (b *firstBoot) addPartition(d *drive, part types.Partition) {
	number := part.Number
	for free := 1; number == 0; free++ {
		if !slices.ContainsFunc(d.after.Partitions, func(p inventory.Partition) bool { return p.Number == free }) {
			number = free
		}
	}
	d.after.Partitions = append(d.after.Partitions, inventory.Partition{Number: number, Name: valueOf(part.Label)})
	if !d.erased {
		d.change("partition %d added", number)
	}
	start := cmp.Or(valueOf(part.StartMiB), d.usedMiB)
	b.claimSpace(d, start, valueOf(part.SizeMiB))
	if b.actionOn(d.before) == ActionInstall && start > imageRootStartMiB {
		b.starts = append(b.starts, uint64(start)<<20)
	}
}

// claimSpace finds the partitions that surely do not fit. A size of 0 takes the
// rest of the disk.
func (b *firstBoot) claimSpace(d *drive, startMiB, sizeMiB int) {
	diskMiB := int(d.before.SizeBytes >> 20)
	if startMiB+max(sizeMiB, 1) > diskMiB {
		b.obstruct(diskFault(fmt.Sprintf("the config's partitions do not fit on %s, so Ignition would stop the first boot", describeDisk(d.before)),
			"make them smaller, and give a size to each but the last; `mirror: true` leaves no room on its disks"))
	}
	switch {
	case sizeMiB > 0:
		d.usedMiB = max(d.usedMiB, startMiB+sizeMiB)
	case startMiB == d.usedMiB:
		d.usedMiB = diskMiB
	}
}
