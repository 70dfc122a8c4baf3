// Package appliance starts and stops bootd's parts, each on its own, as the
// settings and the interface change.
package appliance

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

// pollInterval is how often bootd.yaml and the interface are read, and a service
// that has failed is tried again.
const pollInterval = 500 * time.Millisecond

// Appliance is one site's bootd.
type Appliance struct {
	// Dir is the site directory, which the caller has locked.
	Dir string
	// Override adds what outranks bootd.yaml, such as flags, to each version of it.
	Override func(config.Config) config.Config
	// Link gives the interface with a name, as [probe.FindLink] does.
	Link func(name string) (probe.Link, error)
	// Neighbour gives the MAC that has an address on an interface, as [probe.Neighbour] does.
	Neighbour func(iface string, address netip.Addr) (boot.MAC, bool, error)
	// Port gives the port to open for a protocol whose standard one is given.
	Port func(standard uint16) uint16
	// RuntimeDirs is where the markers of orders go. Nil means the usual places.
	RuntimeDirs []string
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	// AgentPort and SSHPort are where discovery agents and installed hosts answer.
	AgentPort, SSHPort uint16
	Now                func() time.Time
	Log                zerolog.Logger
	Version            string
	// Ready is called once, when every service has been started or has failed.
	Ready func()
}

// server is an Appliance at work.
type server struct {
	Appliance
	state      atomic.Pointer[state]
	health     atomic.Pointer[admin.Health]
	supervisor *supervisor
	access     *admin.Access
	// probed ends once the pools have been probed, which comes before any offer.
	probed     context.Context
	markProbed context.CancelFunc

	// These are set after the first sockets are open, and before any is served.
	answers *answer.Answers
	api     *admin.API
	// counter is answers, for the store's goroutine, which starts sooner.
	counter atomic.Pointer[answer.Answers]
}

// Serve runs until ctx ends. At the start, bad settings or a port that machines
// need and that cannot be opened end it. Later they are problems in the status.
func (a Appliance) Serve(ctx context.Context) (err error) {
	first, err := a.firstState()
	if err != nil {
		return err
	}
	s := &server{Appliance: a, supervisor: newSupervisor()}
	s.state.Store(&first)
	s.health.Store(&admin.Health{})
	s.probed, s.markProbed = context.WithCancel(ctx)
	defer s.markProbed()
	defer s.supervisor.close()
	for _, svc := range s.machineServices(first) {
		if err := s.supervisor.open(svc); err != nil && !svc.separable {
			return err
		}
	}
	s.access, err = admin.LoadAccess(a.Dir, first.cfg, a.Log)
	if err != nil {
		return err
	}

	database, group := s.openStore(first.cfg)
	defer func() { err = errors.Join(err, database.Close()) }()
	facts, err := core.Open(core.Options{
		Dir: a.Dir, Config: func() *config.Config { return s.state.Load().cfg }, ConfigOutdated: s.outdated, Neighbour: s.neighbour,
		Backend: database, Group: group, RuntimeDirs: a.RuntimeDirs, Agent: a.Agent, Scrape: a.scrape, SSHPort: a.SSHPort, Now: a.Now, Log: a.Log,
	})
	if err != nil {
		return err
	}
	defer facts.Close()
	for _, problem := range facts.Problems() {
		a.Log.Warn().Msg(problem.Message)
	}
	s.answers = answer.New(facts, filepath.Join(a.Dir, "assets"), a.Agent, a.Log)
	s.counter.Store(s.answers)
	s.api = &admin.API{
		Dir: a.Dir, Core: facts, Answers: s.answers, Database: database.Database, Version: a.Version, Health: s.health.Load, Settle: s.settle, Log: a.Log,
	}

	parts, ctx := errgroup.WithContext(ctx)
	s.api.Start(ctx, parts)
	for _, run := range []func(context.Context) error{facts.Run, s.run} {
		parts.Go(func() error { return run(ctx) })
	}
	return parts.Wait()
}

// run follows the settings and the interface, and returns once every service has ended.
func (s *server) run(ctx context.Context) error {
	defer s.supervisor.close()
	now := *s.state.Load()
	s.reconcile(ctx, now)
	if now.probes() && now.holdsAddress {
		<-s.probed.Done()
	}
	s.Log.Info().Str("interface", now.cfg.Interface).Stringer("address", now.cfg.Address).
		Str("dhcp", string(now.cfg.DHCP.Mode)).Uint16("http", now.cfg.HTTPPort).Str("dir", s.Dir).Msg("serving")
	s.Ready()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		next := s.poll(*s.state.Load(), s.answers.Files.Snapshot())
		s.state.Store(&next)
		// A service reads the snapshot, so that must have the new settings first.
		if s.answers.Files.Snapshot().Config != next.cfg {
			s.answers.Files.Refresh()
		}
		s.reconcile(ctx, next)
	}, pollInterval)
	return nil
}

// reconcile brings the services in line with a state, and publishes what is wrong.
func (s *server) reconcile(ctx context.Context, now state) {
	needed := s.machineServices(now)
	wanted := slices.Concat(needed, s.ownServices(now))
	s.supervisor.reconcile(ctx, wanted)

	problems, unserved := now.problems(), ""
	for i, svc := range wanted {
		err := s.supervisor.faults[svc.name]
		if err == nil {
			continue
		}
		problems = append(problems, site.Problem{File: config.FileName, Message: err.Error(), Warning: i >= len(needed)})
		if i < len(needed) {
			unserved = err.Error()
		}
	}
	if group := s.answers.Group; group != nil {
		problems = append(problems, group.Problems()...)
	}
	last := s.health.Swap(&admin.Health{Problems: problems, RestartDue: now.restartDue, Unserved: unserved})
	site.LogNews(s.Log, last.Problems, problems, "bootd needs attention")
	if len(last.Problems) > 0 && len(problems) == 0 {
		s.Log.Info().Msg("the settings, the interface and the listeners are in order again")
	}
}

// settle judges an edit of bootd.yaml as a poll would, and puts nothing in force.
func (s *server) settle(file *config.Config) (*config.Config, []string, error) {
	now := *s.state.Load()
	edited, restartDue := now.settings.Apply(s.Override(*file))
	if err := newConflict(s.answers.Files.Snapshot(), &now.settings, &edited); err != nil {
		return nil, nil, err
	}
	err := now.use(edited, now.link)
	return now.cfg, restartDue, err
}

// outdated reports whether cfg is about to be replaced, or may be.
func (s *server) outdated(cfg *config.Config) bool {
	now := s.state.Load()
	return cfg != now.cfg || now.file.Saving()
}

func (s *server) neighbour(address netip.Addr) (boot.MAC, bool, error) {
	return s.Neighbour(s.state.Load().link.Name, address)
}

func (a Appliance) scrape(ctx context.Context, address netip.Addr) (*inventory.Inventory, error) {
	return http.Scrape(ctx, netip.AddrPortFrom(address, a.AgentPort))
}
