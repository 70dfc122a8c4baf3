package main

import (
	"cmp"
	"context"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/agentbin"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/cluster/gather"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the appliance until it is stopped",
		Example: "  bootd serve --interface eth1",
	}
	iface := cmd.Flags().String("interface", "", "the interface on the PXE VLAN, in place of the one in bootd.yaml")
	verbose := cmd.Flags().Bool("verbose", false, "also log what was ignored, and why")
	addJSON[logRecord](cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		lock, err := appliance.Lock(a.dir)
		if err != nil {
			return err
		}
		defer lock.Close()
		to := cmd.ErrOrStderr()
		if wantsJSON(cmd) {
			to = struct{ io.Writer }{to} // Only a terminal gets text.
		}
		log, endLog := newLogger(to, *verbose)
		defer endLog()
		stopping := sync.OnceFunc(func() { tellSystemd(log, daemon.SdNotifyStopping) })
		defer stopping()
		context.AfterFunc(cmd.Context(), stopping)
		err = appliance.Appliance{
			Dir: a.dir, Link: probe.FindLink, Neighbour: probe.Neighbour, Now: time.Now, Log: log,
			Override: func(cfg config.Config) config.Config {
				cfg.Interface = cmp.Or(*iface, cfg.Interface)
				return cfg
			},
			Port:      func(standard uint16) uint16 { return standard },
			Agent:     func(arch boot.Arch) ([]byte, error) { return agentbin.Get(string(arch)) },
			AgentPort: inventory.AgentPort, SSHPort: gather.SSHPort,
			Version: buildVersion(), Ready: func() { tellSystemd(log, daemon.SdNotifyReady) },
		}.Serve(cmd.Context())
		if err == nil {
			log.Info().Msg("stopped")
		}
		return err
	}
	return cmd
}

// logRecord has the fields that every line of the log has.
type logRecord struct {
	Level   string    `json:"level"`
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return cmp.Or(version, "unknown")
}

// tellSystemd does nothing unless NOTIFY_SOCKET is set.
func tellSystemd(log zerolog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn().Err(err).Str("state", state).Msg("cannot tell systemd")
	}
}
