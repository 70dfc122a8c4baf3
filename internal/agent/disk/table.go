package disk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"unicode/utf16"
)

var le = binary.LittleEndian

type partition struct {
	extent
	name string
}

// table is all that a disk's partition tables say.
type table struct {
	partitions []partition
	// extents are the places of the tables themselves.
	extents []extent
}

// table reads the MBR and both GPTs. The backup counts, as firmware restores
// the primary from it; so do both sector sizes, as enclosures change them.
func (im image) table() (table, error) {
	var t table
	for _, sector := range []int64{512, 4096} {
		for _, lba := range []int64{1, im.size/sector - 1} {
			if err := im.readGPT(&t, sector, lba); err != nil {
				return table{}, err
			}
		}
	}
	err := im.readMBR(&t)
	return t, err
}

func (t *table) add(p partition) {
	if !slices.Contains(t.partitions, p) {
		t.partitions = append(t.partitions, p)
	}
}

func (im image) readMBR(t *table) error {
	const protective = 0xee
	mbr, err := im.read(0, 512)
	if err != nil || le.Uint16(mbr[510:]) != 0xaa55 {
		return err
	}
	t.extents = append(t.extents, extent{0, 512})
	for entry := range slices.Chunk(mbr[446:510], 16) {
		start, length := int64(le.Uint32(entry[8:])), int64(le.Uint32(entry[12:]))
		if entry[4] != protective && length != 0 {
			t.add(partition{extent: extent{start * im.sector, (start + length) * im.sector}})
		}
	}
	return nil
}

// readGPT adds the GPT whose header is at lba, if it is sound (UEFI 2.10, 5.3).
func (im image) readGPT(t *table, sector, lba int64) error {
	header, err := im.read(lba*sector, 512)
	if err != nil || string(header[:8]) != "EFI PART" {
		return err
	}
	headerSize, headerSum := le.Uint32(header[12:]), le.Uint32(header[16:])
	clear(header[16:20])
	if headerSize < 92 || headerSize > 512 || crc32.ChecksumIEEE(header[:headerSize]) != headerSum {
		return nil
	}
	offset := func(lba uint64) int64 { return int64(min(lba, uint64(im.size/sector))) * sector }
	start, count, entrySize := offset(le.Uint64(header[72:])), uint64(le.Uint32(header[80:])), uint64(le.Uint32(header[84:]))
	if entrySize < 128 || count*entrySize > edge/8 {
		return nil
	}
	entries, err := im.read(start, int64(count*entrySize))
	if err != nil || crc32.ChecksumIEEE(entries) != le.Uint32(header[88:]) {
		return err
	}

	t.extents = append(t.extents, extent{lba * sector, lba*sector + int64(headerSize)}, extent{start, start + int64(len(entries))})
	for entry := range slices.Chunk(entries, int(entrySize)) {
		if !bytes.Equal(entry[:16], zeros[:16]) {
			t.add(partition{extent{offset(le.Uint64(entry[32:])), offset(le.Uint64(entry[40:])) + sector}, gptName(entry[56:128])})
		}
	}
	return nil
}

func gptName(field []byte) string {
	var units []uint16
	for ; len(field) > 0 && le.Uint16(field) != 0; field = field[2:] {
		units = append(units, le.Uint16(field))
	}
	return string(utf16.Decode(units))
}
