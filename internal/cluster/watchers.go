package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
)

// Watchers has a [Watcher] and an [External] for each cluster of a site. They share
// no goroutine, so a cluster that does not answer delays no other.
type Watchers struct {
	Fleet     *fleet.Fleet
	Directory func() *ipam.Directory
	Registry  *Registry
	Now       func() time.Time
	Log       zerolog.Logger

	mu    sync.Mutex
	byDir map[string]*Watcher
}

// Of gives the watcher of a view's cluster.
func (all *Watchers) Of(view *site.Snapshot) *Watcher {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byDir == nil {
		all.byDir = map[string]*Watcher{}
	}
	dir := view.Dir()
	if all.byDir[dir] == nil {
		log := all.Log
		if view.Config.Cluster.Listed() {
			log = log.With().Str("cluster", view.Config.ClusterName()).Logger()
		}
		all.byDir[dir] = &Watcher{Fleet: fleet.Part{Fleet: all.Fleet, Dir: dir}, Registry: all.Registry, Now: all.Now, Log: log}
	}
	return all.byDir[dir]
}

// Run runs them until ctx ends, and starts those of each cluster that is added.
// None is stopped sooner, as a cluster leaves the settings only with a restart.
func (all *Watchers) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	started := map[*Watcher]bool{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, view := range all.Fleet.Site().Views() {
			w := all.Of(view)
			if started[w] {
				continue
			}
			started[w] = true
			external := &External{Fleet: w.Fleet, Directory: all.Directory, Registry: all.Registry}
			// Both end only with ctx, and give no error.
			running.Go(func() { _ = w.Run(ctx) })
			running.Go(func() { _ = external.Run(ctx) })
		}
	}, filesInterval)
	return nil
}
