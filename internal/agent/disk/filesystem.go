package disk

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/bootd/bootd/inventory"
)

var be = binary.BigEndian

// probeSize reaches to the end of the btrfs superblock, the furthest in.
const probeSize = 68 << 10

// maxLabel bounds the labels that their format does not.
const maxLabel = 256

// filesystem names what an extent holds, as blkid does.
func (im image) filesystem(e extent) (inventory.Filesystem, error) {
	size := max(0, min(e.end, im.size)-e.start)
	volume := image{r: io.NewSectionReader(im.r, e.start, size), size: size}
	head, err := volume.read(0, probeSize)
	if err != nil {
		return inventory.Filesystem{}, err
	}
	// RAID comes first: a mirror's member shows the filesystem in it too.
	found, err := volume.raidMember(head)
	found = cmp.Or(found, luksHeader(head), lvmLabel(head), bluestoreLabel(head), zfsLabel(head),
		xfsSuperblock(head), extSuperblock(head), btrfsSuperblock(head), swapHeader(head), isoDescriptor(head))
	switch {
	case err != nil || found.Type != "":
	case string(head[3:11]) == "NTFS    ":
		found.Type = "ntfs"
		found.UUID = ntfsSerial(head)
		found.Label, err = volume.ntfsLabel(head)
	case isFAT(head):
		found.Type = "vfat"
		found.UUID = fatSerial(head)
		found.Label, err = volume.fatLabel(head)
	}
	found.Label = strings.ToValidUTF8(strings.TrimRight(found.Label, " "), "?")
	return found, err
}

// magic gives the filesystem if data has its mark at an offset.
func magic(data []byte, at int, mark, kind string, label []byte, uuid string) inventory.Filesystem {
	if string(data[at:at+len(mark)]) != mark {
		return inventory.Filesystem{}
	}
	return inventory.Filesystem{Type: kind, Label: cString(label), UUID: uuid}
}

func xfsSuperblock(head []byte) inventory.Filesystem {
	return magic(head, 0, "XFSB", "xfs", head[108:120], uuidString(head[32:]))
}

func btrfsSuperblock(head []byte) inventory.Filesystem {
	block := head[64<<10:]
	return magic(block, 64, "_BHRfS_M", "btrfs", block[299:][:maxLabel], uuidString(block[32:]))
}

func isoDescriptor(head []byte) inventory.Filesystem {
	block := head[32<<10:]
	return magic(block, 0, "\x01CD001", "iso9660", block[40:72], "")
}

func bluestoreLabel(head []byte) inventory.Filesystem {
	return magic(head, 0, "bluestore block device", "ceph_bluestore", nil, "")
}

func luksHeader(head []byte) inventory.Filesystem {
	uuid := printable(head[168:208])
	return cmp.Or(
		magic(head, 0, "LUKS\xba\xbe\x00\x01", "crypto_LUKS", nil, uuid),
		magic(head, 0, "LUKS\xba\xbe\x00\x02", "crypto_LUKS", head[24:72], uuid))
}

// extSuperblock gives the oldest of the three that knows all its features.
func extSuperblock(head []byte) inventory.Filesystem {
	const journal, onlyJournal, ext3Incompatible, ext3ReadOnly = 0x4, 0x8, 0x16, 0x7
	block, kind := head[1024:], "ext2"
	switch compatible, incompatible, readOnly := le.Uint32(block[92:]), le.Uint32(block[96:]), le.Uint32(block[100:]); {
	case incompatible&onlyJournal != 0:
		kind = "jbd"
	case incompatible&^ext3Incompatible != 0 || readOnly&^ext3ReadOnly != 0:
		kind = "ext4"
	case compatible&journal != 0:
		kind = "ext3"
	}
	return magic(block, 56, "\x53\xef", kind, block[120:136], uuidString(block[104:]))
}

// swapHeader tries each page size, since the mark ends the first page.
func swapHeader(head []byte) (found inventory.Filesystem) {
	for page := 4 << 10; page <= 64<<10; page *= 2 {
		found = cmp.Or(found, magic(head, page-10, "SWAPSPACE2", "swap", head[1052:1068], uuidString(head[1036:])))
	}
	return found
}

func lvmLabel(head []byte) (found inventory.Filesystem) {
	for sector := range slices.Chunk(head[:4*512], 512) {
		if string(sector[:8]) == "LABELONE" {
			return magic(sector, 24, "LVM2 001", "LVM2_member", nil, lvmID(sector[32:64]))
		}
	}
	return found
}

const mdMagic, mdMember = "\xfc\x4e\x2b\xa9", "linux_raid_member"

// mdSuperblock reads metadata 1.x, which has the array's name.
func mdSuperblock(block []byte) inventory.Filesystem {
	return magic(block, 0, mdMagic, mdMember, block[32:64], uuidString(block[16:]))
}

