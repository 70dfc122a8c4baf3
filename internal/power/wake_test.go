package power_test

import (
	"encoding/hex"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/power"
)

func TestWakeBroadcastsAMagicPacketForEachMAC(t *testing.T) {
	// A socket with this address gets broadcasts only.
	nic, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4bcast})
	if err != nil {
		t.Fatal(err)
	}
	defer nic.Close()
	_ = nic.SetReadDeadline(time.Now().Add(time.Minute))
	from := netip.MustParseAddr("127.0.0.1")
	if err := power.Wake(from, nic.LocalAddr().(*net.UDPAddr).AddrPort().Port(), []boot.MAC{{2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 2}}); err != nil {
		t.Fatal(err)
	}
	for _, mac := range []string{"020000000001", "020000000002"} {
		packet := make([]byte, 200)
		n, sender, err := nic.ReadFromUDPAddrPort(packet)
		if got := hex.EncodeToString(packet[:n]); err != nil || sender.Addr() != from || got != "ffffffffffff"+strings.Repeat(mac, 16) {
			t.Errorf("got %s from %s: %v", got, sender, err)
		}
	}
}
