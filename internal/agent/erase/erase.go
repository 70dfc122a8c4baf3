// Package erase erases disks by the best method that each drive has, and reads
// them back to see that it has worked.
package erase

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/inventory"
)

// Device is an open disk, with the ways to send its drive a command.
type Device interface {
	disk.Medium
	// Namespace gives the ID of an NVMe disk.
	Namespace() (uint32, error)
	// NVMe sends an admin command.
	NVMe(NVMeCommand) error
	// SCSI sends a command block. data goes to the drive if out is true, and else comes from it.
	SCSI(cdb, data []byte, out bool, timeout time.Duration) error
}

// Drive is one disk, or those namespaces of one NVMe drive that are to be erased.
type Drive struct {
	// Transport is as in an inventory.
	Transport string
	Disks     []Device
	// Progress is told of each change. Its Device is not set.
	Progress func(inventory.DiskProgress)
	// Sleep is time.Sleep.
	Sleep func(time.Duration)

	state inventory.DiskProgress
}

// method is one way to erase all disks of a drive.
type method struct {
	name inventory.EraseMethod
	// unfit says why the drive cannot be erased in this way. run is then not called.
	unfit error
	run   func(context.Context) error
}

const (
	// commandTimeout is for a command that erases nothing.
	commandTimeout = time.Minute
	// eraseTimeout is far more than the largest disks need, as a timeout resets the drive.
	eraseTimeout = 96 * time.Hour
)

// Erase returns once Progress has been told the result. When ctx ends it stops,
// unless the drive is carrying out a command, which nothing can stop.
func (d *Drive) Erase(ctx context.Context, quick bool) {
	if err := d.erase(ctx, quick); err != nil {
		d.state.Error = err.Error()
	} else {
		d.state.Percent, d.state.Verified = 100, true
	}
	d.Progress(d.state)
}

func (d *Drive) erase(ctx context.Context, quick bool) error {
	methods, err := d.ownMethods()
	if err != nil {
		return err
	}
	if quick {
		d.begin(inventory.Signatures)
		return d.each(disk.Wipe)
	}
	var passedOver []string
	for _, m := range methods {
		err := m.unfit
		if err == nil {
			err = d.try(ctx, m)
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, errLocked) {
			return err
		}
		passedOver = append(passedOver, fmt.Sprintf("%s: %v", m.name, err))
		d.state.Note = strings.Join(passedOver, "; ")
	}
	return d.try(ctx, method{name: inventory.Overwrite, run: d.overwrite})
}

// ownMethods gives those of the drive's firmware, the best first. It also brings the
// drive back from an erase that lost power. A USB bridge, an array or a fabric gets
// no such command, as it might pass it on to more than this disk.
func (d *Drive) ownMethods() ([]method, error) {
	switch d.Transport {
	case "nvme":
		return d.nvmeMethods(), nil
	case "sata", "ata":
		return d.ataMethods()
	}
	return nil, nil
}

// try runs a method, and checks its result. A cryptographic erase leaves noise and no
// zeros, so the check is that markers which were written before are gone.
func (d *Drive) try(ctx context.Context, m method) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d.begin(m.name)
	marker := newMarker()
	if err := d.each(marker.plant); err != nil {
		return err
	}
	if err := m.run(ctx); err != nil {
		return err
	}
	if err := d.each(marker.checkGone); err != nil {
		return err
	}
	// Noise at a disk's ends would pass for data.
	return d.each(disk.Wipe)
}

func (d *Drive) each(do func(disk.Medium) error) error {
	for _, device := range d.Disks {
		if err := do(device); err != nil {
			return err
		}
	}
	return nil
}

func (d *Drive) begin(name inventory.EraseMethod) {
	d.state.Method, d.state.Percent = name, 0
	d.Progress(d.state)
}

// advance leaves 100 for a disk that is verified.
func (d *Drive) advance(done, total int64) {
	percent := min(int(100*float64(done)/float64(total)), 99)
	if percent != d.state.Percent {
		d.state.Percent = percent
		d.Progress(d.state)
	}
}
