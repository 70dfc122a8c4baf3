// Package disk reads what a disk holds, clears it and stamps it, all without
// mounting anything.
package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/inventory"
)

// edge is how much of each end of a disk is examined and cleared. Partition
// tables and the labels of whole-disk filesystems, RAID, LVM and ZFS lie there.
const edge = 1 << 20

// image is a disk's bytes.
type image struct {
	r      io.ReaderAt
	size   int64
	sector int64
}

// extent is a run of bytes on a disk.
type extent struct{ start, end int64 }

func (e extent) overlaps(other extent) bool { return e.start < other.end && other.start < e.end }

// within gives the part of e that lies in bounds, as a list of one extent or none.
func (e extent) within(bounds extent) []extent {
	part := extent{max(e.start, bounds.start), min(e.end, bounds.end)}
	if part.start >= part.end {
		return nil
	}
	return []extent{part}
}

// read gives the n bytes at offset, with zeros for any beyond the disk.
func (im image) read(offset, n int64) ([]byte, error) {
	data := make([]byte, n)
	if offset < 0 || offset >= im.size {
		return data, nil
	}
	if _, err := im.r.ReadAt(data[:min(n, im.size-offset)], offset); err != nil {
		return nil, fmt.Errorf("at byte %d: %w", offset, err)
	}
	return data, nil
}

func (im image) head() extent { return extent{0, min(edge, im.size)} }
func (im image) tail() extent { return extent{max(0, im.size-edge), im.size} }

// open takes a block device, or a file that stands for one.
func open(path string, flag int) (*os.File, image, error) {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, image{}, err
	}
	im := image{r: f, sector: 512}
	if im.size, err = f.Seek(0, io.SeekEnd); err == nil && im.size == 0 {
		err = errors.New("it has no medium")
	}
	if err != nil {
		f.Close()
		return nil, image{}, fmt.Errorf("%s: %w", path, err)
	}
	if sector, err := unix.IoctlGetUint32(int(f.Fd()), unix.BLKSSZGET); err == nil {
		im.sector = int64(sector)
	}
	return f, im, nil
}

// Inspect says what a disk holds, and gives its stamp if it has one. It opens
// the disk read-only. With an error the contents are [inventory.Unknown].
func Inspect(path string) (inventory.Contents, *inventory.Stamp, error) {
	f, im, err := open(path, os.O_RDONLY)
	if err != nil {
		return inventory.Unknown, nil, err
	}
	defer f.Close()
	return im.inspect()
}

func (im image) inspect() (inventory.Contents, *inventory.Stamp, error) {
	t, err := im.table()
	if err != nil {
		return inventory.Unknown, nil, err
	}
	// A stamp outlives wipefs and sgdisk --zap-all, but the install does not.
	if len(t.partitions) == 0 {
		contents, err := im.unpartitioned(t)
		return contents, nil, err
	}
	stamp, err := im.stamp()
	if err != nil {
		return inventory.Unknown, nil, err
	}
	found := map[purpose]bool{}
	for _, p := range t.partitions {
		use, err := im.purpose(p)
		if err != nil {
			return inventory.Unknown, stamp, err
		}
		found[use] = true
	}
	if found[bootFS] && found[rootFS] {
		return inventory.CoreOS, stamp, nil
	}
	return inventory.Data, stamp, nil
}

// unpartitioned overlooks the partition table itself: coreos-installer keeps
// an empty GPT on the disk while it writes, and leaves one when it fails.
//
// It also overlooks the stamp of a mirror's disk that Ignition has not filled
// yet. An install that has lost its table differs in that its first partitions
// still follow the stamp.
func (im image) unpartitioned(t table) (inventory.Contents, error) {
	head, overlooked := im.head(), t.extents
	stamp, err := im.stamp()
	if err != nil {
		return inventory.Unknown, err
	}
	if stamp != nil {
		head.end = min(signatureSpan, im.size)
		overlooked = append(overlooked, stampExtent)
	}
	for _, end := range []extent{head, im.tail()} {
		data, err := im.read(end.start, end.end-end.start)
		if err != nil {
			return inventory.Unknown, err
		}
		for _, own := range overlooked {
			if own.overlaps(end) {
				clear(data[max(own.start, end.start)-end.start : min(own.end, end.end)-end.start])
			}
		}
		if !blank(data) {
			return inventory.Data, nil
		}
	}
	return inventory.Empty, nil
}

var zeros, ones = make([]byte, 512), bytes.Repeat([]byte{0xff}, 512)

// blank accepts sectors of zeros, and of ones, which is how erased flash reads.
func blank(data []byte) bool {
	for sector := range slices.Chunk(data, 512) {
		if !bytes.HasPrefix(zeros, sector) && !bytes.HasPrefix(ones, sector) {
			return false
		}
	}
	return true
}
