// Package fleet is the only writer of hosts and leases. It steps them, commits
// them and answers questions about them from memory.
//
// A change is made in memory first, and whoever asked for it waits for the
// commit before answering. Changes that arrive together share a commit.
package fleet

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Store is where records last.
type Store interface {
	Load() (store.Contents, error)
	Commit(store.Records) error
}

// Options are a fleet's surroundings.
type Options struct {
	Config *config.Config
	Store  Store
	Site   *site.Snapshot
	// Scrape reads the inventory of the agent at an address.
	Scrape func(context.Context, netip.Addr) (*inventory.Inventory, error)
	// Agent gives the agent that an install of an architecture would run.
	Agent func(boot.Arch) ([]byte, error)
	// Dir is the site directory.
	Dir string
	// SSHKey is bootd's own, which installed hosts accept. It may be nil.
	SSHKey  ssh.Signer
	SSHPort uint16
	Now     func() time.Time
	Log     zerolog.Logger
}

// Fleet is every host and lease of a site.
type Fleet struct {
	// warnings is for faults that every packet would repeat.
	warnings zerolog.Logger
	// granting counts the grants that wait for the disk.
	granting atomic.Int32
	// merging has a token for each config that is being merged, which takes much memory.
	merging chan struct{}

	opts       Options
	subnets    []config.Subnet
	taken      []config.Use
	wakeWriter chan struct{}
	wakeDrafts chan struct{}
	wakeMerges chan struct{}
	scrapes    chan scrapeJob
	started    time.Time

	mu    sync.RWMutex
	files *files
	// down is why nothing can be stored now, or nil.
	down error
	// key is nil until the store has been read.
	key        []byte
	hosts      map[string]*record
	byMAC      map[boot.MAC]*record
	byAddress  map[netip.Addr]*record
	keptNames  keepers[string]
	keptIPs    keepers[netip.Addr]
	leases     *lease.Table
	retired    map[boot.MAC]*uint32
	milestones map[string]*time.Time
	obstacle   condition.Condition
	// clock is the time at the last commit.
	clock time.Time
	// directory is nil when it is out of date.
	directory atomic.Pointer[Directory]
	// mirrorDue is true when the mirror may be out of date.
	mirrorDue bool
	// ready has the names of the cluster's Ready nodes.
	ready   map[string]bool
	pending *commit
	// writing is the commit that is on its way to the disk, if any.
	writing *commit
	// behind has the hosts whose timelines are yet to be written: true for a
	// new entry, and false for a repeat.
	behind map[string]bool
	// redraft has the hosts whose drafts may be out of date.
	redraft map[string]struct{}
	// downloads has the files that are on their way to each machine, oldest first.
	downloads map[*record][]*transfer
	steps     map[timeline.Kind]uint64
	attempts  uint64
	// feed is nil while nobody follows the fleet.
	feed *Feed
}

// New reads the store. If that fails, the fleet starts without it, offers no
// boot file, and keeps trying. Only a store of a newer format is an error.
func New(opts Options) (*Fleet, error) {
	f := &Fleet{
		opts:       opts,
		warnings:   opts.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
		started:    opts.Now(),
		subnets:    opts.Config.Subnets(),
		taken:      opts.Config.Taken(),
		merging:    make(chan struct{}, runtime.GOMAXPROCS(0)),
		wakeWriter: make(chan struct{}, 1),
		wakeDrafts: make(chan struct{}, 1),
		wakeMerges: make(chan struct{}, 1),
		scrapes:    make(chan scrapeJob, MaxHosts),
		downloads:  map[*record][]*transfer{},
		steps:      map[timeline.Kind]uint64{},
	}
	f.files = f.index(opts.Site)
	if opts.Config.UsesOtherServices() {
		f.obstacle = condition.Condition{Code: condition.DNS, Cause: "the site's own DNS and balancer are being checked", Cure: "wait a moment"}
	}
	contents, err := opts.Store.Load()
	if errors.Is(err, store.ErrNewer) {
		return nil, err
	}
	if err != nil {
		contents.Records = store.NewRecords()
	}
	f.setDown(err)
	f.reset(contents)
	return f, nil
}

// Run commits, scrapes, restarts and writes drafts until ctx ends. Stop the callers
// first, so that the last commit has all of their changes.
func (f *Fleet) Run(ctx context.Context) error {
	var g errgroup.Group
	g.Go(func() error { f.runWriter(ctx); return nil })
	g.Go(func() error { f.runDrafts(ctx); return nil })
	g.Go(func() error { f.runMerges(ctx); return nil })
	g.Go(func() error { f.runRestarts(ctx); return nil })
	g.Go(func() error { f.runScrapes(ctx); return nil })
	return g.Wait()
}

// reset puts the store's contents in place of all that is in memory.
func (f *Fleet) reset(c store.Contents) {
	for _, r := range f.hosts {
		f.touch(r)
	}
	f.key, f.retired, f.milestones = c.Key, c.Retired, c.Milestones
	f.hosts, f.byMAC, f.byAddress = map[string]*record{}, map[boot.MAC]*record{}, map[netip.Addr]*record{}
	f.keptNames, f.keptIPs = keepers[string]{}, keepers[netip.Addr]{}
	f.pending, f.behind, f.redraft = newCommit(), map[string]bool{}, map[string]struct{}{}

	f.resumeLeases(c)
	for id, h := range c.Hosts {
		r := &record{host: *h, stored: true}
		if timeline := c.Timelines[id]; timeline != nil {
			r.timeline = *timeline
		}
		f.add(r)
		f.markDraft(id)
	}
	if c.New || c.Key == nil {
		f.recall()
	}
	for _, id := range c.Doubted {
		f.note(f.hosts[id], timeline.KindOrder, "the order waits to be confirmed: this box has restarted, or its files were restored or copied")
	}
	f.setSite(f.files.read)
}

// Down says why nothing can be stored now, or gives nil.
func (f *Fleet) Down() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.down
}

// Key gives the key that signs install URLs, or why it cannot be used now.
func (f *Fleet) Key() ([]byte, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.key, f.down
}

func wake(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
