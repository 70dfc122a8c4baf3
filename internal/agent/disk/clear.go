package disk

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// signatureSpan is how much of each end of a partition is cleared. The last
// place of LUKS2's second header, at 4 MiB, is the furthest in that blkid looks.
// RAID 1.0 and 0.90, and ZFS, keep signatures at the far end.
const signatureSpan = 5 << 20

// Target is a disk to clear.
type Target struct {
	Path string
	// Starts has the byte offsets at which partitions will be made. An old
	// filesystem may lie there although no partition table says so any more.
	Starts []uint64
}

// Clear makes the disks read as empty, and leaves no superblock that a new
// partition in an old one's place would bring back. It touches none of the
// disks unless it can have them all to itself.
func Clear(targets ...Target) error {
	files := make([]*os.File, len(targets))
	jobs := make([]clearing, len(targets))
	for i, target := range targets {
		// O_EXCL fails on a disk that is mounted, or held by LVM or RAID.
		f, im, err := open(target.Path, os.O_RDWR|unix.O_EXCL)
		if err != nil {
			return err
		}
		defer f.Close()
		files[i] = f
		jobs[i] = clearing{f, im.clearingSteps(target.Starts)}
	}
	if err := clearTogether(jobs...); err != nil {
		return err
	}
	for _, f := range files {
		if err := RereadTable(f); err != nil {
			return fmt.Errorf("the kernel keeps the old partitions of %s: %w", f.Name(), err)
		}
	}
	return nil
}

type syncWriter interface {
	WriteAt(data []byte, offset int64) (int, error)
	Sync() error
}

// The steps of clearing a disk, in their order. The stamp goes first, so that it
// never vouches for a damaged install. After that, nothing is cleared before
// what it points to. So whenever the power fails, the disk does not look empty
// too soon, and the next attempt finds all that is left.
const (
	stepStamp = iota
	// stepArrays clears the filesystems inside RAID members.
	stepArrays
	stepPartitions
	// stepUnlisted clears the places that may hold the chain of an extended
	// partition: its own start, the disk's ends and [Target.Starts].
	stepUnlisted
	stepTables
	stepCount
)

// steps has the extents that each step fills with zeros.
type steps [stepCount][]extent

// clearing is the work on one disk.
type clearing struct {
	disk  syncWriter
	steps steps
}

// clearTogether syncs each step on every disk before it starts the next, since
// an install may span several.
func clearTogether(jobs ...clearing) error {
	blank := make([]byte, signatureSpan)
	for step := range stepCount {
		for _, job := range jobs {
			for _, e := range job.steps[step] {
				if _, err := job.disk.WriteAt(blank[:e.end-e.start], e.start); err != nil {
					return err
				}
			}
			if err := job.disk.Sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

// clearingSteps passes over read errors: a sector that cannot be read may yet
// be written, and then be sound again.
func (im image) clearingSteps(starts []uint64) steps {
	var s steps
	s[stepStamp] = stampExtent.within(extent{0, im.size})
	s[stepTables] = []extent{im.tail(), im.head()}

	// The partition tables lie outside this, and must outlast the partitions.
	middle := extent{im.head().end, im.tail().start}
	addEnds := func(step int, volume extent) {
		volume.end = min(volume.end, im.size)
		head := extent{volume.start, min(volume.start+signatureSpan, volume.end)}
		tail := extent{max(volume.end-signatureSpan, head.end), volume.end}
		s[step] = slices.Concat(s[step], head.within(middle), tail.within(middle))
	}
	addVolume := func(step int, volume extent) {
		s[stepArrays] = append(s[stepArrays], im.arrayHead(volume).within(middle)...)
		addEnds(step, volume)
	}

	t, _ := im.table()
	for _, p := range t.partitions {
		if !slices.ContainsFunc(t.mbr, func(e entry) bool { return e.extended() && e.partition == p }) {
			addVolume(stepPartitions, p.extent)
			continue
		}
		addEnds(stepUnlisted, p.extent)
		logical, _ := im.logicalPartitions(p.start)
		for _, e := range logical {
			addVolume(stepPartitions, e.extent)
		}
	}

	// Each new partition ends where the next one starts.
	bounds := []int64{0, im.size}
	for _, start := range starts {
		bounds = append(bounds, int64(min(start, uint64(im.size))))
	}
	slices.Sort(bounds)
	for i := range len(bounds) - 1 {
		addVolume(stepUnlisted, extent{bounds[i], bounds[i+1]})
	}
	return s
}

// arrayHead gives the start of the data in a RAID member with metadata 1.1 or
// 1.2, or nothing. An array that is made again has its data in the same place,
// and would show the old filesystem.
func (im image) arrayHead(member extent) extent {
	const dataOffsetField = 128
	for _, at := range []int64{0, 4096} {
		block, err := im.read(member.start+at, 512)
		if err != nil || mdSuperblock(block).Type == "" {
			continue
		}
		sectors := min(le.Uint64(block[dataOffsetField:]), uint64(im.size/512))
		start := member.start + int64(sectors)*512
		return extent{start, min(start+signatureSpan, member.end)}
	}
	return extent{}
}

// RereadTable has the kernel read a disk's partitions again. It retries, since udev
// opens partitions briefly to probe them.
func RereadTable(f *os.File) error {
	for tries := 40; ; tries-- {
		err := unix.IoctlSetInt(int(f.Fd()), unix.BLKRRPART, 0)
		switch {
		case errors.Is(err, unix.ENOTTY), errors.Is(err, unix.EINVAL):
			return nil // the kernel keeps no partitions for it
		case !errors.Is(err, unix.EBUSY) || tries == 0:
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
