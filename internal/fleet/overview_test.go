package fleet

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// holding gives a fleet that has read some records, with a pool of ten addresses.
func holding(t *testing.T, records store.Records) *Fleet {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(os.WriteFile(filepath.Join(dir, "bootd.yaml"), []byte("dhcp: {mode: server, range: 192.0.2.1-192.0.2.10}"), 0o644))
	cfg, err := config.Load(dir)
	must(err)
	must(cfg.Resolve([]netip.Prefix{netip.MustParsePrefix("192.0.2.1/24")}))
	db := store.New(filepath.Join(dir, "state"))
	t.Cleanup(func() { must(db.Close()) })
	_, err = db.Load()
	must(err)
	must(db.Commit(records))
	must(db.Close())
	f, err := New(Options{Config: cfg, Store: db, Site: site.Load(dir, cfg), Dir: dir, Now: time.Now})
	must(err)
	return f
}

func TestPoolUse(t *testing.T) {
	records := store.NewRecords()
	for last, left := range map[byte]time.Duration{2: time.Hour, 3: -time.Hour, 99: time.Hour} {
		address := netip.AddrFrom4([4]byte{192, 0, 2, last})
		records.Leases[address] = &lease.Lease{Address: address, MAC: boot.MAC{2, last}, Expires: time.Now().Add(left)}
	}
	// bootd's own address is in the range.
	if pools := holding(t, records).Overview().Pools; len(pools) != 1 || pools[0].Leases != 2 || pools[0].Size != 10 || pools[0].Used != 2 {
		t.Errorf("got %+v", pools)
	}
}

func TestJoiningIsNotedOnce(t *testing.T) {
	h := host.New(boot.MAC{2, 1})
	h.Installed = &host.Install{Identity: host.Identity{Role: boot.RoleWorker, Hostname: "w0"}}
	records := store.NewRecords()
	records.Hosts[h.ID] = &h
	f := holding(t, records)
	for range 2 {
		f.SetReady(map[string]bool{"w0": true, "stranger": true})
		f.SetReady(nil)
	}
	if got := f.Hosts()[0].Timeline; len(got) != 1 || got[0].Kind != timeline.KindJoined || got[0].Repeats > 0 {
		t.Errorf("got %+v", got)
	}
}
