package disk

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/bootd/bootd/inventory"
)

// Layout is how a disk is divided. It is for people to read: only [Inspect]
// says whether a disk is empty.
type Layout struct {
	TableID string
	// Filesystem is zero on a disk that has partitions.
	Filesystem inventory.Filesystem
	Partitions []inventory.Partition
}

// List gives a disk's layout, or with an error as much as could be read. It
// opens the disk read-only.
func List(path string) (Layout, error) {
	f, im, err := open(path, os.O_RDONLY)
	if err != nil {
		return Layout{}, err
	}
	defer f.Close()
	return im.list()
}

func (im image) list() (Layout, error) {
	t, err := im.table()
	if err != nil {
		return Layout{}, err
	}
	var layout Layout
	entries, failure := im.entries(t)
	if len(entries) == 0 && failure == nil {
		layout.Filesystem, failure = im.filesystem(extent{0, im.size})
	}
	// The boot sector of FAT or NTFS can pass for an MBR with no partitions.
	if layout.Filesystem.Type == "" {
		layout.TableID = t.id()
	}
	for _, e := range entries {
		filesystem, err := im.filesystem(e.extent)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("partition %d: %w", e.number, err))
		}
		layout.Partitions = append(layout.Partitions,
			inventory.Partition{Number: e.number, SizeBytes: uint64(max(0, e.end-e.start)), Name: e.name, Filesystem: filesystem})
	}
	return layout, failure
}

// entries gives the partitions of the one table that is in force.
func (im image) entries(t table) ([]entry, error) {
	if t.usesGPT() {
		return t.gpt, nil
	}
	i := slices.IndexFunc(t.mbr, entry.extended)
	if i < 0 {
		return t.mbr, nil
	}
	logical, err := im.logicalPartitions(t.mbr[i].start)
	return append(slices.Delete(slices.Clone(t.mbr), i, i+1), logical...), err
}

// logicalPartitions follows the chain of an extended partition, which may loop.
func (im image) logicalPartitions(first int64) ([]entry, error) {
	const firstNumber, maxLinks = 5, 128
	var found []entry
	var seen []int64
	for at := first; !slices.Contains(seen, at) && len(seen) < maxLinks; {
		seen = append(seen, at)
		record, err := im.read(at, 512)
		if err != nil || le.Uint16(record[510:]) != bootSignature {
			return found, err
		}
		here := at
		for _, e := range im.mbrEntries(record) {
			if e.extended() {
				at = first + e.start
				continue
			}
			e.number, e.extent = firstNumber+len(found), extent{here + e.start, here + e.end}
			found = append(found, e)
		}
	}
	return found, nil
}
