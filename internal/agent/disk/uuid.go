package disk

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// This file spells the IDs of tables and filesystems as blkid does. An ID of
// zeros tells nothing, and is spelled "".

// GUID is an ID in a GPT, in the byte order that it has there and in UEFI.
type GUID [16]byte

func (g GUID) String() string {
	// The first three fields are little-endian.
	slices.Reverse(g[0:4])
	slices.Reverse(g[4:6])
	slices.Reverse(g[6:8])
	return uuidString(g[:])
}

// uuidString spells the 16 bytes at the start of field.
func uuidString(field []byte) string {
	if bytes.Equal(field[:16], zeros[:16]) {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", field[0:4], field[4:6], field[6:8], field[8:10], field[10:16])
}

// oldRAIDUUID reads metadata 0.90, which has four words in two places.
func oldRAIDUUID(block []byte) string {
	var uuid []byte
	for _, at := range []int{20, 52, 56, 60} {
		uuid = be.AppendUint32(uuid, le.Uint32(block[at:]))
	}
	return uuidString(uuid)
}

// printable gives an ID that is stored as text, unless it is damaged.
func printable(field []byte) string {
	text := cString(field)
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ""
	}
	return text
}

func lvmID(field []byte) string {
	id := printable(field)
	if len(id) != 32 {
		return ""
	}
	return strings.Join([]string{id[:6], id[6:10], id[10:14], id[14:18], id[18:22], id[22:26], id[26:]}, "-")
}

func fatSerial(boot []byte) string {
	serial := le.Uint32(boot[39:])
	if string(boot[82:87]) == "FAT32" {
		serial = le.Uint32(boot[67:])
	}
	if serial == 0 {
		return ""
	}
	return fmt.Sprintf("%04X-%04X", serial>>16, serial&0xffff)
}

func ntfsSerial(boot []byte) string {
	serial := le.Uint64(boot[72:])
	if serial == 0 {
		return ""
	}
	return fmt.Sprintf("%016X", serial)
}
