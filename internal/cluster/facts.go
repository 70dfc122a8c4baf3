package cluster

import (
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

// Milestone is something that holds of a cluster for good, once it has held. Its
// name is stored.
type Milestone string

// BootstrapComplete releases the workers. Only the cluster's API may cause it.
const BootstrapComplete Milestone = "bootstrap-complete"

// Milestones has the time at which each was first known to hold.
type Milestones map[Milestone]time.Time

func (all Milestones) has(m Milestone) bool {
	_, held := all[m]
	return held
}

// Facts is what is known of one cluster. A published value is never changed.
type Facts struct {
	fleet.ClusterFacts
	Milestones Milestones
	Downtime   Downtime
}

// Registry has the latest facts of each cluster, by its key, and stores the
// milestones and downtimes among them. Only a cluster's own controller and its
// operations publish its facts.
type Registry struct {
	store     *store.Store
	table     *store.Table[time.Time]
	downtimes *store.Table[Downtime]
	now       func() time.Time
	facts     atomic.Pointer[map[string]Facts]
	// publishing is held while facts is replaced, and recording while a milestone or a downtime is stored.
	publishing, recording sync.Mutex
}

// NewRegistry declares the milestones in a store that is not open yet.
func NewRegistry(s *store.Store, now func() time.Time) *Registry {
	r := &Registry{store: s, now: now}
	r.facts.Store(&map[string]Facts{})
	r.table = store.Declare(s, store.Table[time.Time]{
		Bucket: store.Milestones, Load: r.load, Recover: func(at time.Time) (time.Time, bool) { return at, true },
	})
	r.declareDowntimes()
	return r
}

// load keeps what the controllers have found, as a standby loads again and again.
func (r *Registry) load(_ *store.Tx, stored map[string]time.Time) {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	all := map[string]Facts{}
	for key, facts := range *r.facts.Load() {
		facts.Milestones, facts.Bootstrapped = nil, false
		all[key] = facts
	}
	for name, at := range stored {
		i := strings.LastIndex(name, "/")
		key := name[:max(i, 0)]
		all[key] = all[key].with(Milestone(name[i+1:]), at)
	}
	r.facts.Store(&all)
}

func (f Facts) with(m Milestone, at time.Time) Facts {
	milestones := Milestones{m: at}
	maps.Copy(milestones, f.Milestones)
	f.Milestones, f.Bootstrapped = milestones, f.Bootstrapped || m == BootstrapComplete
	return f
}

// Of gives the facts of a cluster.
func (r *Registry) Of(cluster site.Cluster) Facts { return (*r.facts.Load())[cluster.Key()] }

// publish replaces a cluster's facts by what change makes of a copy.
func (r *Registry) publish(cluster site.Cluster, change func(*Facts)) {
	r.publishAt(cluster.Key(), change)
}

func (r *Registry) publishAt(key string, change func(*Facts)) {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	all := maps.Clone(*r.facts.Load())
	facts := all[key]
	change(&facts)
	all[key] = facts
	r.facts.Store(&all)
}

// Record stores the milestones that a cluster does not have yet, and then publishes them.
func (r *Registry) Record(ctx context.Context, cluster site.Cluster, milestones ...Milestone) error {
	r.recording.Lock()
	defer r.recording.Unlock()
	for _, m := range milestones {
		if r.Of(cluster).Milestones.has(m) {
			continue
		}
		name, now := cluster.Key()+"/"+string(m), r.now()
		err := r.store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			r.table.Put(tx, name, now)
			tx.OnFailure(func(tx *store.Tx) { r.table.Delete(tx, name) })
			return nil
		})
		if err != nil {
			return err
		}
		r.publish(cluster, func(f *Facts) { *f = f.with(m, now) })
	}
	return nil
}
