package disk

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// superblocks covers the headers of ext4, XFS, RAID 1.2 and both of LUKS2's.
const superblocks = 128 << 10

// Clear makes the disks read as empty. It touches none of them unless it can
// have them all to itself.
func Clear(paths ...string) error {
	files := make([]*os.File, len(paths))
	images := make([]image, len(paths))
	for i, path := range paths {
		var err error
		// O_EXCL fails on a disk that is mounted, or held by LVM or RAID.
		if files[i], images[i], err = open(path, os.O_RDWR|unix.O_EXCL); err != nil {
			return err
		}
		defer files[i].Close()
	}
	for i, f := range files {
		if err := images[i].clear(f); err != nil {
			return err
		}
		if err := rereadTable(f); err != nil {
			return fmt.Errorf("the kernel keeps the old partitions of %s: %w", paths[i], err)
		}
	}
	return nil
}

type syncWriter interface {
	WriteAt(data []byte, offset int64) (int, error)
	Sync() error
}

// clear syncs after each step, so that whenever the power fails, a disk that
// still has its stamp is still whole.
func (im image) clear(w syncWriter) error {
	// What cannot be read may yet be written, and then be sound again.
	t, _ := im.table()
	var old []extent
	for _, p := range t.partitions {
		if use, err := im.purpose(p); err != nil || use != other {
			old = append(old, extent{p.start, min(p.start+superblocks, p.end)})
		}
	}
	for _, step := range [][]extent{{stampExtent}, {im.tail(), im.head()}, old} {
		for _, e := range step {
			if length := min(e.end, im.size) - e.start; length > 0 {
				if _, err := w.WriteAt(make([]byte, length), e.start); err != nil {
					return err
				}
			}
		}
		if err := w.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// rereadTable retries, since udev opens partitions briefly to probe them.
func rereadTable(f *os.File) error {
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
