// Package lldp learns which switch port each NIC is plugged into, from the
// switch's announcements (IEEE 802.1AB). It sends nothing.
package lldp

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bootd/bootd/inventory"
)

// The types of TLV (802.1AB, 8.4.1).
const (
	end = iota
	chassisID
	portID
	timeToLive
	portDescription
	systemName
)

// maxText is the longest ID, name or description that the standard allows.
const maxText = 255

// announcement is one LLDPDU.
type announcement struct {
	inventory.Neighbour
	// sender is the chassis and port IDs as they came.
	sender [2]string
	ttl    time.Duration
}

// parse reads a frame's payload, which must begin with the chassis, the port
// and the TTL (9.2.7.7.1).
func parse(data []byte) (a announcement, ok bool) {
	var values [systemName + 1][]byte
	for position := chassisID; len(data) >= 2; position++ {
		header := int(binary.BigEndian.Uint16(data))
		kind, length := header>>9, header&0x1ff
		if kind == end {
			break
		}
		if len(data) < 2+length || (position <= timeToLive || kind <= timeToLive) && kind != position {
			return a, false
		}
		if kind < len(values) {
			values[kind] = data[2 : 2+min(length, 1+maxText)]
		}
		data = data[2+length:]
	}
	chassis, port, ttl := values[chassisID], values[portID], values[timeToLive]
	if len(chassis) < 2 || len(port) < 2 || len(ttl) < 2 {
		return a, false
	}
	const chassisMAC, portMAC = 4, 3
	return announcement{
		Neighbour: inventory.Neighbour{
			Switch:          cmp.Or(text(values[systemName]), spell(chassis, chassisMAC)),
			Port:            spell(port, portMAC),
			PortDescription: text(values[portDescription]),
		},
		sender: [2]string{string(chassis), string(port)},
		ttl:    time.Duration(binary.BigEndian.Uint16(ttl)) * time.Second,
	}, true
}

// spell gives an ID as text. Its first byte is its subtype; for chassis and
// port alike, the subtype of a network address follows that of a MAC.
func spell(id []byte, macSubtype byte) string {
	const ipv4, ipv6 = 1, 2
	subtype, value := id[0], id[1:]
	if subtype == macSubtype+1 && (value[0] == ipv4 || value[0] == ipv6) {
		if address, ok := netip.AddrFromSlice(value[1:]); ok {
			return address.String()
		}
	}
	name := text(value)
	isMAC := subtype == macSubtype && len(value) == 6
	if isMAC || name == "" || !utf8.Valid(value) || strings.ContainsFunc(name, unicode.IsControl) {
		return net.HardwareAddr(value).String()
	}
	return name
}

func text(value []byte) string {
	return strings.ToValidUTF8(strings.TrimSpace(strings.TrimRight(string(value), "\x00")), "?")
}
