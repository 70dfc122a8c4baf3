package export

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
)

// lab/group runs the config.
func TestKeepalivedGetsEveryAddressAndNoShellText(t *testing.T) {
	address := netip.MustParseAddr("198.18.0.7")
	cfg := &config.Config{Interface: "eth0.20", Address: address, Failover: config.Failover{Address: address, MoreAddresses: []netip.Addr{address.Next()}}}
	site := Site{Config: cfg, Box: Box{Program: "/usr/bin/bootd", Dir: "/var/lib/bootd", User: "bootd"}}
	result, err := Write("keepalived", site, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"script_user bootd\n", "interface eth0.20\n", "virtual_router_id 7\n", "{\n    198.18.0.7/32\n  }\n  virtual_ipaddress_excluded {\n    198.18.0.8/32\n  }\n}\n"} {
		if !strings.Contains(result.Files[0].Text, want) {
			t.Errorf("no %q in\n%s", want, result.Files[0].Text)
		}
	}
	for _, dir := range []string{"/my site", `/a"b`, "/a\n}", "/$HOME", "/a#b"} {
		site.Box.Dir = dir
		if _, err := Write("keepalived", site, Options{}); err == nil {
			t.Errorf("%q was taken", dir)
		}
	}
}
