package dhcp

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

// bootPackets gives what each kind of firmware sends during a boot. A name starts
// with the client, and ends with the message or with the port 4011.
func bootPackets() map[string]packet {
	ipxe := func(p packet) packet { return p.with(77, "iPXE").with(175, "\x13\x01\x01\x18\x01\x01") }
	return map[string]packet{
		"bios-discover":         firmware(discover, 0),
		"bios-request":          firmware(request, 0).selecting(),
		"bios-request-4011":     firmware(request, 0).ciaddr(leased),
		"uefi-discover":         firmware(discover, 7),
		"uefi-request":          firmware(request, 7).selecting(),
		"uefi-request-4011":     firmware(request, 7).ciaddr(leased),
		"ipxe-on-bios-discover": ipxe(firmware(discover, 0)),
		"ipxe-on-bios-request":  ipxe(firmware(request, 0).selecting()),
	}
}

func TestEachPacketOfABoot(t *testing.T) {
	for name, p := range bootPackets() {
		want := Client{Firmware: boot.BIOS, RunsScripts: strings.HasPrefix(name, "ipxe")}
		sourcePort := ":68"
		if strings.HasPrefix(name, "uefi") {
			want, sourcePort = Client{Firmware: boot.UEFIAMD64, ArchCode: 7}, ":4011"
		}
		saw := func(t *testing.T, asked Request) {
			t.Helper()
			if asked.MAC != boot.MAC(p[28:34]) || asked.Client == nil || *asked.Client != want {
				t.Errorf("asked for %s, %+v; want %+v", asked.MAC, asked.Client, want)
			}
		}
		t.Run(name, func(t *testing.T) {
			switch {
			case strings.HasSuffix(name, "discover"):
				inBothModes(t, func(t *testing.T, r rig) {
					if got := r.ask(p, nobody, offer, everyone); got.BootFileName != r.file {
						t.Errorf("file = %q", got.BootFileName)
					}
					saw(t, r.take()[0].Request)
				})
			case strings.HasSuffix(name, "4011"):
				with(t, asBootServer, func(t *testing.T, r rig) {
					from := netip.AddrFrom4([4]byte(p[12:16])).String() + sourcePort
					r.ask(p, from, ack, from).header("0.0.0.0", self, r.file)
					saw(t, r.called(t, "Located", "BootFile"))
				})
			default:
				var address netip.Addr
				with(t, asProxy, func(t *testing.T, r rig) {
					r.silent(p, nobody)
					asked := r.called(t, "Located")
					saw(t, asked)
					address = asked.Address
				})
				with(t, asServer, func(_ *testing.T, r rig) {
					r.lease.Address = netip.PrefixFrom(address, 24)
					r.ask(p, nobody, ack, everyone).header(address.String(), self, r.file)
				})
			}
		})
	}
}
