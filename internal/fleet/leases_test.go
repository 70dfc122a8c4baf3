package fleet

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

func TestWarningOfAnAddressInUseNamesOnlyAKnownMAC(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(os.WriteFile(filepath.Join(dir, "bootd.yaml"), []byte(`
dhcp:
  mode: server
  range: 192.0.2.100-192.0.2.199
  subnets: [{cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99}]
`), 0o644))
	cfg, err := config.Load(dir)
	must(err)
	must(cfg.Resolve([]netip.Prefix{netip.MustParsePrefix("192.0.2.1/24")}))
	records := store.New(filepath.Join(dir, "state"))
	defer records.Close()
	var log strings.Builder
	f, err := New(Options{Config: cfg, Store: records, Site: site.Load(dir, cfg), Dir: dir, Now: time.Now, Log: zerolog.New(&log)})
	must(err)

	f.InUse(netip.MustParseAddr("192.0.2.100"), boot.MAC{2, 0, 0, 0, 0, 1})
	f.InUse(netip.MustParseAddr("198.51.100.50"), boot.MAC{})
	for _, want := range []string{`"ip":"192.0.2.100","mac":"02:00:00:00:00:01","message"`, `"ip":"198.51.100.50","message"`} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	}
}
