package fleet

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
)

var (
	profiled        = boot.MAC{2, 0, 0, 0, 0, 1}
	profiledAddress = netip.MustParseAddr("192.0.2.100")
)

func strangerMAC(n int) boot.MAC { return boot.MAC{4, 0, 0, 0, byte(n >> 8), byte(n)} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFleet gives a fleet that does not run yet, in a site with these files.
func newFleet(t *testing.T, o Options, files map[string]string) *Fleet {
	t.Helper()
	o.Dir = t.TempDir()
	must(t, os.Mkdir(filepath.Join(o.Dir, "profiles"), 0o755))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(o.Dir, name), []byte(text), 0o644))
	}
	var err error
	o.Config, err = config.Load(o.Dir)
	must(t, err)
	must(t, o.Config.Resolve([]netip.Prefix{netip.MustParsePrefix("192.0.2.1/24")}))
	records := store.New(filepath.Join(o.Dir, "state"))
	t.Cleanup(func() { records.Close() })
	o.Store, o.Site = records, site.Load(o.Dir, o.Config)
	f, err := New(o)
	must(t, err)
	return f
}

var oneProfile = map[string]string{"bootd.yaml": "interface: eth0\n", "profiles/" + profiled.Dashes() + ".yaml": "role: discovery\n"}

func TestAFloodOfMACsIsRefusedAndAProfileStillBoots(t *testing.T) {
	f := newFleet(t, Options{Now: time.Now}, oneProfile)
	for n := range MaxHosts {
		_, err := f.Meet(strangerMAC(n), boot.AMD64)
		must(t, err)
	}
	if _, err := f.Meet(strangerMAC(MaxHosts), boot.AMD64); !errors.Is(err, errFull) {
		t.Errorf("one host too many got %v", err)
	}
	must(t, os.WriteFile(filepath.Join(f.opts.Dir, "profiles", strangerMAC(MaxHosts).Dashes()+".yaml"), []byte("role: discovery\n"), 0o644))
	f.SetSite(site.Load(f.opts.Dir, f.opts.Config))
	for _, mac := range []boot.MAC{profiled, strangerMAC(MaxHosts), strangerMAC(0)} {
		if view, err := f.Meet(mac, boot.AMD64); err != nil || view.Plan != boot.Discovery {
			t.Errorf("%s boots %v: %v", mac, view.Plan, err)
		}
	}
}

func TestAgentsThatNeverAnswerKeepNoProfileWaiting(t *testing.T) {
	hanging, scraped := make(chan struct{}, 2*maxScrapes), make(chan struct{})
	f := newFleet(t, Options{Now: time.Now, Scrape: func(ctx context.Context, address netip.Addr) (*inventory.Inventory, error) {
		if address == profiledAddress {
			close(scraped)
		} else {
			hanging <- struct{}{}
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}}, oneProfile)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { f.runScrapes(t.Context()) })
	for n := range 2 * maxScrapes {
		_, err := f.Announce(strangerMAC(n), netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}), inventory.Announcement{})
		must(t, err)
	}
	for range maxScrapes {
		<-hanging
	}
	_, err := f.Announce(profiled, profiledAddress, inventory.Announcement{})
	must(t, err)
	select {
	case <-scraped:
	case <-time.After(time.Minute):
		t.Error("the host with a profile is not scraped")
	}
	if len(hanging) > 0 {
		t.Errorf("%d strangers past the limit are scraped", len(hanging))
	}
}
