package dhcp

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

// captures gives packets by names such as uefi-a-request-4011. Those of real
// firmware are under other licences and so outside the repository; where they
// are present, they join the built ones.
func captures(t *testing.T) map[string]packet {
	all := map[string]packet{
		"bios-built-discover":         firmware(discover, 0),
		"uefi-built-request":          firmware(request, 7).selecting(),
		"uefi-built-request-4011":     firmware(request, 7).ciaddr(leased),
		"ipxe-on-bios-built-discover": firmware(discover, 0).with(77, "iPXE").with(175, "\x13\x01\x01\x18\x01\x01"),
	}
	paths, err := filepath.Glob("../../shared/data/dhcp/*.hex")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		data, err := hex.DecodeString(string(bytes.TrimSpace(text)))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".hex")] = data
	}
	return all
}

func TestReplay(t *testing.T) {
	for name, p := range captures(t) {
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
