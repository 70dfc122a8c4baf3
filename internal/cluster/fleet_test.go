package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/memstore"
	"github.com/bootd/bootd/profiles"
)

// fakeFleet is the tests' only Fleet. They change it through edit. Its registry is
// the real one, on a disk in memory.
type fakeFleet struct {
	t        *testing.T
	disk     memstore.Backend
	records  *store.Store
	registry *Registry

	mu        sync.Mutex
	now       time.Time
	site      site.Snapshot
	hosts     []fleet.View
	addresses map[string]netip.Addr
	// These count the calls of Directory, Site and HostsWithRoles.
	lookups, siteReads, hostReads int
	hold                          condition.Condition
}

func newFakeFleet(t *testing.T, cfg *config.Config, hosts ...fleet.View) *fakeFleet {
	f := &fakeFleet{t: t, now: installTime, hosts: hosts, site: site.Snapshot{Config: cfg}}
	f.open(&f.disk)
	return f
}

func (f *fakeFleet) open(backend store.Backend) {
	f.records = store.New(store.Options{Dir: f.t.TempDir(), Backend: backend, RuntimeDirs: []string{}, Now: time.Now})
	f.registry = NewRegistry(f.records, f.Now)
	must(f.t, f.records.Open())
	f.t.Cleanup(f.records.Close)
}

func (f *fakeFleet) Hold() condition.Condition {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hold
}

// mendDisk returns once the store works again.
func (f *fakeFleet) mendDisk() {
	f.disk.Decide(nil)
	eventually(f.t, "the store works", func() bool { return f.records.Down() == nil })
}

func installedHost(role boot.Role, hostname string) fleet.View {
	v := fleet.View{MACs: []boot.MAC{{0x52, 0x54, 0, 0, 0, 1}}, Address: netip.MustParseAddr("198.18.0.21")}
	v.State, v.Role, v.Hostname = boot.StateInstalled, role, hostname
	v.Host.Installed = &host.Install{Since: installTime}
	return v
}

func withProfile(v fleet.View, p profiles.Profile) fleet.View {
	p.MACs = v.MACs
	v.Profile = &site.Profile{Profile: p}
	return v
}

func (f *fakeFleet) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeFleet) Now() (now time.Time) {
	f.edit(func() { now = f.now })
	return now
}

func (f *fakeFleet) Site() *site.Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.siteReads++
	snapshot := f.site
	return &snapshot
}

func (f *fakeFleet) HostsWithRoles() []fleet.View {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hostReads++
	views := slices.Clone(f.hosts)
	for i, v := range views {
		if v.State == boot.StateInstalled && f.registry.Of(f.site.Cluster).Ready[v.Hostname] {
			views[i].State = boot.StateJoined
		}
	}
	return views
}

func (f *fakeFleet) Directory() *ipam.Directory {
	f.edit(func() { f.lookups++ })
	return &ipam.Directory{Addresses: f.addresses}
}

func (f *fakeFleet) facts() (facts Facts) {
	f.edit(func() { facts = f.registry.Of(f.site.Cluster) })
	return facts
}

// store records milestones of the current cluster, as an earlier run of bootd would have.
func (f *fakeFleet) store(names ...Milestone) {
	must(f.t, f.registry.Record(f.t.Context(), f.Site().Cluster, names...))
}

func (f *fakeFleet) has(name Milestone) bool {
	return f.registry.Of(f.Site().Cluster).Milestones.has(name)
}

// readyHosts returns the hostnames that were last published as Ready, as "a b".
func (f *fakeFleet) readyHosts() string {
	return strings.Join(slices.Sorted(maps.Keys(f.facts().Ready)), " ")
}

// counts returns how often the directory and the site were read.
func (f *fakeFleet) counts() (lookups, siteReads int) {
	f.edit(func() { lookups, siteReads = f.lookups, f.siteReads })
	return lookups, siteReads
}
