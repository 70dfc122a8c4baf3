package disk

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"unicode/utf16"
)

var le = binary.LittleEndian

type partition struct {
	extent
	name string
}

// entry is a partition as one table has it.
type entry struct {
	partition
	number int
	// kind is its type in an MBR.
	kind byte
	// guid and typeGUID are zero in an MBR.
	guid, typeGUID GUID
}

func (e entry) extended() bool { return e.kind == 0x05 || e.kind == 0x0f || e.kind == 0x85 }

// table is all that a disk's partition tables say.
type table struct {
	partitions []partition
	// extents are the places of the tables themselves.
	extents []extent
	// gpt is nil without a sound GPT, and else holds the first that was found.
	gpt, mbr []entry
	// gptID and mbrID are the disk's IDs in those two tables.
	gptID GUID
	mbrID uint32
	// protected is whether the MBR says that there is a GPT.
	protected bool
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

// usesGPT reports whether the GPT is the table in force. A GPT that an MBR has
// replaced may have left its backup behind.
func (t table) usesGPT() bool { return t.gpt != nil && (t.protected || len(t.mbr) == 0) }

// id gives the ID of the table in force, as blkid spells it, or "".
func (t table) id() string {
	switch {
	case t.usesGPT():
		return t.gptID.String()
	case t.mbrID != 0:
		return fmt.Sprintf("%08x", t.mbrID)
	}
	return ""
}

func (t *table) add(p partition) {
	if !slices.Contains(t.partitions, p) {
		t.partitions = append(t.partitions, p)
	}
}

const bootSignature = 0xaa55

func (im image) readMBR(t *table) error {
	const protective, active = 0xee, 0x80
	mbr, err := im.read(0, 512)
	if err != nil || le.Uint16(mbr[510:]) != bootSignature {
		return err
	}
	t.extents = append(t.extents, extent{0, 512})
	t.mbrID = le.Uint32(mbr[440:])
	for _, e := range im.mbrEntries(mbr) {
		if e.kind == protective {
			t.protected = true
			continue
		}
		t.add(e.partition)
		t.mbr = append(t.mbr, e)
	}
	// The boot sector of FAT or NTFS has the same signature, and text where
	// the entries would be. Linux tells them apart by the entries' flags.
	if (mbr[446]|mbr[462]|mbr[478]|mbr[494])&^active != 0 {
		t.mbr, t.mbrID = nil, 0
	}
	return nil
}

func (im image) mbrEntries(record []byte) []entry {
	var found []entry
	for i := range 4 {
		field := record[446+16*i:]
		if start, length := int64(le.Uint32(field[8:])), int64(le.Uint32(field[12:])); length != 0 {
			found = append(found, entry{partition: partition{extent: extent{start * im.sector, (start + length) * im.sector}}, number: i + 1, kind: field[4]})
		}
	}
	return found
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
	found := []entry{}
	for i := range int(count) {
		if field := entries[i*int(entrySize):]; !bytes.Equal(field[:16], zeros[:16]) {
			p := partition{extent{offset(le.Uint64(field[32:])), offset(le.Uint64(field[40:])) + sector}, utf16String(field[56:128])}
			t.add(p)
			found = append(found, entry{partition: p, number: i + 1, typeGUID: GUID(field), guid: GUID(field[16:])})
		}
	}
	if t.gpt == nil {
		t.gpt, t.gptID = found, GUID(header[56:])
	}
	return nil
}

func utf16String(field []byte) string {
	var units []uint16
	for ; len(field) > 1 && le.Uint16(field) != 0; field = field[2:] {
		units = append(units, le.Uint16(field))
	}
	return string(utf16.Decode(units))
}
