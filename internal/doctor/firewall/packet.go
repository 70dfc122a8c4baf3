package firewall

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Packet stands for all the IPv4 packets that fit it.
type Packet struct {
	// Name says what it is for.
	Name string
	// Out is true for one that this box sends.
	Out       bool
	Interface string
	// Protocol is "tcp" or "udp".
	Protocol string
	From, To netip.Prefix
	// A port of 0 stands for any unprivileged port.
	FromPort, ToPort uint16
	// Reply is true if connection tracking has seen the other direction.
	Reply bool
}

// truth is ordered, so that min is "and" and max is "or".
type truth int

const (
	no truth = iota
	maybe
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// field is a property of a packet, under iptables' or nft's name for it.
type field int

const (
	unknown field = iota
	// absent is in a header that no Packet has.
	absent
	family
	protocol
	inInterface
	outInterface
	source
	destination
	sourcePort
	destinationPort
	state
	// cast is unicast or broadcast, and addressType is local or broadcast.
	cast
	addressType
)

// condition holds if the field has one of the values. A value is a word, a
// number, an address, a network, or a range written with a dash.
type condition struct {
	field  field
	values []string
	negate bool
}

// unreadable is a value, such as a set that is not known, that may match anything.
const unreadable = "\x00"

func (c condition) test(p Packet) truth {
	switch c.field {
	case absent:
		return no
	case unknown:
		return maybe
	}
	result := no
	for _, value := range c.values {
		result = max(result, p.has(c.field, value))
	}
	if c.negate {
		return yes - result
	}
	return result
}

func (p Packet) has(f field, value string) truth {
	if value == unreadable {
		return maybe
	}
	word := func(names ...string) truth { return truthOf(slices.Contains(names, strings.ToLower(value))) }
	broadcast := p.To.Addr() == netip.AddrFrom4([4]byte{255, 255, 255, 255})
	switch f {
	case family:
		return word("ip", "ipv4")
	case protocol:
		return word(p.Protocol, map[string]string{"tcp": "6", "udp": "17"}[p.Protocol], "all")
	case inInterface, outInterface:
		stem, wild := strings.CutSuffix(value, "*")
		return truthOf(p.Out == (f == outInterface) && (p.Interface == value || wild && strings.HasPrefix(p.Interface, stem)))
	case source:
		return networkSpan(p.From).in(value)
	case destination:
		return networkSpan(p.To).in(value)
	case sourcePort:
		return portSpan(p.FromPort).in(value)
	case destinationPort:
		return portSpan(p.ToPort).in(value)
	case state:
		if p.Reply {
			return word("established")
		}
		return word("new")
	case cast, addressType:
		if broadcast {
			return word("broadcast")
		}
		if f == cast {
			return word("unicast", "host")
		}
		if p.Out {
			return word("unicast")
		}
		return word("local")
	}
	return maybe
}

// span is the numbers from first to last, both included.
type span struct{ first, last uint32 }

func portSpan(port uint16) span {
	if port == 0 {
		return span{1024, 65535}
	}
	return span{uint32(port), uint32(port)}
}

func networkSpan(network netip.Prefix) span {
	first := binary.BigEndian.Uint32(network.Masked().Addr().AsSlice())
	return span{first, first | ^uint32(0)>>network.Bits()}
}

func parseSpan(value string) (span, bool) {
	if from, to, isRange := strings.Cut(value, "-"); isRange {
		first, okFirst := parseSpan(from)
		last, okLast := parseSpan(to)
		return span{first.first, last.last}, okFirst && okLast
	}
	if number, err := strconv.ParseUint(value, 10, 32); err == nil {
		return span{uint32(number), uint32(number)}, true
	}
	if !strings.Contains(value, "/") {
		value += "/32"
	}
	if network, err := netip.ParsePrefix(value); err == nil && network.Addr().Is4() {
		return networkSpan(network), true
	}
	return span{}, false
}

func (s span) in(value string) truth {
	switch other, ok := parseSpan(value); {
	case !ok:
		return maybe
	case other.first <= s.first && s.last <= other.last:
		return yes
	case other.last < s.first || s.last < other.first:
		return no
	}
	return maybe
}
