package site

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	fileA    = "profiles/a.yaml"
	fileB    = "profiles/b.yaml"
	ignition = `{"ignition":{"version":"3.2.0"}}`
	butane   = "variant: fcos\nversion: 1.5.0\n"
	withMOTD = butane + "storage: {files: [{path: /etc/motd, contents: {local: files/motd}}]}\n"
)

func mac(n int) boot.MAC { return boot.MAC{0x52, 0x54, 0, 0, byte(n >> 8), byte(n)} }

func worker(n int, lines ...string) string {
	return fmt.Sprintf("mac: %q\nrole: worker\n%s\n", mac(n), strings.Join(lines, "\n"))
}

// fixture is a site whose clock moves on with every reading.
type fixture struct {
	testing.TB
	*Watcher
	dir   string
	cfg   *config.Config
	ticks atomic.Int64

	disk    memstore.Backend
	records *store.Store
	ipam    *ipam.IPAM
	stop    func()
}

func newSite(t testing.TB, namesAndTexts ...string) *fixture {
	f := &fixture{TB: t, stop: func() {}, dir: filepath.Join(t.TempDir(), "site"), cfg: &config.Config{
		Address: netip.MustParseAddr("198.18.0.1"),
		Network: config.Network{CIDR: netip.MustParsePrefix("198.18.0.0/24"), Gateway: netip.MustParseAddr("198.18.0.254")},
		DHCP:    config.DHCP{Mode: config.ModeProxy, Subnets: []config.Subnet{{CIDR: netip.MustParsePrefix("198.51.100.0/24")}}},
	}}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		f.write(pair[0], pair[1])
	}
	f.restart()
	return f
}

func (f *fixture) restart() *Snapshot {
	f.stop()
	now, cfg := func() time.Time { return time.Unix(f.ticks.Add(1), 0) }, func() *config.Config { return f.cfg }
	f.records = store.New(store.Options{Dir: f.at("state"), Backend: &f.disk, RuntimeDirs: []string{}, Now: time.Now})
	f.ipam = ipam.New(ipam.Options{Store: f.records, Config: cfg, Now: now})
	_ = os.MkdirAll(f.at("state"), 0o700) // A test may have put something in its way.
	f.must(f.records.Open())
	f.stop = sync.OnceFunc(f.records.Close)
	f.Cleanup(f.stop)
	var err error
	f.Watcher, err = Open(Options{Dir: f.dir, Config: cfg, IPAM: f.ipam, Now: now, Log: zerolog.Nop()})
	f.must(err)
	return f.Snapshot()
}

func (f *fixture) must(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) at(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, text string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.at(name)), 0o755), os.WriteFile(f.at(name), []byte(text), 0o644))
}

func (f *fixture) edit(name, text string) *Snapshot {
	f.write(name, text)
	return f.Refresh()
}

func (f *fixture) remove(name string) *Snapshot {
	f.must(os.RemoveAll(f.at(name)))
	return f.Refresh()
}

// later scans as if every grace period had run out.
func (f *fixture) later() *Snapshot {
	now := time.Now().Add(longGrace)
	f.loader.scan(now)
	return f.loader.build(now)
}

// problem checks that snap has only this problem, and that it hurts these hosts.
func (f *fixture) problem(snap *Snapshot, want string, hosts ...int) {
	f.Helper()
	var macs []boot.MAC
	for _, n := range hosts {
		macs = append(macs, mac(n))
	}
	if len(snap.Problems) != 1 || !strings.HasPrefix(snap.Problems[0].String(), want) || !slices.Equal(snap.Problems[0].MACs, macs) {
		f.Fatalf("got %#v, want %s for %v", snap.Problems, want, macs)
	}
}

func holds(p *Profile) string { return condition.Join(p.Holds) }

// ready checks that host n may install, and gives its profile.
func (f *fixture) ready(snap *Snapshot, n int) *Profile {
	f.Helper()
	p := snap.ByMAC[mac(n)]
	if p == nil || holds(p) != "" {
		f.Fatalf("host %d has %+v, with problems %v", n, p, snap.Problems)
	}
	return p
}

