package appliance_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/site/config"
)

func TestAMissingTokenFileOrCertificateStopsTheStart(t *testing.T) {
	t.Setenv("BOOTD_ADMIN_TOKEN", "")
	for want, cfg := range map[string]*config.Config{
		"holds the token":    {Admin: netip.MustParseAddrPort("127.255.0.81:0"), AdminTokenFile: "/no.token"},
		"admin.tls: open /n": {Admin: netip.MustParseAddrPort("127.255.0.81:0"), AdminTLS: config.TLS{Cert: "/no.pem", Key: "/no.pem"}},
	} {
		if err := (appliance.Appliance{Dir: t.TempDir(), Config: cfg}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
