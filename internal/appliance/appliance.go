// Package appliance starts and stops bootd's parts. It has no policy.
package appliance

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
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
	// RuntimeDirs is where the witnesses of orders go. Nil means the usual places.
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
	// records is set by Serve, so that orders outlast a restart of the parts even
	// on a box without a runtime directory.
	records *store.Bolt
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
	files, err := site.Open(a.Dir, a.Config, a.Now, a.Log)
	if err != nil {
		return err
	}
	records := cmp.Or(a.records, a.newStore())
	defer func() { err = errors.Join(err, records.Close()) }()
	key, err := a.sshKey()
	var warnings []site.Problem
	if err != nil {
		const noKey = "bootd has no SSH key, so it cannot restart installed hosts by SSH"
		a.Log.Warn().Err(err).Msg(noKey)
		warnings = append(warnings, site.Problem{File: "state/ssh.key", Message: noKey + ": " + err.Error(), Warning: true})
	}
	if err := records.CheckRuntimeDirs(); err != nil {
		message := "bootd has no runtime directory (" + err.Error() + "), so open orders will wait to be confirmed after it restarts: " +
			"set $RUNTIME_DIRECTORY to a directory on a tmpfs that only bootd's user can write"
		a.Log.Warn().Msg(message)
		warnings = append(warnings, site.Problem{File: "state", Message: message, Warning: true})
	}
	hosts, err := fleet.New(fleet.Options{
		Config: a.Config, Store: records, Site: files.Snapshot(), Dir: a.Dir,
		SSHKey: key, SSHPort: a.SSHPort, Scrape: a.scrape, Agent: a.Agent, Now: a.Now, Log: a.Log,
	})
	if err != nil {
		return err
	}

	files.SetKept(func() map[boot.MAC]site.Kept {
		kept := map[boot.MAC]site.Kept{}
		for mac, id := range hosts.Identities() {
			kept[mac] = site.Kept{Hostname: id.Hostname, IP: id.IP}
		}
		return kept
	})

	// The fleet outlives the parts that call it, so that it commits their last changes.
	fleetCtx, stopFleet := context.WithCancel(context.WithoutCancel(ctx))
	var outer errgroup.Group
	outer.Go(func() error { return hosts.Run(fleetCtx) })
	parts, ctx := errgroup.WithContext(ctx)
	if a.Sockets.Probe != nil {
		lookout := &answer.Lookout{Fleet: hosts, Addresses: a.Sockets.Probe, Interface: &a.Sockets.Interface, Log: a.Log}
		parts.Go(func() error { return lookout.Watch(ctx) })
		lookout.FirstRound(ctx)
		parts.Go(func() error { return lookout.Run(ctx) })
	}
	watcher, requests := &cluster.Watcher{Config: a.Config, Fleet: hosts, Now: a.Now, Log: a.Log}, admin.NewRequestCounter()
	api := &admin.API{
		Dir: a.Dir, Config: a.Config, Fleet: hosts, Cluster: watcher, Site: files, Store: records,
		Version: a.Version, Warnings: warnings, Unreachable: a.unreachable, Requests: requests, Log: a.Log,
	}
	for _, run := range append(a.tasks(files, hosts, watcher, requests), a.adminTask(api, access)) {
		parts.Go(func() error { return run(ctx) })
	}
	a.Log.Info().Str("interface", a.Config.Interface).Stringer("address", a.Config.Address).
		Str("dhcp", string(a.Config.DHCP.Mode)).Uint16("http", a.Config.HTTPPort).Str("dir", a.Dir).Msg("serving")
	err = parts.Wait()
	stopFleet()
	return errors.Join(err, outer.Wait())
}

func (a Appliance) tasks(files *site.Watcher, hosts *fleet.Fleet, watcher *cluster.Watcher, requests *prometheus.CounterVec) []task {
	assetsDir := filepath.Join(a.Dir, "assets")
	answers := &answer.Answers{
		Config: a.Config, Fleet: hosts, AssetsDir: assetsDir, Agent: a.Agent, Log: a.Log,
		Builtin: answer.NewBuiltin(a.Config.Discovery, assetsDir, a.Agent, a.Log),
	}
	httpServer := &http.Server{Backend: countedHTTP{answer.HTTP{Answers: answers}, requests}, URL: answers.URL(), Log: a.Log}
	tftpServer := &tftp.Server{
		Files: countedTFTP{answer.TFTP{Answers: answers}, requests},
		MTU:   a.Sockets.Interface.MTU, MaxBlockSize: a.Config.TFTPBlockSize, Log: a.Log,
	}
	tasks := []task{
		answers.Builtin.Run,
		watcher.Run,
		func(ctx context.Context) error { return files.Run(ctx, hosts.SetSite) },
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

func (a Appliance) newStore() *store.Bolt {
	return store.New(filepath.Join(a.Dir, "state"), a.RuntimeDirs...)
}

func (a Appliance) sshKey() (ssh.Signer, error) {
	return power.LoadKey(filepath.Join(a.Dir, "state", "ssh.key"))
}

func (a Appliance) scrape(ctx context.Context, address netip.Addr) (*inventory.Inventory, error) {
	return http.Scrape(ctx, netip.AddrPortFrom(address, a.AgentPort))
}