// blocked checks that host 1 may not install.
func (f *fixture) blocked(snap *Snapshot, want string) {
	f.Helper()
	if p := snap.ByMAC[mac(1)]; p == nil || !strings.Contains(holds(p), want) {
		f.Fatalf("host 1 has %+v, want it blocked by %s", p, want)
	}
}

func TestLoadIgnoresLastGoodAndWritesNothing(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	f.write(fileA, worker(1, "oops: 1"))
	snap := Load(f.dir, &config.Config{})
	if f.problem(snap, "profiles/a.yaml:3: unknown key", 1); len(snap.Profiles) > 0 {
		t.Error("a broken file gave a profile")
	}
	empty := t.TempDir()
	snap = Load(empty, &config.Config{})
	if left, _ := os.ReadDir(empty); len(left) > 0 || len(snap.Problems) > 0 {
		t.Errorf("got %v and %v", left, snap.Problems)
	}
	f.problem(Load(filepath.Join(empty, "typo"), &config.Config{}), "profiles: cannot be listed")
}

func TestLastGoodOutlivesARestart(t *testing.T) {
	for _, c := range []struct {
		file, broken, want string
		hosts              []int
	}{
		{fileA, worker(1, "ip: x"), ":3: ip:", []int{1}},
		{"profiles/a.bu", butane + "storag: {}", ":3: storag", []int{1}},
		{"profiles/a.ign", "{", ":1: is not whole", []int{1}},
		{"profiles/groups/worker.yaml", "adopt: x", ":1: adopt:", []int{1, 2}},
		{"cluster/worker.ign", ignition[:9], ":1: is not whole", []int{1, 2}},
	} {
		t.Run(c.file, func(t *testing.T) {
			f := newSite(t, fileA, worker(1), fileB, worker(2), "profiles/a.bu", withMOTD, "profiles/files/motd", "hi",
				"profiles/a.ign", ignition, "profiles/groups/worker.yaml", "adopt: true", "cluster/worker.ign", ignition)
			good := f.ready(f.Snapshot(), 1)
			for _, snap := range []*Snapshot{f.edit(c.file, c.broken), f.restart()} {
				f.problem(snap, c.file+c.want, c.hosts...)
				if p := f.ready(snap, 1); p.Hash != good.Hash || len(p.Ignition) != 2 || !p.Changed.After(good.Changed) {
					t.Fatalf("got %+v, want %+v but later", p, good)
				}
			}
			copied := f.at(lastGoodDir + "/" + c.file)
			if info, err := os.Stat(copied); err != nil || info.Mode() != 0o600 {
				t.Fatalf("got %v, %v", info, err)
			}

			f.stop() // The store may be writing its recovery copy.
			f.must(os.RemoveAll(f.at("state")))
			snap := f.restart()
			if f.problem(snap, c.file+c.want, c.hosts...); c.file != fileA {
				f.blocked(snap, c.file+c.want)
			} else if snap.ByMAC[mac(1)] != nil {
				t.Fatal("a file that was never valid gave a profile")
			}
			if len(c.hosts) == 1 {
				f.ready(snap, 2)
			}
		})
	}
}

func TestDeletingEndsTheLastGoodCopy(t *testing.T) {
	f := newSite(t, fileA, worker(1), fileB, worker(2))
	if snap := f.remove(fileA); len(snap.Profiles) != 1 {
		t.Fatalf("got %v", snap.Profiles)
	}
	f.must(os.Remove(f.at(fileB)))
	f.restart()
	if left, err := os.ReadDir(f.at(lastGoodDir + "/profiles")); err != nil || len(left) > 0 || len(f.Snapshot().Profiles) > 0 {
		t.Fatalf("got %v, %v", left, err)
	}
}

func TestUnwritableLastGoodStopsNothing(t *testing.T) {
	f := newSite(t, lastGoodDir, "a file in the way", fileA, worker(1))
	f.ready(f.edit(fileA, "{"), 1)
	f.remove(lastGoodDir)
	f.ready(f.restart(), 1)
}

