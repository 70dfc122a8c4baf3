package appliance_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/lab/loopback"
)

func TestAMissingTokenFileOrCertificateStopsTheStart(t *testing.T) {
	t.Setenv("BOOTD_ADMIN_TOKEN", "")
	for want, settings := range map[string]string{
		"holds the token":    "admin: {token_file: /no.token}",
		"admin.tls: open /n": "admin: {tls: {cert: /no.pem, key: /no.pem}}",
	} {
		s := loopback.NewSite(t)
		s.Write("bootd.yaml", usual+settings)
		if err := s.Box.Host(appliance.Appliance{Dir: s.Dir}).Serve(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
