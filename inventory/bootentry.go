package inventory

import (
	"crypto/sha256"
	"encoding/hex"
)

// BootEntry names one of a UEFI firmware's boot entries.
type BootEntry struct {
	// Number is four hex digits in upper case, such as 000A.
	Number string `json:"number"`
	// SHA256 tells whether that number still stands for the same entry.
	SHA256 string `json:"sha256"`
}

// NewBootEntry describes the entry whose file in efivarfs holds variable.
func NewBootEntry(number string, variable []byte) BootEntry {
	// The variable's flags and the entry's come first. They say whether it is
	// active or hidden, and not what it starts.
	const flags = 8
	sum := sha256.Sum256(variable[min(flags, len(variable)):])
	return BootEntry{Number: number, SHA256: hex.EncodeToString(sum[:])}
}