// raidMember looks where metadata 1.1, 1.2, 1.0 and 0.90 lie.
func (im image) raidMember(head []byte) (inventory.Filesystem, error) {
	if found := cmp.Or(mdSuperblock(head), mdSuperblock(head[4096:])); found.Type != "" {
		return found, nil
	}
	block, err := im.read(im.size&^(4<<10-1)-8<<10, 512)
	if err != nil {
		return inventory.Filesystem{}, err
	}
	old, err := im.read(im.size&^(64<<10-1)-64<<10, 512)
	if err != nil {
		return inventory.Filesystem{}, err
	}
	return cmp.Or(mdSuperblock(block), magic(old, 0, mdMagic, mdMember, nil, oldRAIDUUID(old))), nil
}

// zfsLabel reads the first vdev label's list of pairs, which is in XDR. Each
// has two sizes, its name, a type, a count and its value.
func zfsLabel(head []byte) (found inventory.Filesystem) {
	const xdr, listHeader = 1, 12
	list := head[16<<10:]
	if list[0] != xdr {
		return found
	}
	pairs := map[string][]byte{}
	for list = list[listHeader:]; len(list) >= 12; {
		size := int64(be.Uint32(list))
		if size < 12 || size > int64(len(list)) {
			break
		}
		name, rest := xdrString(list[8:size])
		pairs[name], list = rest[min(8, len(rest)):], list[size:]
	}
	if pairs["version"] == nil || pairs["guid"] == nil {
		return found
	}
	pool, _ := xdrString(pairs["name"])
	found = inventory.Filesystem{Type: "zfs_member", Label: pool}
	if len(pairs["pool_guid"]) >= 8 {
		found.UUID = strconv.FormatUint(be.Uint64(pairs["pool_guid"]), 10)
	}
	return found
}

func xdrString(data []byte) (text string, rest []byte) {
	if len(data) < 4 || be.Uint32(data) > maxLabel {
		return "", nil
	}
	length, data := int(be.Uint32(data)), data[4:]
	return string(data[:min(length, len(data))]), data[min((length+3)&^3, len(data)):]
}

func isFAT(head []byte) bool {
	return le.Uint16(head[510:]) == bootSignature && (string(head[54:57]) == "FAT" || string(head[82:87]) == "FAT32")
}

// fatLabel reads the start of the root directory. Windows leaves the label in
// the boot sector as it was when the volume is renamed.
func (im image) fatLabel(boot []byte) (string, error) {
	const deleted, volumeID, longName, kinds = 0xe5, 0x08, 0x0f, 0x3f
	sector, perCluster := int64(le.Uint16(boot[11:])), int64(boot[13])
	reserved, tables, tableSize := int64(le.Uint16(boot[14:])), int64(boot[16]), int64(le.Uint16(boot[22:]))
	root, size := reserved+tables*tableSize, 32*int64(le.Uint16(boot[17:]))
	if tableSize == 0 { // FAT32
		root = reserved + tables*int64(le.Uint32(boot[36:])) + (int64(le.Uint32(boot[44:]))-2)*perCluster
		size = perCluster * sector
	}
	directory, err := im.read(root*sector, min(size, probeSize)&^31)
	for file := range slices.Chunk(directory, 32) {
		if file[0] == 0 {
			break
		}
		if file[0] != deleted && file[11]&kinds != longName && file[11]&volumeID != 0 {
			return cString(file[:11]), nil
		}
	}
	return "", err
}

// ntfsLabel reads the name attribute of $Volume, the MFT's fourth record.
func (im image) ntfsLabel(boot []byte) (string, error) {
	const volumeRecord, volumeName, header = 3, 0x60, 24
	// These two sizes are counts, or when negative, powers of two.
	size := func(field byte, unit int64) int64 {
		if field > 0x80 {
			return 1 << min(-field, 30)
		}
		return int64(field) * unit
	}
	sector := int64(le.Uint16(boot[11:]))
	cluster := sector * size(boot[13], 1)
	record, err := im.read(int64(le.Uint64(boot[48:]))*cluster+volumeRecord*size(boot[64], cluster), 1024)
	if err != nil || string(record[:4]) != "FILE" {
		return "", err
	}
	// The first sector's last two bytes are kept in the update sequence.
	if kept := int(le.Uint16(record[4:])) + 2; kept < 510 {
		copy(record[510:512], record[kept:])
	}
	for rest := record[min(int(le.Uint16(record[20:])), len(record)):]; len(rest) >= header; {
		length := int64(le.Uint32(rest[4:]))
		if length < header || length > int64(len(rest)) {
			break
		}
		if le.Uint32(rest) == volumeName {
			name := rest[min(int64(le.Uint16(rest[20:])), length):length]
			return utf16String(name[:min(int64(le.Uint32(rest[16:])), int64(len(name)), maxLabel)]), nil
		}
		rest = rest[length:]
	}
	return "", nil
}
