package erase

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/bootd/bootd/internal/agent/disk"
)

const (
	markerCount = 128
	markerSize  = 4096
)

// marker is a block of random bytes.
type marker []byte

func newMarker() marker {
	m := make(marker, markerSize)
	_, _ = rand.Read(m) // It never fails.
	return m
}

// places are spread evenly from a disk's first block to its last. With a marker
// at each end, a disk whose erase is cut short does not look empty.
func places(d disk.Medium) (offsets []int64) {
	size, _ := d.Geometry()
	last := size - markerSize
	for i := range int64(markerCount - 1) {
		offsets = append(offsets, last/(markerCount-1)*i/markerSize*markerSize)
	}
	return append(offsets, last)
}

// plant allows for some bad blocks, as a failing drive may still be able to erase itself.
func (m marker) plant(d disk.Medium) error {
	var failure error
	for _, offset := range places(d) {
		if _, err := d.WriteAt(m, offset); err != nil {
			failure = err
		}
	}
	failure = errors.Join(failure, d.Sync())
	found, _ := m.count(d)
	if found > markerCount/2 {
		return nil
	}
	if failure != nil {
		return fmt.Errorf("it cannot be written: %w", failure)
	}
	return errors.New("it does not keep what is written to it")
}

func (m marker) checkGone(d disk.Medium) error {
	if err := d.Sync(); err != nil {
		return err
	}
	found, err := m.count(d)
	if err != nil {
		return fmt.Errorf("it cannot be read back: %w", err)
	}
	if found > 0 {
		return fmt.Errorf("the drive reported success, but %d of %d test blocks are still there", found, markerCount)
	}
	return nil
}

// count goes on after a place that cannot be read.
func (m marker) count(d disk.Medium) (found int, failure error) {
	block := make([]byte, markerSize)
	for _, offset := range places(d) {
		if _, err := d.ReadAt(block, offset); err != nil {
			failure = err
		} else if bytes.Equal(block, m) {
			found++
		}
	}
	return found, failure
}
