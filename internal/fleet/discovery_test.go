package fleet

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
)

func TestOnlyAnAgentThatStillRunsIsUnreachable(t *testing.T) {
	for name, c := range map[string]struct {
		restart, noted bool
		takes          time.Duration
	}{
		"still announcing": {noted: true},
		"told to restart":  {restart: true},
		"gone silent":      {takes: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			dir, now, mac := t.TempDir(), time.Now(), boot.MAC{2, 0, 0, 0, 0, 1}
			must(os.WriteFile(filepath.Join(dir, "bootd.yaml"), []byte("interface: eth0\n"), 0o644))
			cfg, err := config.Load(dir)
			must(err)
			must(cfg.Resolve([]netip.Prefix{netip.MustParsePrefix("192.0.2.1/24")}))
			records := store.New(filepath.Join(dir, "state"))
			defer records.Close()
			f, err := New(Options{
				Config: cfg, Store: records, Site: site.Load(dir, cfg), Dir: dir, Now: func() time.Time { return now },
				Scrape: func(context.Context, netip.Addr) (*inventory.Inventory, error) {
					now = now.Add(c.takes)
					return nil, errors.New("no answer")
				},
			})
			must(err)
			announce := func() {
				_, err := f.Announce(mac, netip.MustParseAddr("192.0.2.100"), inventory.Announcement{BootID: "one"})
				must(err)
			}
			announce()
			f.lookup(mac).scrape.reboot = c.restart
			announce()
			f.scrape(t.Context(), <-f.scrapes)

			timeline := f.lookup(mac).timeline
			if noted := slices.ContainsFunc(timeline, func(e host.Entry) bool { return e.Kind == host.KindScrape }); noted != c.noted {
				t.Errorf("the failure is noted: %v, want %v in %+v", noted, c.noted, timeline)
			}
		})
	}
}
