package fleet

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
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

// The fleet does not run, so no commit ever ends.
func TestStrangersWhoWaitForAHungDiskLeaveRoomForAProfile(t *testing.T) {
	files := maps.Clone(oneProfile)
	files["bootd.yaml"] += "dhcp: {mode: server, subnets: [{cidr: 10.0.0.0/16, range: 10.0.0.1-10.0.255.250}]}\n"
	f := newFleet(t, Options{Now: time.Now}, files)
	subnet, err := f.Subnet(netip.MustParseAddr("10.0.0.1"))
	must(t, err)
	lease := func(ctx context.Context, mac boot.MAC) error {
		a := Applicant{MAC: mac, Subnet: subnet}
		offer, err := f.Offer(a, netip.Addr{})
		if err == nil {
			_, err = f.Grant(ctx, a, offer.Address)
		}
		return err
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	answered := make(chan error, maxWaitingStrangers+1)
	for n := range cap(answered) {
		running.Go(func() { answered <- lease(t.Context(), strangerMAC(n)) })
	}
	if err := <-answered; !errors.Is(err, errSlowDisk) {
		t.Fatalf("one stranger too many got %v", err)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if err := lease(impatient, profiled); !errors.Is(err, context.Canceled) {
		t.Errorf("the host with a profile may not wait: %v", err)
	}
}

func TestATimelineCutsWhatAMachineSaysAtLength(t *testing.T) {
	f := newFleet(t, Options{Now: time.Now}, oneProfile)
	f.Note(profiled, timeline.KindGuard, "a"+strings.Repeat("é", inventory.MaxBytes/2))
	view, err := f.Host(profiled)
	must(t, err)
	if text := view.Timeline[0].Text; len(text) > 4100 || !utf8.ValidString(text) {
		t.Errorf("the entry has %d bytes, and ends in %q", len(text), text[len(text)-8:])
	}
}
