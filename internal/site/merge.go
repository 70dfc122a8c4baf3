package site

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/rootfs"
)

// Merged is what a host's lifecycle needs to know of its whole Ignition config.
type Merged struct {
	Storage rootfs.Storage
	// Minor is the x of its spec 3.x.
	Minor int
}

// Merged says whether the profile's Ignition parts go together, and what they do
// to disks. The first call takes milliseconds, or seconds for a large config.
func (p *Profile) Merged() (Merged, error) { return p.merge.result() }

// MergeFailure gives the condition for an error of [Profile.Merged].
func MergeFailure(err error) condition.Condition {
	return condition.From(err, condition.Ignition, "correct the host's Butane or Ignition files")
}

// merge is shared by the profiles that differ only in name, address, MAC, and the
// contents that their fragments keep apart.
type merge struct {
	key    mergeKey
	result func() (Merged, error)
}

type mergeKey struct {
	// parts has the addresses of their bytes, which profiles share and nobody
	// changes. The merge keeps those bytes, and so the addresses, in use.
	parts, network string
	subnet         netip.Prefix
	ipFromDHCP     bool
	bootDevice     string
}

// addMerges gives a merge to each profile that is new in a snapshot.
func (s *Snapshot) addMerges(profiles []*Profile) {
	shared := map[mergeKey]*merge{}
	var last *merge
	for _, p := range profiles {
		if p.merge != nil && p.merge != last {
			last = p.merge
			shared[last.key] = last
		}
	}
	for _, p := range profiles {
		if p.merge != nil {
			continue
		}
		view := s.For(p)
		key := view.mergeKey(p)
		if shared[key] == nil {
			// A merge may outlive this snapshot, and must not keep all of it in memory.
			sources := &Snapshot{Config: view.Config, Cluster: view.Cluster, MachineConfigs: view.MachineConfigs}
			shared[key] = &merge{key, sync.OnceValues(func() (Merged, error) { return sources.merge(p) })}
		}
		p.merge = shared[key]
	}
}

func (s *Snapshot) mergeKey(p *Profile) mergeKey {
	parts := fmt.Appendf(nil, "%s %p", s.Dir(), s.Cluster.Ignition[p.Role])
	for _, fragment := range slices.Concat(p.Ignition, s.MachineConfigs[p.Role]) {
		parts = fmt.Appendf(parts, " %q %p", fragment.File, fragment.JSON)
	}
	network, _ := json.Marshal(p.Network)
	subnet, _ := s.Config.SubnetOf(p.IP)
	return mergeKey{string(parts), string(network), subnet.CIDR, p.IPFromDHCP, fmt.Sprint(p.Disk.Mirror, p.Encrypt)}
}

func (s *Snapshot) merge(p *Profile) (Merged, error) {
	// The architectures differ only in one small partition of a mirror.
	parts, err := s.IgnitionParts(p, Machine{Booted: p.MACs[0], Arch: boot.AMD64})
	if err != nil {
		return Merged{}, err
	}
	// Hosts that differ only in the contents of files share this merge.
	parts.Fragments = slices.Clone(parts.Fragments)
	for i, fragment := range parts.Fragments {
		parts.Fragments[i] = fragment.WithStandIns()
	}
	config, err := rootfs.HostConfig(parts)
	if err != nil {
		return Merged{}, err
	}
	version, _, err := util.GetConfigVersion(config)
	if err != nil {
		return Merged{}, err
	}
	storage, err := rootfs.ReadStorage(config, s.MachineConfigs[p.Role])
	return Merged{storage, int(version.Minor)}, err
}

// mergeAhead does the merges of each new snapshot before a machine asks for one.
func (w *Watcher) mergeAhead(ctx context.Context) {
	for {
		for _, p := range w.Snapshot().Profiles {
			if p.InstallsSCOS() && ctx.Err() == nil {
				_, _ = p.Merged()
			}
		}
		select {
		case <-w.published:
		case <-ctx.Done():
			return
		}
	}
}
