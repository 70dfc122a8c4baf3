// Package drive stands in for the firmware of NVMe and SATA drives, in memory. It
// reads each command block as the specifications do, and refuses what a drive refuses.
package drive

import (
	"bytes"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/agent/erase"
)

var (
	errIO      = errors.New("input/output error")
	errAborted = errors.New("the drive aborts the command")
	errNoIoctl = errors.New("inappropriate ioctl for device")
)

// Disk is a block device whose drive takes no command. It starts full of random bytes.
type Disk struct {
	Data []byte
	// Stuck, unless 0, is the offset of a byte that no write changes.
	Stuck int64
	// Bad has the offsets of bad sectors. Each fails the whole of a read or write that includes it.
	Bad []int64
	// busy reports whether the drive refuses reads and writes.
	busy func() bool
}

// NewDisk gives one with so many bytes.
func NewDisk(size int) *Disk {
	d := &Disk{Data: make([]byte, size), busy: func() bool { return false }}
	d.scramble()
	return d
}

// scramble is what a change of the drive's key does.
func (d *Disk) scramble() { _, _ = rand.Read(d.Data) }

func (d *Disk) hitsBadSector(p []byte, offset int64) bool {
	return slices.ContainsFunc(d.Bad, func(bad int64) bool { return offset <= bad && bad < offset+int64(len(p)) })
}

// ReadAt implements erase.Device.
func (d *Disk) ReadAt(p []byte, offset int64) (int, error) {
	if d.busy() || d.hitsBadSector(p, offset) {
		return 0, errIO
	}
	return bytes.NewReader(d.Data).ReadAt(p, offset)
}

// WriteAt implements erase.Device.
func (d *Disk) WriteAt(p []byte, offset int64) (int, error) {
	if d.busy() || d.hitsBadSector(p, offset) || offset+int64(len(p)) > int64(len(d.Data)) {
		return 0, errIO
	}
	copy(d.Data[offset:], p)
	if d.Stuck != 0 {
		d.Data[d.Stuck] = 0x5a
	}
	return len(p), nil
}

// Sync implements erase.Device.
func (*Disk) Sync() error { return nil }

// Geometry implements erase.Device.
func (d *Disk) Geometry() (size, sector int64) { return int64(len(d.Data)), 512 }

// Namespace implements erase.Device.
func (*Disk) Namespace() (uint32, error) { return 0, errNoIoctl }

// NVMe implements erase.Device.
func (*Disk) NVMe(erase.NVMeCommand) error { return errNoIoctl }

// SCSI implements erase.Device.
func (*Disk) SCSI(_, _ []byte, _ bool, _ time.Duration) error { return errNoIoctl }
