package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
)

// A merge tells, once asked, whether a profile's Ignition parts go together, and
// what they do to disks. That takes milliseconds, so profiles that differ only in name, address and MAC
// share one.
type merge struct {
	key    mergeKey
	result func() (merged, error)
}

type mergeKey struct {
	// parts has the addresses of their bytes, which the site shares among profiles
	// and never changes. The merge keeps those bytes, and so the addresses, in use.
	parts, network string
	subnet         netip.Prefix
	ipFromDHCP     bool
	bootDevice     string
}

// indexMerges keeps the merges of the profiles that have not changed.
func (f *Fleet) indexMerges(snap *site.Snapshot) map[*site.Profile]*merge {
	merges, shared := make(map[*site.Profile]*merge, len(snap.Profiles)), map[mergeKey]*merge{}
	var last *merge
	for _, p := range snap.Profiles {
		if f.files == nil || f.files.merges[p] == nil {
			continue
		}
		if merges[p] = f.files.merges[p]; merges[p] != last {
			last = merges[p]
			shared[last.key] = last
		}
	}
	for _, p := range snap.Profiles {
		if merges[p] != nil {
			continue
		}
		key := f.mergeKey(snap, p)
		if shared[key] == nil {
			shared[key] = &merge{key, sync.OnceValues(func() (merged, error) { return mergeProfile(f.opts.Config, snap, p) })}
		}
		merges[p] = shared[key]
	}
	return merges
}

func (f *Fleet) mergeKey(snap *site.Snapshot, p *site.Profile) mergeKey {
	parts := fmt.Appendf(nil, "%p", snap.Cluster.Ignition[p.Role])
	for _, fragment := range slices.Concat(p.Ignition, snap.MachineConfigs[p.Role]) {
		parts = fmt.Appendf(parts, " %q %p", fragment.File, fragment.JSON)
	}
	network, _ := json.Marshal(p.Network)
	subnet, _ := subnetOf(f.subnets, p.IP)
	return mergeKey{string(parts), string(network), subnet.CIDR, p.IPFromDHCP, fmt.Sprint(p.Disk.Mirror, p.Encrypt)}
}

// awaitMerge has a host's merge done, so that nobody waits for it under the lock.
func (f *Fleet) awaitMerge(mac boot.MAC) {
	var m *merge
	f.mu.RLock()
	if r := f.lookup(mac); r != nil {
		m = f.files.merges[f.files.profileOf(r)]
	}
	f.mu.RUnlock()
	if m != nil {
		_, _ = m.result()
	}
}

// runMerges does each merge before a machine asks, which would be under the lock.
func (f *Fleet) runMerges(ctx context.Context) {
	for {
		select {
		case <-f.wakeMerges:
		case <-ctx.Done():
			return
		}
		f.mu.RLock()
		merges := f.files.merges
		f.mu.RUnlock()
		for p, m := range merges {
			if p.Role.Installs() && ctx.Err() == nil {
				_, _ = m.result()
			}
		}
	}
}
