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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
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
	// Hold is not zero while this box's files may be the wrong ones.
	Hold() condition.Condition
}

// Watcher runs a controller for one cluster, and replaces it when the
// cluster's files or the settings change.
type Watcher struct {
	Fleet Fleet
	// Registry is where it publishes what it finds.
	Registry *Registry
	// Now is the fleet's clock.
	Now func() time.Time
	Log zerolog.Logger

	// These have defaults, which the zero value selects.
	interval       time.Duration
	consoleTimeout time.Duration
	dial           kube.DialFunc
	dnsPort        uint16

	running atomic.Pointer[controller]
}

// Run watches until ctx ends, and leaves no goroutine or connection behind.
func (w *Watcher) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		c := w.newController(w.Fleet.Site())
		w.running.Store(c)
		running, stop := context.WithCancel(ctx)
		var controller sync.WaitGroup
		controller.Go(func() { c.run(running) })
		// Its only error is the end of ctx.
		_ = wait.PollUntilContextCancel(ctx, min(filesInterval, w.pollInterval()), false, func(context.Context) (bool, error) {
			return !c.serves(w.Fleet.Site()), nil
		})
		stop()
		controller.Wait()
	}
	return nil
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
