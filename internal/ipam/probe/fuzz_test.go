package probe

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func FuzzSightings(f *testing.F) {
	f.Add(slices.Concat(arpHeader, []byte{0, 2, 0x52, 0x54, 0, 0, 0, 1, 198, 18, 0, 7}, make([]byte, 10)))
	f.Add(slices.Concat(arpHeader, make([]byte, 22)))
	f.Add(append(binary.BigEndian.AppendUint16(make([]byte, 4), uint16(os.Getpid())), 0, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, ok := parseARP(data, nil); ok && (!s.MAC.IsUnicast() || s.Address.IsUnspecified() || !bytes.HasPrefix(data[8:], append(s.MAC[:], s.Address.AsSlice()...))) {
			t.Errorf("ARP %x is from %+v", data, s)
		}
		if s, ok := parseEchoReply(data, &net.IPAddr{IP: net.IPv4(198, 18, 0, 7)}); ok && (data[0] != 0 || s != Sighting{Address: netip.MustParseAddr("198.18.0.7")}) {
			t.Errorf("ICMP %x is from %+v", data, s)
		}
	})
}

func FuzzOffer(f *testing.F) {
	f.Add([]byte("\x36\x04\xc0\x00\x02\x01\x03\x04\xc0\x00\x02\xfe\x06\x08\xc0\x00\x02\x35\x00\x00\x00\x00\xff"))
	f.Add([]byte("\x3c\x09PXEClient\x43\x05a.efi\x03\x01\x00\xff"))
	f.Fuzz(func(t *testing.T, options []byte) {
		reply := &dhcpv4.DHCPv4{Options: dhcpv4.Options{}}
		if reply.Options.FromBytes(options) != nil {
			return
		}
		offer := parseOffer(reply)
		for _, a := range append([]netip.Addr{offer.Server, offer.Gateway, offer.BootServer}, offer.DNS...) {
			if a.IsValid() && (!a.Is4() || a.IsUnspecified()) {
				t.Errorf("took the address %s", a)
			}
		}
		if merged := merge([]Offer{offer}, offer); !reflect.DeepEqual(merged, []Offer{offer}) {
			t.Errorf("the same offer twice is %+v", merged)
		}
	})
}
