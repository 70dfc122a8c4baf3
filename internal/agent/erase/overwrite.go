package erase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

const (
	chunkSize = 1 << 20
	// syncEvery keeps the progress honest, and the page cache small.
	syncEvery = 256 << 20
)

// overwrite writes zeros to every byte, and then reads every byte back.
func (d *Drive) overwrite(ctx context.Context) error {
	var done, total int64
	for _, device := range d.Disks {
		size, _ := device.Geometry()
		total += 2 * size
	}
	zeros, read := make([]byte, chunkSize), make([]byte, chunkSize)
	write := func(device Device, offset, n int64) error {
		_, err := device.WriteAt(zeros[:n], offset)
		return err
	}
	verify := func(device Device, offset, n int64) error {
		_, err := device.ReadAt(read[:n], offset)
		if err == nil && !bytes.Equal(read[:n], zeros[:n]) {
			return errors.New("it still has data where zeros were written")
		}
		return err
	}
	for _, device := range d.Disks {
		size, _ := device.Geometry()
		for _, pass := range []func(Device, int64, int64) error{write, verify} {
			for offset := int64(0); offset < size; offset += chunkSize {
				if err := ctx.Err(); err != nil {
					return err
				}
				n := min(chunkSize, size-offset)
				err := pass(device, offset, n)
				if end := offset + n; err == nil && (end == size || end%syncEvery == 0) {
					err = device.Sync()
				}
				if err != nil {
					return fmt.Errorf("near byte %d: %w", offset, err)
				}
				done += n
				d.advance(done, total)
			}
		}
	}
	return nil
}
