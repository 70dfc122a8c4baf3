package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"github.com/bootd/bootd/inventory"
)

// A stamp is one 4096-byte block: the magic, the length and CRC-32 of the JSON
// (little-endian), and the JSON. It lies past a GPT's entries, which end at
// 17 KiB or 24 KiB by sector size, and before CoreOS's first partition at
// 1 MiB. Installed disks carry this format, so it can never change.
const (
	stampMagic  = "BOOTDST1"
	stampOffset = 960 << 10
	stampSize   = 4096
	stampHeader = len(stampMagic) + 8
)

var stampExtent = extent{stampOffset, stampOffset + stampSize}

func (im image) stamp() (*inventory.Stamp, error) {
	block, err := im.read(stampOffset, stampSize)
	if err != nil {
		return nil, err
	}
	return decodeStamp(block), nil
}

func decodeStamp(block []byte) *inventory.Stamp {
	length, body := le.Uint32(block[8:]), block[stampHeader:]
	if string(block[:8]) != stampMagic || length > uint32(len(body)) || crc32.ChecksumIEEE(body[:length]) != le.Uint32(block[12:]) {
		return nil
	}
	var stamp inventory.Stamp
	if json.Unmarshal(body[:length], &stamp) != nil {
		return nil
	}
	// Go reads some times, such as in the zone +24:00, that it will not write.
	if _, err := stamp.Issued.MarshalJSON(); err != nil {
		stamp.Issued = time.Time{}
	}
	return &stamp
}

func encodeStamp(stamp inventory.Stamp) ([]byte, error) {
	body, err := json.Marshal(stamp)
	if err != nil {
		return nil, err
	}
	if len(body) > stampSize-stampHeader {
		return nil, fmt.Errorf("the stamp has %d bytes, and %d fit", len(body), stampSize-stampHeader)
	}
	block := make([]byte, stampSize)
	copy(block, stampMagic)
	le.PutUint32(block[8:], uint32(len(body)))
	le.PutUint32(block[12:], crc32.ChecksumIEEE(body))
	copy(block[stampHeader:], body)
	return block, nil
}

// WriteStamp marks a newly written disk, and syncs it. It writes nothing
// unless the stamp's place is free.
func WriteStamp(path string, stamp inventory.Stamp) error {
	return writeStamp(path, stamp, image.checkGap)
}

// WriteMirrorStamp marks an empty disk that the first boot will make part of a
// mirror. Ignition's new partition table leaves the stamp's place alone, and the
// stamp counts only once that table is there.
func WriteMirrorStamp(path string, stamp inventory.Stamp) error {
	return writeStamp(path, stamp, image.checkEmpty)
}

func writeStamp(path string, stamp inventory.Stamp, checkPlace func(image) error) error {
	block, err := encodeStamp(stamp)
	if err != nil {
		return err
	}
	f, im, err := open(path, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := checkPlace(im); err != nil {
		return fmt.Errorf("%s has no place for the stamp: %w", path, err)
	}
	// The stamp vouches for the install, so it must not reach the disk first.
	if err := f.Sync(); err != nil {
		return err
	}
	if _, err := f.WriteAt(block, stampOffset); err != nil {
		return err
	}
	return f.Sync()
}

func (im image) checkEmpty() error {
	contents, _, err := im.inspect()
	if err != nil {
		return err
	}
	if contents != inventory.Empty || im.size < stampExtent.end {
		return errors.New("it is not an empty disk")
	}
	return nil
}

func (im image) checkGap() error {
	t, err := im.table()
	if err != nil {
		return err
	}
	if len(t.partitions) == 0 || im.size < stampExtent.end {
		return errors.New("it holds no system")
	}
	for _, p := range t.partitions {
		if p.start < stampExtent.end {
			return fmt.Errorf("a partition starts at byte %d", p.start)
		}
	}
	for _, own := range t.extents {
		if own.overlaps(stampExtent) {
			return errors.New("the partition table lies there")
		}
	}
	block, err := im.read(stampOffset, stampSize)
	if err != nil {
		return err
	}
	if !blank(block) && decodeStamp(block) == nil {
		return errors.New("something else, such as a boot loader, lies before the first partition")
	}
	return nil
}
