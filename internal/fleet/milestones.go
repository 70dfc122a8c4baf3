package fleet

import (
	"context"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

// Milestone is something that holds of a cluster for good, once it has held.
type Milestone string

// BootstrapComplete releases the workers. Only the cluster's API may cause it.
const BootstrapComplete Milestone = "bootstrap-complete"

func milestoneKey(cluster site.Cluster, m Milestone) string { return cluster.Key() + "/" + string(m) }

// Reached gives the time at which a cluster was first known to pass a milestone.
func (f *Fleet) Reached(cluster site.Cluster, m Milestone) (time.Time, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if at := f.milestones[milestoneKey(cluster, m)]; at != nil {
		return *at, true
	}
	return time.Time{}, false
}

// Reach records a milestone, unless it has been. It counts once it is on disk.
func (f *Fleet) Reach(ctx context.Context, cluster site.Cluster, m Milestone) error {
	if _, done := f.Reached(cluster, m); done {
		return nil
	}
	key, now := milestoneKey(cluster, m), f.opts.Now()
	err := f.change(ctx, func() error {
		f.pending.Milestones[key] = &now
		return nil
	})
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.milestones[key] = &now
		f.setSite(f.files.read)
	}
	return err
}

// SetReady says which hostnames are Ready nodes. Their hosts are `joined`.
func (f *Fleet) SetReady(hostnames map[string]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ready = hostnames
	for name := range hostnames {
		for _, r := range f.keptNames[name] {
			if !r.timeline.Joined() && f.view(r).State == boot.StateJoined {
				f.note(r, timeline.KindJoined, "joined the cluster as a Ready node")
			}
		}
	}
}
