// Package appliance starts and stops bootd's parts. It has no policy.
package appliance

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/tftp"
)

// Appliance is one site's bootd.
type Appliance struct {
	// Dir is the site directory, which the caller has locked.
	Dir     string
	Config  *config.Config
	Sockets Sockets
	// RuntimeDirs is where the markers of orders go. Nil means the usual places.
	RuntimeDirs []string
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	// AgentPort and SSHPort are where discovery agents and installed hosts answer.
	AgentPort, SSHPort uint16
	Now                func() time.Time
	Log                zerolog.Logger
	Version            string
	// Ready is called each time that every listener has come up.
	Ready func()

	// trouble is what is wrong with the interface. It is nil unless Serve watches that.
	trouble *atomic.Pointer[string]
}

type task func(context.Context) error

// Run serves until ctx ends or a part fails, and closes the sockets.
func (a Appliance) Run(ctx context.Context) (err error) {
	defer a.Sockets.close()
	var access *admin.Access
	if a.Config.Admin.IsValid() {
		if access, err = admin.LoadAccess(a.Dir, a.Config, a.Log); err != nil {
			return err
		}
	}
	database := store.NewBolt(filepath.Join(a.Dir, "state"))
	defer func() { err = errors.Join(err, database.Close()) }()
	state, err := core.Open(core.Options{
		Dir: a.Dir, Config: func() *config.Config { return a.Config }, Backend: database, RuntimeDirs: a.RuntimeDirs,
		Agent: a.Agent, Scrape: a.scrape, SSHPort: a.SSHPort, Now: a.Now, Log: a.Log,
	})
	if err != nil {
		return err
	}
	defer state.Close()
	for _, problem := range state.Problems() {
		a.Log.Warn().Msg(problem.Message)
	}

	parts, ctx := errgroup.WithContext(ctx)
	if a.Sockets.Probe != nil {
		prober := &ipam.Prober{IPAM: state.IPAM, Addresses: a.Sockets.Probe, Interface: &a.Sockets.Interface, Log: a.Log}
		parts.Go(func() error { return prober.Watch(ctx) })
		prober.FirstRound(ctx)
		parts.Go(func() error { return prober.Run(ctx) })
	}
	assetsDir := filepath.Join(a.Dir, "assets")
	answers := &answer.Answers{
		Core: state, AssetsDir: assetsDir, Agent: a.Agent, Log: a.Log,
		Builtin: answer.NewBuiltin(a.Config.Discovery, assetsDir, a.Agent, a.Log),
	}
	watcher := &cluster.Watcher{Fleet: state.Fleet, Registry: state.Clusters, Now: a.Now, Log: a.Log}
	requests := admin.NewRequestCounter()
	api := &admin.API{
		Dir: a.Dir, Core: state, Answers: answers, Cluster: watcher, Database: database.Copy,
		Version: a.Version, Unreachable: a.unreachable, Requests: requests, Log: a.Log,
	}
	for _, run := range append(a.tasks(answers, watcher, requests), a.adminTask(api, access)) {
		parts.Go(func() error { return run(ctx) })
	}
	a.Log.Info().Str("interface", a.Config.Interface).Stringer("address", a.Config.Address).
		Str("dhcp", string(a.Config.DHCP.Mode)).Uint16("http", a.Config.HTTPPort).Str("dir", a.Dir).Msg("serving")
	return parts.Wait()
}

func (a Appliance) tasks(answers *answer.Answers, watcher *cluster.Watcher, requests *prometheus.CounterVec) []task {
	httpServer := &http.Server{Backend: countedHTTP{answer.HTTP{Answers: answers}, requests}, URL: answers.URL(), Log: a.Log}
	tftpServer := &tftp.Server{
		Files: countedTFTP{answer.TFTP{Answers: answers}, requests},
		MTU:   a.Sockets.Interface.MTU, MaxBlockSize: a.Config.TFTPBlockSize, Log: a.Log,
	}
	tasks := []task{
		answers.Builtin.Run,
		watcher.Run,
		(&cluster.External{Fleet: answers.Fleet, Directory: answers.IPAM.Directory, Registry: answers.Clusters}).Run,
		answers.Core.Run,
		func(ctx context.Context) error { return httpServer.Serve(ctx, a.Sockets.HTTP) },
		func(ctx context.Context) error { return tftpServer.Serve(ctx, a.Sockets.TFTP) },
	}

	tasks = append(tasks, a.serviceTasks(answers, watcher, requests)...)
	if a.Config.DHCP.Mode != config.ModeOff {
		handler := countedDHCP{answer.DHCP{Answers: answers}, requests}
		server := &dhcp.Server{Address: a.Config.Address, Booter: handler, Log: a.Log}
		if a.Config.DHCP.Mode == config.ModeServer {
			server.Leases = handler
		}
		tasks = append(tasks,
			func(ctx context.Context) error { return server.Serve(ctx, a.Sockets.DHCP) },
			func(ctx context.Context) error { return server.ServePXE(ctx, a.Sockets.PXE) })
	}
	return tasks
}

func (a Appliance) adminTask(api *admin.API, access *admin.Access) task {
	socket := listenForCommands(a.Dir, a.Log)
	return func(ctx context.Context) error {
		return api.Serve(ctx, admin.Doors{Socket: socket, Access: access, TCP: a.Sockets.Admin}, a.Ready)
	}
}

func (a Appliance) scrape(ctx context.Context, address netip.Addr) (*inventory.Inventory, error) {
	return http.Scrape(ctx, netip.AddrPortFrom(address, a.AgentPort))
}
