// Package core joins the owners of a site's facts. It opens no port.
package core

import (
	"context"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/discovery"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/notify"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Options are a site's surroundings.
type Options struct {
	// Dir is the site directory.
	Dir string
	// Config gives the settings that are in force. Nobody changes what it has given.
	Config func() *config.Config
	// ConfigOutdated reports whether bootd.yaml may no longer give these settings. It may be nil.
	ConfigOutdated func(*config.Config) bool
	Backend        store.Backend
	// Group is nil unless the backend is its own.
	Group *failover.Group
	// RuntimeDirs is where the markers of orders go. Nil means the usual places.
	RuntimeDirs []string
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	// Scrape reads the inventory of the discovery agent at an address.
	Scrape func(context.Context, netip.Addr) (*inventory.Inventory, error)
	// Neighbour gives the MAC that has an address on bootd's own link, if one does.
	Neighbour func(netip.Addr) (mac boot.MAC, found bool, err error)
	// SSHPort is where installed hosts answer.
	SSHPort uint16
	Now     func() time.Time
	Log     zerolog.Logger
}

// Core is one site. [ReadOnly] sets only the first five fields.
type Core struct {
	Store     *store.Store
	Timelines *timeline.Log
	IPAM      *ipam.IPAM
	Clusters  *cluster.Registry
	Fleet     *fleet.Fleet

	Files     *site.Watcher
	Agents    *discovery.Agents
	Restarter *restart.Restarter
	Watchers  *cluster.Watchers
	Ops       *ops.Runner
	Notifier  *notify.Notifier
	// Group is nil for a store in bbolt.
	Group *failover.Group

	opts Options
	// keyMu guards sshKey, which is nil until it is known to be the site's.
	keyMu  sync.Mutex
	sshKey ssh.Signer
}

func newCore(opts Options, snapshot func() *site.Snapshot) *Core {
	c := &Core{opts: opts, Group: opts.Group}
	c.Store = store.New(store.Options{Dir: c.statePath(""), Backend: opts.Backend, RuntimeDirs: opts.RuntimeDirs, Now: opts.Now, Log: opts.Log})
	c.Timelines = timeline.NewLog(c.Store, opts.Now, opts.Log)
	c.IPAM = ipam.New(ipam.Options{Store: c.Store, Config: opts.Config, Now: opts.Now, Log: opts.Log})
	c.Clusters = cluster.NewRegistry(c.Store, opts.Now)
	c.Fleet = fleet.New(fleet.Options{
		Store: c.Store, IPAM: c.IPAM, Timelines: c.Timelines, Agent: opts.Agent, Neighbour: opts.Neighbour, Now: opts.Now, Log: opts.Log,
		Site: snapshot, Cluster: func(files site.Cluster) fleet.ClusterFacts { return c.Clusters.Of(files).ClusterFacts },
		Operation: c.operationOf, Hold: c.hold,
	})
	return c
}

func (c *Core) hold() condition.Condition {
	if c.Group == nil {
		return condition.Condition{}
	}
	return c.Group.Files.Hold()
}

func (c *Core) operationOf(macs []boot.MAC) fleet.Operation {
	if c.Ops == nil {
		return fleet.Operation{}
	}
	return c.Ops.OperationOf(macs)
}

func (c *Core) statePath(name string) string { return filepath.Join(c.opts.Dir, "state", name) }

// Open reads the store and the site's files. The caller must Close the core.
func Open(opts Options) (c *Core, err error) {
	c = newCore(opts, func() *site.Snapshot { return c.Files.Snapshot() })
	c.Agents = discovery.New(discovery.Options{
		Dir: opts.Dir, Fleet: c.Fleet, IPAM: c.IPAM, Timelines: c.Timelines, Scrape: opts.Scrape, Now: opts.Now, Log: opts.Log,
	})
	c.Restarter = &restart.Restarter{Dir: opts.Dir, Fleet: c.Fleet, IPAM: c.IPAM, Agents: c.Agents, SSHKey: c.SSHKey, SSHPort: opts.SSHPort, Now: opts.Now}
	c.Watchers = &cluster.Watchers{Fleet: c.Fleet, Directory: c.IPAM.Directory, Registry: c.Clusters, Now: opts.Now, Log: opts.Log}
	c.Ops = ops.New(ops.Options{
		Dir: opts.Dir, Store: c.Store, Fleet: c.Fleet, IPAM: c.IPAM, Watchers: c.Watchers, Restarter: c.Restarter,
		Files: func() *site.Watcher { return c.Files }, Now: opts.Now, Log: opts.Log,
	})
	c.Notifier = notify.New(notify.Options{
		Store: c.Store, Webhooks: func() []config.Webhook { return opts.Config().Notify }, Look: c.look, Now: opts.Now, Log: opts.Log,
	})
	if c.Group != nil {
		c.Group.Declare(c.Store)
	}
	if err := c.Store.Open(); err != nil {
		return nil, err
	}
	c.Files, err = site.Open(site.Options{Dir: opts.Dir, Config: opts.Config, ConfigOutdated: opts.ConfigOutdated, IPAM: c.IPAM, Now: opts.Now, Log: opts.Log})
	if err != nil {
		c.Close()
		return nil, err
	}
	if c.Group != nil {
		c.Group.Files.Follow(c.Files)
	}
	return c, nil
}

// look gives what the notifier may tell of.
func (c *Core) look() notify.Site {
	s := notify.Site{Hosts: c.Fleet.HostsWithRoles(), Operations: c.Ops.Operations()}
	for _, view := range c.Fleet.Site().Views() {
		s.Clusters = append(s.Clusters, c.Watchers.Of(view).Status())
	}
	if c.opts.Config().Failover.On() {
		s.Group = new(c.Group.Status())
	}
	return s
}

// ReadOnly gives a site as a bootd without its database knows it: from the files
// as they are and the recovery copy. It writes nothing, and is neither run nor closed.
func ReadOnly(dir string, cfg *config.Config, agent func(boot.Arch) ([]byte, error), now func() time.Time) *Core {
	var snapshot *site.Snapshot
	opts := Options{Dir: dir, Config: func() *config.Config { return cfg }, Agent: agent, Now: now, Log: zerolog.Nop()}
	c := newCore(opts, func() *site.Snapshot { return snapshot })
	_ = c.Store.Open() // Only a backend can make it fail.
	snapshot = site.LoadWith(dir, cfg, c.IPAM, nil)
	return c
}

// Run follows the files, the time, the machines and the clusters until ctx ends.
func (c *Core) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{c.Files.Run, c.Fleet.Run, c.Agents.Run, c.Restarter.Run, c.Watchers.Run, c.Ops.Run, c.Notifier.Run} {
		g.Go(func() error { return run(ctx) })
	}
	return g.Wait()
}

// Close makes the last commit. Run, and all who call the core, must have ended.
func (c *Core) Close() {
	c.Store.Queue(c.Timelines.SaveAll)
	c.Store.Close()
}

// SSHKey gives the key with which bootd restarts installed hosts. Until it has
// one, each call tries to read or make it, as a full disk may have been mended.
func (c *Core) SSHKey() (key ssh.Signer, err error) {
	c.keyMu.Lock()
	defer c.keyMu.Unlock()
	if c.sshKey != nil {
		return c.sshKey, nil
	}
	// Until this box has had a shared store, the file may yet be replaced from there.
	final := !c.Store.Passive()
	key, err = power.LoadKey(c.statePath("ssh.key"))
	if final {
		c.sshKey = key
	}
	return key, err
}
