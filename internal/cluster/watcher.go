// Package cluster follows an OKD install, by the hosts' timelines and by the
// cluster's own API, and lets the hosts that bootd installed join it.
package cluster

import (
	"bytes"
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// filesInterval is how often Run looks at the site's snapshot, in memory.
const filesInterval = 250 * time.Millisecond

// Watcher follows the cluster whose files are in the site directory.
type Watcher struct {
	Config *config.Config
	Fleet  *fleet.Fleet
	// Now is the fleet's clock.
	Now func() time.Time
	Log zerolog.Logger

	latest atomic.Pointer[session]
}

// session is all that is known of one cluster through one kubeconfig. What has
// to outlast it is a milestone.
type session struct {
	*Watcher
	files site.Cluster
	// api is nil without a usable kubeconfig, and unusable then says why.
	api      *api
	unusable string

	nodes      mirror[node]
	csrs       mirror[csr]
	schedulers mirror[scheduler]

	found atomic.Pointer[finding]
	left  atomic.Pointer[[]PendingCSR]
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	var running sync.WaitGroup
	stop := func() {}
	every(ctx, filesInterval, nil, func() {
		files, last := w.Fleet.Site().Cluster, w.latest.Load()
		if last != nil && last.follows(files) {
			return
		}
		stop()
		running.Wait()
		if last != nil && last.files.Key() != files.Key() {
			w.Fleet.SetReady(nil)
		}
		next := w.open(files)
		w.latest.Store(next)
		ctx, cancel := context.WithCancel(ctx)
		stop = cancel
		running.Go(func() { next.run(ctx) })
	})
	stop()
	running.Wait()
	return nil
}

// MastersSchedulable gives the Scheduler's last answer, if there has been one.
func (w *Watcher) MastersSchedulable() (schedulable, known bool) {
	s := w.latest.Load()
	if s == nil {
		return false, false
	}
	all, _ := s.schedulers.read()
	cluster, known := all["cluster"]
	return cluster.Spec.MastersSchedulable, known
}

// current never gives another cluster's session, even if Run is a moment behind.
func (w *Watcher) current() *session {
	files := w.Fleet.Site().Cluster
	if s := w.latest.Load(); s != nil && s.follows(files) {
		return s
	}
	return w.open(files)
}

func (w *Watcher) open(files site.Cluster) *session {
	s := &session{Watcher: w, files: files}
	var err error
	if files.Kubeconfig == nil {
		s.unusable = "cluster/auth/kubeconfig is missing: run `bootd cluster prepare`, or `openshift-install create ignition-configs --dir cluster` in the site directory"
	} else if s.api, err = connect(files.Kubeconfig, w.Config.Cluster, w.apiAddresses); err != nil {
		s.unusable = err.Error()
	}
	s.found.Store(&finding{StepAPI, "the API has not been probed yet"})
	s.left.Store(&[]PendingCSR{})
	return s
}

// apiAddresses gives the places where the API server may run.
func (w *Watcher) apiAddresses() (addresses []netip.Addr) {
	for _, v := range members(w.Fleet.HostsWithRoles()) {
		if v.Role != boot.RoleWorker && installed(v.State) && v.Address.IsValid() {
			addresses = append(addresses, v.Address)
		}
	}
	return addresses
}

func (s *session) follows(files site.Cluster) bool {
	return s.files.ID == files.ID && bytes.Equal(s.files.Kubeconfig, files.Kubeconfig)
}

func (s *session) run(ctx context.Context) {
	if s.api == nil {
		return
	}
	defer s.api.close()
	wake := make(chan struct{}, 1)
	changed := func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	var parts sync.WaitGroup
	parts.Go(func() { s.nodes.run(ctx, s.api, nodes, changed) })
	parts.Go(func() { s.csrs.run(ctx, s.api, csrs, changed) })
	parts.Go(func() { s.schedulers.run(ctx, s.api, schedulers, func() {}) })
	parts.Go(func() { s.probeUntilComplete(ctx, changed) })
	j := joiner{session: s}
	every(ctx, probeInterval, wake, func() { j.pass(ctx) })
	parts.Wait()
}

func (s *session) probeUntilComplete(ctx context.Context, changed func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var consoleSince time.Time
	every(ctx, probeInterval, nil, func() {
		if s.reached(installComplete) {
			cancel()
			return
		}
		found := s.probe(ctx)
		switch {
		case found.step != StepConsole:
			consoleSince = time.Time{}
		case consoleSince.IsZero():
			consoleSince = time.Now()
		case time.Since(consoleSince) > consolePatience:
			s.Log.Warn().Msg("no router has admitted the console's route; as for openshift-install, the install counts as complete without it")
			found = s.complete(ctx)
		}
		if ctx.Err() == nil && s.found.Swap(&found).step != found.step {
			s.Log.Info().Str("step", string(found.step)).Str("detail", found.detail).Msg("cluster")
			changed()
		}
	})
}

func (s *session) probe(ctx context.Context) finding {
	if err := s.api.ping(ctx); err != nil {
		return finding{StepAPI, err.Error()}
	}
	if err := s.reach(ctx, prepared, released, apiAnswered); err != nil {
		return finding{StepControlPlane, "the API answers, but that cannot be recorded: " + err.Error()}
	}
	if !s.reached(fleet.BootstrapComplete) {
		if found, done := s.api.probeBootstrap(ctx); !done {
			return found
		}
		if err := s.reach(ctx, fleet.BootstrapComplete); err != nil {
			return finding{StepEtcd, "bootstrap is complete, but that cannot be recorded: " + err.Error()}
		}
	}
	if found, done := s.api.probeInstall(ctx); !done {
		return found
	}
	return s.complete(ctx)
}

func (s *session) complete(ctx context.Context) finding {
	if err := s.reach(ctx, installComplete); err != nil {
		return finding{StepConsole, "the install is complete, but that cannot be recorded: " + err.Error()}
	}
	return completed
}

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