func TestWhatMovesChangedAndHash(t *testing.T) {
	f := newSite(t, fileA, worker(1, "group: g"), fileB, "mac: 525400000002\nrole: master", "profiles/groups/g.yaml", "",
		"profiles/a.bu", withMOTD, "profiles/files/motd", "hi", "cluster/worker.ign", ignition)
	other := f.ready(f.Snapshot(), 2)
	for _, c := range []struct {
		file, text string
		hashMoves  bool
	}{
		{fileA, worker(1, "group: g # why"), false},
		{"profiles/a.bu", withMOTD + "# why\n", false},
		{"profiles/groups/g.yaml", "# why", false},
		{"cluster/worker.ign", " " + ignition + "\n", false},
		{fileA, worker(1, "group: g", "hostname: w"), true},
		{"profiles/files/motd", "ho", true},
		{"profiles/groups/g.yaml", "overwrite: true", true},
		{"profiles/groups/g.ign", ignition, true},
		{"cluster/worker.ign", strings.Replace(ignition, "3.2", "3.3", 1), true},
	} {
		before, snap := f.ready(f.Snapshot(), 1), f.edit(c.file, c.text)
		if p := f.ready(snap, 1); !p.Changed.After(before.Changed) || (p.Hash != before.Hash) != c.hashMoves || snap.ByMAC[mac(2)] != other {
			t.Errorf("after %q in %s: got %+v from %+v", c.text, c.file, p, before)
		}
		if !sameHosts(f.edit(c.file, c.text), snap) {
			t.Errorf("saving %s unchanged made a new profile", c.file)
		}
	}
}

// A build passes over the hosts that an edit cannot have changed.
func TestABuildGivesWhatBuildingEveryHostWould(t *testing.T) {
	texts := map[string][]string{
		"profiles/groups/g.yaml":     {"hostname: w{n}", "vars: {rack: a}", "["},
		"profiles/groups/all.bu":     {butane, motd("{{ .hostname }}"), motd("{{ .rack }}"), butane + "storag: {{ .role }}", withMOTD + "# {{ .role }}"},
		"profiles/groups/files/motd": {"one", "two"},
		"profiles/1.ign":             {ignition, "{"},
		varManifest:                  {wipes("98-var", "worker", "/dev/vdb"), writesMOTD("50-motd"), "{"},
	}
	for n := 1; n <= 3; n++ {
		texts[fmt.Sprintf("profiles/%d.yaml", n)] = []string{worker(n), worker(1), worker(n, "group: g"), worker(n, "hostname: w1"),
			worker(n, "ip: 198.18.0.9"), worker(n, "disk: /dev/sda"), fmt.Sprintf("{mac: %q, role: bootstrap, then: worker}", mac(n)), "["}
	}
	files := slices.Sorted(maps.Keys(texts))
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f, random := newSite(t), rand.New(rand.NewPCG(seed, 0))
			f.loader.shortGrace = 0
			for step := range 100 {
				file := files[random.IntN(len(files))]
				if i := random.IntN(len(texts[file]) + 1); i < len(texts[file]) {
					f.write(file, texts[file][i])
				} else {
					f.must(os.RemoveAll(f.at(file)))
				}
				got := f.update()
				f.loader.touchShared()
				want := f.update()
				if !sameHosts(got, want) || !reflect.DeepEqual(got.Problems, want.Problems) || !maps.Equal(got.Successors, want.Successors) {
					t.Fatalf("step %d, at %s: got %+v, want %+v", step, file, got, want)
				}
			}
		})
	}
}

func TestMissingPartsBlock(t *testing.T) {
	for _, c := range []struct{ own, file, text, want string }{
		{"", "profiles/a.ipxe", "chain x", "profiles/a.ipxe:1: is not an iPXE script"},
		{"boot: always", "profiles/a.ign", ignition, "profiles/a.yaml:3: boot: always needs a script"},
		{"", "profiles/a.bu", withMOTD, "profiles/a.bu:3: the local file"},
		{"", "profiles/groups/all.bu", "", "profiles/groups/all.bu: the variant"},
		{"", "cluster/metadata.json", "{", "cluster/metadata.json: is not whole"},
		{"group: g", "profiles/groups/h.yaml", "", `profiles/a.yaml:3: group: there is no group "g"`},
		{"", "profiles/groups", "not a directory", "profiles: cannot be listed"},
	} {
		f := newSite(t, fileA, worker(1, c.own), c.file, c.text)
		if f.blocked(f.Snapshot(), c.want); len(f.Snapshot().Problems) != 1 {
			t.Errorf("got %v", f.Snapshot().Problems)
		}
	}
}

