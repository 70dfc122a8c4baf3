package fleet

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
)

func TestWarningOfAnAddressInUseNamesOnlyAKnownMAC(t *testing.T) {
	var log strings.Builder
	f := newFleet(t, Options{Now: time.Now, Log: zerolog.New(&log)}, map[string]string{"bootd.yaml": `
dhcp:
  mode: server
  range: 192.0.2.100-192.0.2.199
  subnets: [{cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99}]
`})

	f.InUse(netip.MustParseAddr("192.0.2.100"), boot.MAC{2, 0, 0, 0, 0, 1})
	f.InUse(netip.MustParseAddr("198.51.100.50"), boot.MAC{})
	for _, want := range []string{`"ip":"192.0.2.100","mac":"02:00:00:00:00:01","message"`, `"ip":"198.51.100.50","message"`} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	}
}
