package site

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/store"
)

const (
	workers = "profiles/groups/worker.yaml"
	pool    = "hostname: w-{n}\nip: 198.18.0.21-198.18.0.24\n"
)

// has checks that host n may install, with this name and last byte of its address.
func (f *fixture) has(snap *Snapshot, n int, name string, last byte) {
	f.Helper()
	if p := f.ready(snap, n); p.Hostname != name || p.IP != netip.AddrFrom4([4]byte{198, 18, 0, last}) {
		f.Fatalf("host %d is %s at %s, want %s at .%d", n, p.Hostname, p.IP, name, last)
	}
}

// install claims a name and an address for host n, or with neither ends its claim.
func (f *fixture) install(n int, name, address string) {
	ip, _ := netip.ParseAddr(address)
	f.records.Queue(func(tx *store.Tx) {
		f.ipam.Claim(tx, ipam.Allocation{MACs: []boot.MAC{mac(n)}, Hostname: name, IP: ip})
	})
}

// loadOffline reads the site as `bootd check` does while bootd is stopped.
func (f *fixture) loadOffline() *Snapshot {
	f.restart()
	return Load(f.dir, f.cfg)
}

func TestANumberStays(t *testing.T) {
	f := newSite(t, workers, pool, fileB, worker(2))
	f.has(f.Refresh(), 2, "w-1", 21)
	f.has(f.edit(fileA, worker(1)), 1, "w-2", 22)
	f.has(f.restart(), 1, "w-2", 22)
	f.has(f.loadOffline(), 1, "w-2", 22)

	f.remove(fileB)
	f.restart()
	f.has(f.edit("profiles/c.yaml", worker(3)), 3, "w-3", 23)
	f.has(f.edit(fileB, worker(2)), 2, "w-1", 21)

	f.must(os.Rename(f.at(fileA), f.at("profiles/z.yaml")))
	f.has(f.Refresh(), 1, "w-2", 22)
	f.has(f.edit("profiles/z.yaml", worker(9)), 9, "w-2", 22)
	f.records.Queue(func(tx *store.Tx) { f.ipam.Transfer(tx, mac(9), mac(8)) })
	f.remove("profiles/z.yaml")
	f.has(f.edit("profiles/y.yaml", worker(8)), 8, "w-2", 22)

	f.write(fileB, worker(3))
	f.has(f.edit("profiles/c.yaml", worker(2)), 2, "w-1", 21)
	f.has(f.edit(workers, "hostname: node{n:03}\nip: 198.18.0.11-198.18.0.40"), 3, "node003", 23)
	f.has(f.edit(workers, "hostname: node{n:03}\nip: 198.18.0.51-198.18.0.60"), 3, "node003", 53)
}

func TestPoolsPassOverWhatIsTaken(t *testing.T) {
	f := newSite(t, workers, "hostname: w-{n}\nip: 198.18.0.0-198.18.0.9")
	f.install(99, "w-5", "")
	f.install(6, "w-10", "198.18.0.9")
	f.write(fileB, worker(2, "hostname: w-3", "ip: 198.18.0.3"))
	f.write("profiles/c.yaml", worker(3, "ip: 198.18.0.7"))
	f.write("profiles/d.yaml", worker(4))
	f.write("profiles/e.yaml", worker(5, "hostname: own"))
	f.write("profiles/f.yaml", worker(6))
	snap := f.Refresh()
	f.has(snap, 3, "w-8", 7)
	f.has(snap, 4, "w-6", 5)
	f.has(snap, 5, "own", 2)
	f.has(snap, 6, "w-10", 9)
	f.write(fileA, worker(1, "hostname: w-6"))
	for _, snap := range []*Snapshot{f.Refresh(), f.loadOffline()} {
		f.blocked(snap, "hostname: w-6 belongs to profiles/d.yaml")
		f.has(snap, 4, "w-6", 5)
	}
}