func TestStrayFiles(t *testing.T) {
	f := newSite(t, "profiles/typo.bu", butane, "profiles/.a.yaml", "{", "profiles/a.yaml~", "{", "profiles/4913", "", "profiles/.old/a.yaml", "{")
	f.problem(f.Snapshot(), "profiles/typo.bu: no host uses this file")
}

func TestAMACStaysWithItsFile(t *testing.T) {
	f := newSite(t, fileB, worker(2))
	holder := f.ready(f.Snapshot(), 2)
	snap := f.edit(fileA, worker(2))
	if f.problem(snap, "profiles/a.yaml:1: mac: 52:54:00:00:00:02 is also in profiles/b.yaml", 2); f.ready(snap, 2) != holder {
		t.Fatal("the newcomer disturbed the holder")
	}
	f.edit(fileA, worker(1))
	for _, snap := range []*Snapshot{f.edit(fileA, worker(2)), f.restart()} {
		if f.problem(snap, "profiles/a.yaml:1: mac:", 1); f.ready(snap, 2).File != fileB || f.ready(snap, 1).File != fileA {
			t.Fatalf("got %+v", snap.Profiles)
		}
	}
	if snap := f.edit(fileB, worker(1)); f.ready(snap, 1).File != fileB || f.ready(snap, 2).File != fileA || len(snap.Problems) > 0 {
		t.Fatalf("the two did not swap: %+v", snap)
	}
	f = newSite(t, fileA, worker(1), fileB, worker(1))
	if snap := f.restart(); len(snap.Profiles) > 0 || len(snap.Problems) != 2 {
		t.Fatalf("one of two newcomers won: %+v", snap)
	}
	f.ready(f.remove(fileA), 1)
}

func TestANameOrAddressStaysWithItsHost(t *testing.T) {
	for _, line := range []string{"hostname: w0", "ip: 198.18.0.10"} {
		for _, whileDown := range []bool{false, true} {
			f := newSite(t, fileA, worker(1), fileB, worker(2, line))
			if f.write(fileA, worker(1, line)); whileDown {
				f.restart()
			}
			for _, snap := range []*Snapshot{f.Refresh(), f.restart(), f.restart()} {
				f.ready(snap, 2)
				if f.blocked(snap, "belongs to profiles/b.yaml"); snap.ByMAC[mac(1)].IP.IsValid() {
					t.Error("two profiles have the address")
				}
				f.problem(snap, "profiles/a.yaml:3: ", 1)
			}
			f.must(os.Rename(f.at(fileB), f.at("profiles/c.yaml")))
			f.ready(f.Refresh(), 2)
			f.ready(f.remove("profiles/c.yaml"), 1)
		}
	}
}

func TestAddresses(t *testing.T) {
	f := newSite(t)
	for ip, want := range map[string]string{
		"203.0.113.9": "is outside", "198.18.0.1": "bootd's own", "198.18.0.254": "the gateway", "198.18.0.0": "broadcast", "198.51.100.255": "broadcast",
	} {
		snap := f.edit(fileA, worker(1, "ip: "+ip))
		if f.blocked(snap, want); snap.Profiles[0].IP.IsValid() {
			t.Errorf("%s is still in the profile", ip)
		}
	}
	for ip, want := range map[string]string{"198.18.0.9/16": "/16 is not used", "198.51.100.9": "198.51.100.9 is static"} {
		snap := f.edit(fileA, worker(1, "ip: "+ip))
		f.problem(snap, "profiles/a.yaml:3: ip: "+want, 1)
		f.ready(snap, 1)
	}
	f.write(fileA, worker(1, "ip: 198.51.100.9"))
	f.cfg.Cluster = &config.Cluster{}
	f.ready(f.restart(), 1)
	if snap := f.edit(fileA, worker(1, "ip: 198.51.100.9", "ip_from: dhcp")); len(snap.Problems) > 0 {
		t.Errorf("got %v", snap.Problems)
	}
}

