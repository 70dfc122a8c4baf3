package okd

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func leased(routed bool, uplink string) *boot {
	b := &boot{Machine: &Machine{}, lease: lease{address: netip.MustParseAddr("198.18.0.10"), network: netip.MustParsePrefix("198.18.0.0/24"), routed: routed}}
	if uplink != "" {
		b.AddUplink(netip.MustParseAddr(uplink))
	}
	return b
}

func TestWhatStopsABootstrapHost(t *testing.T) {
	for _, c := range []struct {
		network, uplink string
		age             time.Duration
		want            string
	}{
		{"198.18.0.0/24", "203.0.113.9", 15 * time.Hour, "<nil>"},
		{"10.0.0.0/16", "", 0, "<nil>"},
		{"10.0.0.0/16", "203.0.113.9", 0, "etcd listens on 203.0.113.9"},
		{"192.0.2.128/25", "", 0, "reserved and unsupported"},
		{"198.18.0.0/24", "", 16 * time.Hour, "renewed in the middle"},
	} {
		if got := fmt.Sprint(leased(true, c.uplink).checkBootstrap(netip.MustParsePrefix(c.network), c.age)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestANodeFollowsItsHintAndThenItsDefaultRoute(t *testing.T) {
	for _, c := range []struct {
		routed             bool
		uplink, hint, want string
	}{
		{true, "", "", "198.18.0.10"},
		{false, "", "", "no default route"},
		{true, "203.0.113.9", "NODEIP_HINT=10.0.0.0\n", "203.0.113.9"},
		{true, "203.0.113.9", "NODEIP_HINT=10.0.0.0 198.18.0.0\n", "198.18.0.10"},
	} {
		b := leased(c.routed, c.uplink)
		b.system = &system{files: map[string][]byte{nodeIPHintFile: []byte(c.hint)}}
		if got := fmt.Sprint(b.nodeIP()); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
