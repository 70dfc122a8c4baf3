// Package cluster follows an OKD install, by the hosts' timelines and by the
// cluster's own API, and lets the hosts that bootd installed join it.
package cluster

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
)

const (
	// defaultInterval is how often openshift-install probes.
	defaultInterval = 2 * time.Second
	// filesInterval is how often Run looks at the site's snapshot, in memory.
	filesInterval = 250 * time.Millisecond
)

// Fleet is what a cluster reads of its site.
type Fleet interface {
	Site() *site.Snapshot
	// HostsWithRoles returns a slice that the caller may change.
	HostsWithRoles() []fleet.View
}

// Watcher runs a controller for the cluster whose files are in the site
// directory, and replaces it when they or the settings change.
type Watcher struct {
	Fleet Fleet
	// Registry is where it publishes what it finds.
	Registry *Registry
	// Now is the fleet's clock.
	Now func() time.Time
	Log zerolog.Logger

	// These three have defaults, which the zero value selects.
	interval       time.Duration
	consoleTimeout time.Duration
	dial           kube.DialFunc

	running atomic.Pointer[controller]
}

// Run watches until ctx ends, and leaves no goroutine or connection behind.
func (w *Watcher) Run(ctx context.Context) error {
	var controllers sync.WaitGroup
	stop := func() {}
	every(ctx, min(filesInterval, w.pollInterval()), nil, func() {
		snap := w.Fleet.Site()
		last := w.running.Load()
		if last != nil && last.serves(snap) {
			return
		}
		stop()
		controllers.Wait()
		next := w.newController(snap)
		w.running.Store(next)
		ctx, cancel := context.WithCancel(ctx)
		stop = cancel
		controllers.Go(func() { next.run(ctx) })
	})
	stop()
	controllers.Wait()
	return nil
}

// MastersSchedulable returns the scheduler's setting as the API last gave it.
// known is false if it never has.
func (w *Watcher) MastersSchedulable() (schedulable, known bool) {
	c := w.running.Load()
	if c == nil {
		return false, false
	}
	all, _ := c.schedulers.Snapshot()
	scheduler, known := all["cluster"]
	return known && kube.MastersSchedulable(scheduler), known
}

// current returns a controller for the files as they are now. If Run has not
// yet noticed them, it is one that does not run.
func (w *Watcher) current() *controller {
	snap := w.Fleet.Site()
	c := w.running.Load()
	if c != nil && c.serves(snap) {
		return c
	}
	return w.newController(snap)
}

func (w *Watcher) pollInterval() time.Duration { return cmp.Or(w.interval, defaultInterval) }

// every calls do at once, then at each interval and each wake, until ctx ends.
func every(ctx context.Context, interval time.Duration, wake <-chan struct{}, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ticker.C:
		case <-wake:
		case <-ctx.Done():
		}
	}
}
