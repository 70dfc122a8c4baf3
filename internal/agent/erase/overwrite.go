package erase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

const (
	chunkSize = 1 << 20
	// blockSize is a page of the kernel's cache, and so the least that it writes.
	blockSize = 4096
	// syncEvery keeps the progress honest, and the page cache small.
	syncEvery = 256 << 20
	// maxBadBlocks ends the retries of single blocks, as a dying disk takes seconds over each.
	maxBadBlocks = 1024
)

// overwriter is one overwrite of a drive.
type overwriter struct {
	zeros, buffer []byte
	// advance is told of each chunk that has been written, and of each that has been read.
	advance func(bytes int64)
	// badBlocks counts those that are not known to hold zeros, and firstFault describes the first.
	badBlocks  int64
	firstFault error
}

// overwrite writes zeros to every byte, and then reads every byte back. It goes on
// past bad sectors, so that a disk which fails keeps as little as it can.
func (d *Drive) overwrite(ctx context.Context) error {
	var done, total int64
	for _, device := range d.Disks {
		size, _ := device.Geometry()
		total += 2 * size
	}
	o := overwriter{zeros: make([]byte, chunkSize), buffer: make([]byte, chunkSize), advance: func(n int64) {
		done += n
		d.advance(done, total)
	}}
	var unsynced error
	for _, device := range d.Disks {
		o.eachChunk(ctx, device, o.write)
		// The kernel reports a failed write only once, so this fails only for a drive that cannot flush its cache.
		unsynced = errors.Join(unsynced, device.Sync())
		o.eachChunk(ctx, device, o.verify)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case o.badBlocks > 0:
		return fmt.Errorf("%d of its blocks of 4 KiB may still hold data, and the rest are zeros; %w", o.badBlocks, o.firstFault)
	}
	return unsynced
}

// eachChunk stops early only when ctx ends.
func (o *overwriter) eachChunk(ctx context.Context, device Device, do func(device Device, offset, n int64)) {
	size, _ := device.Geometry()
	for offset := int64(0); offset < size && ctx.Err() == nil; offset += chunkSize {
		n := min(chunkSize, size-offset)
		do(device, offset, n)
		if end := offset + n; end == size || end%syncEvery == 0 {
			_ = device.Sync() // Its error does not say where a write has failed. Reading back does.
		}
		o.advance(n)
	}
}

// write leaves it to the read that follows to find a failure.
func (o *overwriter) write(device Device, offset, n int64) {
	_, _ = device.WriteAt(o.zeros[:n], offset)
}

// verify writes a chunk that is not all zeros again, block by block, as one bad sector
// fails the whole of a larger write.
func (o *overwriter) verify(device Device, offset, n int64) {
	if o.readZeros(device, offset, n) == nil {
		return
	}
	for end := offset + n; offset < end; offset += blockSize {
		if o.badBlocks >= maxBadBlocks {
			o.badBlocks++
			continue
		}
		err := o.rewrite(device, offset, min(blockSize, end-offset))
		if err == nil {
			continue
		}
		o.badBlocks++
		if o.firstFault == nil {
			o.firstFault = fmt.Errorf("the first is at byte %d: %w", offset, err)
		}
	}
}

func (o *overwriter) rewrite(device Device, offset, n int64) error {
	if _, err := device.WriteAt(o.zeros[:n], offset); err != nil {
		return err
	}
	if err := device.Sync(); err != nil {
		return err
	}
	return o.readZeros(device, offset, n)
}

func (o *overwriter) readZeros(device Device, offset, n int64) error {
	if _, err := device.ReadAt(o.buffer[:n], offset); err != nil {
		return err
	}
	if !bytes.Equal(o.buffer[:n], o.zeros[:n]) {
		return errors.New("it still has data where zeros were written")
	}
	return nil
}
