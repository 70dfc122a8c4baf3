// Package fleet keeps the record of each machine. It is the only caller of
// [host.Step] whose result is stored, and it gives everyone else a [View].
package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// ErrNoHost means that bootd knows no such host.
var ErrNoHost = errors.New("no such host")

func noHost(name string) error {
	return fmt.Errorf("%w: %q: `bootd hosts` lists them", ErrNoHost, name)
}

// RefusedError is a request that was understood and turned down.
type RefusedError struct {
	Reason string
}

func (e *RefusedError) Error() string { return e.Reason }

// Refuse gives a [RefusedError].
func Refuse(format string, args ...any) error { return &RefusedError{fmt.Sprintf(format, args...)} }

// ClusterFacts is what is known of one cluster at one moment. Nobody changes it.
type ClusterFacts struct {
	// Bootstrapped is true once the cluster's API has said that bootstrap is complete.
	Bootstrapped bool
	// Ready has the hostnames of its Ready nodes.
	Ready map[string]bool
	// ShutDown is true while the cluster is down on purpose, which is no fault.
	ShutDown bool
	// Down has its other hosts, by hostname, once the API has listed the nodes.
	Down map[string]DownNode
	// UnreadSince is when those two ceased to be kept up to date, or zero.
	UnreadSince time.Time
	// ServicesChecked is true once the site's own DNS and balancer have been
	// checked for it, and Services is what they lacked then, or zero.
	ServicesChecked bool
	Services        condition.Condition
}

// ServicesFault says why the site's own DNS or balancer holds bootstrap back, or is zero.
func (c ClusterFacts) ServicesFault(cfg *config.Config) condition.Condition {
	switch {
	case c.Bootstrapped || !cfg.UsesOtherServices():
		return condition.Condition{}
	case !c.ServicesChecked:
		return condition.New(condition.DNS, "the site's own DNS and balancer are being checked", "wait a moment")
	}
	return c.Services
}

// Options are a fleet's surroundings.
type Options struct {
	Store     *store.Store
	IPAM      *ipam.IPAM
	Timelines *timeline.Log
	// Site and Cluster give the latest value that their owners have published.
	// They are called for every request, and never before the store is open.
	Site    func() *site.Snapshot
	Cluster func(site.Cluster) ClusterFacts
	// Operation gives the open operation of the host with these MACs, or zero. It is
	// called with the fleet locked.
	Operation func([]boot.MAC) Operation
	// Hold says why this box may start no install, or is zero. It is called with the
	// fleet locked, and may be nil.
	Hold func() condition.Condition
	// Agent gives the agent that an install of an architecture would run.
	Agent func(boot.Arch) ([]byte, error)
	// Neighbour gives the MAC that has an address on bootd's own link, if one does.
	Neighbour func(netip.Addr) (mac boot.MAC, found bool, err error)
	Now       func() time.Time
	Log       zerolog.Logger
}

// Fleet is every host of a site. A host that only a profile tells of has no
// record until something happens to it.
type Fleet struct {
	opts        Options
	hostTable   *store.Table[host.Host]
	numberTable *store.Table[uint32]
	uptimeTable *store.Table[time.Duration]
	// floodLog is for a fault that every packet would repeat.
	floodLog zerolog.Logger
	goAheads atomic.Uint64
	ignored  ignored

	// mu is taken inside a transaction, never around one.
	mu sync.RWMutex
	// hosts has each record by its first MAC, and byMAC by all of them.
	hosts, byMAC map[boot.MAC]*record
	// numbers has the last install number of each MAC that was forgotten.
	numbers map[boot.MAC]uint32
	// reviewing counts each host's reviews whose changes are on their way to the store.
	reviewing map[boot.MAC]int
	strangers strangers
}

// New declares the hosts in a store that is not open yet, after the tables of
// the IPAM and the timelines.
func New(opts Options) *Fleet {
	f := &Fleet{opts: opts, floodLog: opts.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})}
	f.ignored.log = opts.Log.Sample(&zerolog.BurstSampler{Burst: 60, Period: time.Minute})
	f.reviewing = map[boot.MAC]int{}
	f.strangers.byID, f.strangers.changed = map[boot.MAC]*stranger{}, map[boot.MAC]struct{}{}
	f.uptimeTable = store.Declare(opts.Store, store.Table[time.Duration]{Bucket: store.Uptime, Load: f.loadUptime})
	f.numberTable = store.Declare(opts.Store, store.Table[uint32]{Bucket: store.InstallNumbers, Load: f.loadNumbers})
	f.hostTable = store.Declare(opts.Store, store.Table[host.Host]{
		Bucket: store.Hosts, Load: f.loadHosts, Recover: host.Host.Recoverable, Consents: host.Host.Consents, Doubt: f.doubt,
	})
	return f
}

// inputs are the published values that one request is answered from. Among several
// clusters, cluster is zero until [Fleet.narrow] has chosen one.
type inputs struct {
	site    *site.Snapshot
	cluster ClusterFacts
}

func (f *Fleet) inputs() inputs { return f.inputsFor(f.opts.Site()) }

func (f *Fleet) inputsFor(snap *site.Snapshot) inputs {
	for i, view := range snap.Views() {
		if f.opts.Cluster(view.Cluster).Bootstrapped {
			snap = snap.Views()[i].AfterBootstrap()
		}
	}
	if snap.Config.Several() {
		return inputs{site: snap}
	}
	return f.inputsOf(snap)
}

// Site gives the snapshot that is in force.
func (f *Fleet) Site() *site.Snapshot { return f.inputs().site }

// GoAheads counts the go-aheads since bootd started.
func (f *Fleet) GoAheads() uint64 { return f.goAheads.Load() }

// Hold says why this box may start no install, or is zero.
func (f *Fleet) Hold() condition.Condition {
	if f.opts.Hold == nil {
		return condition.Condition{}
	}
	return f.opts.Hold()
}

// Fence gives nil if no other box has taken over.
func (f *Fleet) Fence(ctx context.Context) error { return f.opts.Store.Fence(ctx) }