func TestAFullPoolBlocksOnlyTheNewcomer(t *testing.T) {
	f := newSite(t, workers, "hostname: w-{n}\nip: 198.18.0.21-198.18.0.21", fileB, worker(2))
	snap := f.edit(fileA, worker(1))
	f.problem(snap, "profiles/a.yaml: group: every address in 198.18.0.21-198.18.0.21 is taken: widen ip in "+workers, 1)
	if f.has(snap, 2, "w-1", 21); f.Refresh() != snap {
		t.Error("waiting made a snapshot")
	}
	f.blocked(f.remove(fileB), "is taken")
	f.install(2, "w-1", "198.18.0.21")
	f.ticks.Add(int64(ipam.Absence.Seconds()))
	f.blocked(f.Refresh(), "is taken")
	f.install(2, "", "")
	f.has(f.Refresh(), 1, "w-1", 21)
}

func TestANumberIsStoredBeforeItIsUsed(t *testing.T) {
	f := newSite(t, workers, pool)
	f.has(f.edit(fileB, worker(2)), 2, "w-1", 21)
	f.disk.Fill()
	if f.records.Queue(func(*store.Tx) {}).Wait(t.Context()) == nil {
		t.Fatal("the store works")
	}
	snap := f.edit(fileA, worker(1))
	f.blocked(snap, "no number from its pool until the store works")
	f.has(snap, 2, "w-1", 21)

	// What was not stored until the disk filled up is lost in this restart.
	f.stop()
	f.disk.Decide(nil)
	snap = f.restart()
	f.has(snap, 2, "w-1", 21)
	f.has(snap, 1, "w-2", 22)
}

func TestNumbersUnderChurn(t *testing.T) {
	f := newSite(t, workers, "hostname: w-{n}\nip: 198.18.0.21-198.18.0.40")
	random, given := rand.New(rand.NewPCG(1, 2)), map[boot.MAC]string{}
	for range 40 {
		n := random.IntN(8)
		switch file := fmt.Sprintf("profiles/%d.yaml", n); random.IntN(5) {
		case 0:
			f.must(os.RemoveAll(f.at(file)))
		case 1:
			f.write(file, "{")
		case 2:
			f.must(os.RemoveAll(f.at(lastGoodDir)))
			f.restart()
		default:
			f.write(file, worker(n))
		}
		for _, p := range f.Refresh().Profiles {
			seat := fmt.Sprint(p.Hostname, p.IP)
			if before, ok := given[p.MACs[0]]; ok && before != seat || holds(p) != "" {
				t.Fatalf("%s went from %s to %+v", p.File, before, p)
			}
			given[p.MACs[0]] = seat
		}
	}
}

func TestWaivedClaims(t *testing.T) {
	for _, c := range []struct{ line, check, want, ip string }{
		{"hostname: w", "hostname", "hostname: w belongs to", "invalid IP"},
		{"ip: 198.18.0.9", "address", "address: 198.18.0.9 belongs to", "invalid IP"},
		{"ip: 198.18.0.254", "address", "address: 198.18.0.254 is the gateway", "invalid IP"},
		{"ip: 203.0.113.9", "address", "address: 203.0.113.9 is outside", "203.0.113.9"},
	} {
		f := newSite(t, fileB, worker(2, "hostname: w", "ip: 198.18.0.9"))
		f.blocked(f.edit(fileA, worker(1, c.line)), "a.yaml:3: "+c.want)
		snap := f.edit(fileA, worker(1, c.line, "waive: "+c.check))
		if f.problem(snap, "profiles/a.yaml:3: "+c.want, 1); !snap.Problems[0].Warning || f.ready(snap, 1).IP.String() != c.ip {
			t.Errorf("%s: got %+v", c.line, snap.ByMAC[mac(1)])
		}
	}
}

func BenchmarkPool(b *testing.B) {
	for _, members := range []int{1000, 10000} {
		f := newSite(b)
		f.cfg.Network.CIDR = netip.MustParsePrefix("10.0.0.0/16")
		f.write(workers, "hostname: w-{n}\nip: 10.0.1.0-10.0.200.0")
		f.write("profiles/groups/worker.bu", motd("{{ .hostname }}"))
		for n := range members {
			f.write(fmt.Sprintf("profiles/%d.yaml", n), worker(n))
		}
		b.Run(fmt.Sprint("load ", members), func(b *testing.B) {
			for b.Loop() {
				f.ready(Load(f.dir, f.cfg), members-1)
			}
		})
		f.Refresh()
		b.Run(fmt.Sprint("rebuild ", members), func(b *testing.B) {
			for b.Loop() {
				f.ready(f.loader.build(f.opts.Now()), members-1)
			}
		})
	}
}
