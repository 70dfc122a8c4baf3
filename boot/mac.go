// Package boot holds bootd's vocabulary and its one decision: what a machine
// that asks should start.
package boot

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"strings"
)

// MAC is an Ethernet address.
type MAC [6]byte

// ParseMAC reads a MAC in colon, dash, Cisco (5254.00aa.bb01) or bare form, in
// either letter case.
func ParseMAC(s string) (MAC, error) {
	raw, err := hex.DecodeString(s)
	if err != nil {
		raw, err = net.ParseMAC(s)
	}
	if err != nil || len(raw) != len(MAC{}) {
		return MAC{}, fmt.Errorf("%q is not a MAC address: write six bytes, such as 52:54:00:aa:bb:01", s)
	}
	return MAC(raw), nil
}

// String gives the MAC in lower case with colons.
func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// Dashes gives the MAC as file names, URLs and BOOTIF spell it.
func (m MAC) Dashes() string { return strings.ReplaceAll(m.String(), ":", "-") }

// IsUnicast reports whether a single NIC could have this address.
func (m MAC) IsUnicast() bool { return m != MAC{} && m[0]&1 == 0 }

// Compare orders MACs by their bytes.
func (m MAC) Compare(other MAC) int { return bytes.Compare(m[:], other[:]) }

// MarshalText implements encoding.TextMarshaler.
func (m MAC) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MAC) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMAC(string(text))
	return err
}
