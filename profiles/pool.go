package profiles

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Pool is how a host's groups number it. Numbers start at 1. A part is zero
// when no group gives it, or the host has its own.
type Pool struct {
	Names     Names
	Addresses Addresses
}

// Names is a hostname with a place for a number.
type Names struct {
	before, after string
	width         int
}

// Addresses is a range of IPv4 addresses.
type Addresses struct {
	// File is the group's file that gives the range.
	File        string
	first, last uint32
}

var namePattern = regexp.MustCompile(`^([^{}]*)\{n(?::0([1-9]))?\}([^{}]*)$`)

func parseNames(s string) (Names, error) {
	m := namePattern.FindStringSubmatch(strings.TrimSuffix(strings.ToLower(s), "."))
	if m == nil {
		return Names{}, fmt.Errorf("%s would name every member the same: write one {n} or {n:02} in it, as in worker-{n}, or move it to a host's file", yamlfile.Show(s))
	}
	names := Names{before: m[1], after: m[3], width: 1}
	if m[2] != "" {
		names.width = int(m[2][0] - '0')
	}
	for _, n := range []int{1, 99999} {
		if _, err := parseHostname(names.At(n)); err != nil {
			return Names{}, err
		}
	}
	return names, nil
}

// IsSet reports whether there is a pattern.
func (p Names) IsSet() bool { return p.width > 0 }

// At gives name number n.
func (p Names) At(n int) string { return fmt.Sprintf("%s%0*d%s", p.before, p.width, n, p.after) }

// Number gives the number of a name, or 0 if the pattern does not make it.
func (p Names) Number(name string) int {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, p.before), p.after))
	if err != nil || n < 1 || !p.IsSet() || p.At(n) != name {
		return 0
	}
	return n
}

func parseAddresses(s string) (Addresses, error) {
	first, last, err := yamlfile.Range(s)
	if err != nil {
		return Addresses{}, fmt.Errorf("%w, or move one address to a host's file", err)
	}
	return Addresses{first: toNumber(first), last: toNumber(last)}, nil
}

func toNumber(a netip.Addr) uint32 { return binary.BigEndian.Uint32(a.AsSlice()) }

// Len gives the number of addresses, which is 0 without a range.
func (r Addresses) Len() int {
	if r.first == 0 {
		return 0
	}
	return int(r.last-r.first) + 1
}

// At gives address number n, for n from 1 to Len.
func (r Addresses) At(n int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, r.first+uint32(n-1))))
}

// Number gives the number of an address, or 0 if it is outside the range.
func (r Addresses) Number(a netip.Addr) int {
	if !a.Is4() || r.Len() == 0 || toNumber(a) < r.first || toNumber(a) > r.last {
		return 0
	}
	return int(toNumber(a)-r.first) + 1
}

func (r Addresses) String() string { return r.At(1).String() + "-" + r.At(r.Len()).String() }
