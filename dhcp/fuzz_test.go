package dhcp

import (
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func FuzzServer(f *testing.F) {
	for _, p := range badPackets() {
		f.Add(p.end())
	}
	for kind := range byte(inform + 1) {
		f.Add(firmware(kind, 0).selecting().with(57, "\xff\x00").end())
		f.Add(firmware(kind, 7).ciaddr(leased).with(77, "\x04iPXE").with(175, "\x13\x01\x01\x24\x01\x01").end())
		f.Add(newPacket(kind).giaddr(relay).with(60, "HTTPClient:Arch:00016").with(82, "\x05\x04"+ip(relay)+"\x13\x00").end())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range []mode{asServer, asProxy, asBootServer} {
			with(t, m, func(t *testing.T, r rig) {
				sent := r.deliver(data, leased+":68")
				if len(sent) > 1 || r.log.count("bug in answering") > 0 {
					t.Fatalf("%s: %d replies; log: %s", m, len(sent), &r.log.text)
				}
				for _, d := range sent {
					got, err := dhcpv4.FromBytes(d.data)
					if err != nil || len(d.data) < 300 || len(d.data) > 1472 {
						t.Fatalf("%s sent %x: %v", m, d.data, err)
					}
					if m != asServer && (!got.YourIPAddr.IsUnspecified() || got.MessageType() == nak || got.BootFileName == "") {
						t.Errorf("%s sent %s", m, got.Summary())
					}
				}
			})
		}
	})
}
