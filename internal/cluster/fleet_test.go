package cluster

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/profiles"
)

// fakeFleet is the tests' only Fleet. They change it through edit, and learn
// what it was told through the methods below the interface's.
type fakeFleet struct {
	mu        sync.Mutex
	now       time.Time
	site      site.Snapshot
	hosts     []hostView
	addresses map[string]netip.Addr
	// storeErr, if set, keeps new milestones from being stored.
	storeErr error

	stored    map[string]time.Time
	ready     map[string]bool
	fault     condition.Condition
	published int
	siteReads int
}

func newFakeFleet(hosts ...hostView) *fakeFleet {
	return &fakeFleet{now: installTime, hosts: hosts, stored: map[string]time.Time{}}
}

func installedHost(role boot.Role, hostname string) hostView {
	v := fleet.View{MACs: []boot.MAC{{0x52, 0x54, 0, 0, 0, 1}}, Address: netip.MustParseAddr("192.0.2.21")}
	v.State, v.Role, v.Hostname = boot.StateInstalled, role, hostname
	v.Host.Installed = &host.Install{Since: installTime}
	return v
}

func withProfile(v hostView, p profiles.Profile) hostView {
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
	views := slices.Clone(f.hosts)
	for i, v := range views {
		if v.State == boot.StateInstalled && f.ready[v.Hostname] {
			views[i].State = boot.StateJoined
		}
	}
	return views
}

func (f *fakeFleet) Directory() *fleet.Directory { return &fleet.Directory{Addresses: f.addresses} }

func (f *fakeFleet) Reached(cluster site.Cluster, m fleet.Milestone) (at time.Time, stored bool) {
	f.edit(func() { at, stored = f.stored[cluster.Key()+"/"+string(m)] })
	return at, stored
}

func (f *fakeFleet) Reach(_ context.Context, cluster site.Cluster, m fleet.Milestone) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := cluster.Key() + "/" + string(m)
	if _, stored := f.stored[key]; stored {
		return nil
	}
	if f.storeErr == nil {
		f.stored[key] = f.now
	}
	return f.storeErr
}

func (f *fakeFleet) SetReady(hostnames map[string]bool) {
	f.edit(func() {
		f.ready = hostnames
		f.published++
	})
}

func (f *fakeFleet) SetObstacle(fault condition.Condition) {
	f.edit(func() {
		f.fault = fault
		f.published++
	})
}

// store records milestones of the current cluster, as an earlier run of bootd would have.
func (f *fakeFleet) store(names ...milestone) {
	f.edit(func() {
		for _, name := range names {
			f.stored[f.site.Cluster.Key()+"/"+string(name)] = f.now
		}
	})
}

func (f *fakeFleet) has(name milestone) bool { return milestones{f, f.Site().Cluster}.has(name) }

// readyHosts returns the hostnames that were last published as Ready, as "a b".
func (f *fakeFleet) readyHosts() (names string) {
	f.edit(func() { names = strings.Join(slices.Sorted(maps.Keys(f.ready)), " ") })
	return names
}

// lastFault returns the code and the cause of the fault that was last published.
func (f *fakeFleet) lastFault() (code condition.Code, cause string) {
	f.edit(func() { code, cause = f.fault.Code, f.fault.Cause })
	return code, cause
}

// counts returns how often facts were published, and how often the site was read.
func (f *fakeFleet) counts() (published, siteReads int) {
	f.edit(func() { published, siteReads = f.published, f.siteReads })
	return published, siteReads
}