func TestWaitsForASaveRunOut(t *testing.T) {
	const file = "profiles/52-54-00-00-00-01.yaml"
	f := newSite(t, file, "role: worker")
	before := f.Snapshot().Profiles[0]
	if p := f.ready(f.edit(file, ""), 1); p.Role != boot.RoleWorker || !p.Changed.After(before.Changed) {
		t.Errorf("just truncated: %+v", p)
	}
	if p := f.ready(f.later(), 1); p.Role != boot.RoleDiscovery {
		t.Errorf("empty for good: %+v", p)
	}

	f = newSite(t, file, "role: worker")
	f.must(os.Rename(f.at(file), f.at(file+"~")))
	f.ready(f.Refresh(), 1)
	// This is what a rescan sees if vim finishes during it.
	if f.ready(f.remove(file+"~"), 1); len(f.later().Profiles) > 0 {
		t.Error("a file renamed for good is still in force")
	}

	f = newSite(t, file, "role: worker")
	f.must(os.Rename(f.at("profiles"), f.at("away")))
	f.ready(f.Refresh(), 1)
	gone := f.later()
	if f.blocked(gone, "profiles: cannot be listed"); len(gone.Profiles[0].Holds) != 1 {
		t.Error("the profile counts as faulty itself")
	}
	f.must(os.Rename(f.at("away"), f.at("profiles")))
	f.ready(f.Refresh(), 1)
}

func TestHalfWrittenClusterFiles(t *testing.T) {
	const kubeconfig = "clusters:\n- cluster: {server: 'https://api:6443'}\n  name: okd\ncontexts:\n- context: {cluster: okd, user: admin}\n  name: a\n" +
		"current-context: a\nusers:\n- name: admin\n  user:\n    token: SECRET\n"
	f := newSite(t, kubeconfigPath, kubeconfig, metadataPath, `{"clusterID":"c1"}`, "cluster/master.ign", ignition)
	f.write(metadataPath, `{"clusterID":"SECRET`)
	f.write("cluster/master.ign", `{"ignition":SECRET`)
	for _, cut := range []string{kubeconfig[:40], strings.Split(kubeconfig, "users")[0], kubeconfig + "    client-certificate-data: SECRET"} {
		for _, snap := range []*Snapshot{f.edit(kubeconfigPath, cut), f.restart()} {
			c := snap.Cluster
			if c.ID != "c1" || string(c.Kubeconfig) != kubeconfig || string(c.Ignition[boot.RoleControlPlane]) != ignition ||
				len(snap.Problems) != 3 || strings.Contains(fmt.Sprint(snap.Problems), "SECRET") {
				t.Fatalf("got %+v", snap)
			}
		}
	}
	if c := f.remove("cluster").Cluster; c.ID != "" || c.Kubeconfig != nil || len(c.Ignition) > 0 {
		t.Errorf("got %+v", c)
	}
}

func TestAnIgnitionFileOverTheLimitIsRefusedByName(t *testing.T) {
	f := newSite(t, "cluster/master.ign", ignition)
	f.must(os.Truncate(f.at("cluster/master.ign"), maxIgnitionSize+1))
	snap := f.Refresh()
	if got := fmt.Sprint(snap.Problems); !strings.Contains(got, "master.ign") || !strings.Contains(got, "larger than 64") || string(snap.Cluster.Ignition[boot.RoleControlPlane]) != ignition {
		t.Errorf("got %s", got)
	}
}

func TestProfilesThatAreGoneAtAStartStayInForceAndStartNothing(t *testing.T) {
	f := newSite(t, "profiles/a.yaml", worker(1, ""))
	f.must(os.Rename(f.at("profiles"), f.at("away")))
	for _, snap := range []*Snapshot{f.restart(), f.Refresh(), f.later(), f.restart()} {
		if len(snap.Profiles) != 1 || len(snap.Profiles[0].Holds) != 1 {
			t.Fatalf("got %+v", snap)
		}
	}
}
