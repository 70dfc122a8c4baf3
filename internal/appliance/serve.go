package appliance

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bootd/bootd/internal/site/config"
)

// lookInterval is how often what bootd stands on is looked at.
const lookInterval = 500 * time.Millisecond

// Serve opens the ports of Config, which is not yet resolved, and runs until ctx
// ends or a part fails. When the interface changes under it, it starts all parts
// again, since the address is in nearly everything that they answer.
func (a Appliance) Serve(ctx context.Context) error {
	settings := *a.Config
	run, err := a.listen(settings)
	for err == nil {
		if err = run.runUntilOutdated(ctx, settings); err != nil || ctx.Err() != nil {
			break
		}
		run, err = a.listen(settings)
		// Nobody is there to read a refusal, as somebody is at the first start.
		for said := ""; err != nil; run, err = a.listen(settings) {
			if err.Error() != said {
				said = err.Error()
				a.Log.Error().Err(err).Msg("cannot serve again; still trying")
			}
			if !pause(ctx) {
				return nil
			}
		}
	}
	return err
}

func (a Appliance) listen(settings config.Config) (run Appliance, err error) {
	a.Config, a.trouble = &settings, new(atomic.Pointer[string])
	a.trouble.Store(new(""))
	a.Sockets, err = Listen(a.Config)
	return a, err
}

func (a Appliance) runUntilOutdated(ctx context.Context, settings config.Config) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	again := func(why string) {
		a.Log.Warn().Str("interface", settings.Interface).Msg(why + ", so bootd starts its parts again")
		stop()
	}
	watching.Go(func() { a.watchInterface(ctx, settings, again) })
	return a.Run(ctx)
}

// watchInterface leaves the parts running while there is nothing better to serve
// on, so that commands and the dashboard go on.
func (a Appliance) watchInterface(ctx context.Context, settings config.Config, again func(why string)) {
	trouble, gone := "", false
	for pause(ctx) {
		cfg, before := settings, trouble
		iface, err := Resolve(&cfg)
		switch {
		case err != nil:
			if trouble = err.Error(); !exists(settings.Interface) {
				trouble, gone = "interface "+settings.Interface+" is gone: bring it back", true
			}
		case gone || iface.Index != a.Sockets.Interface.Index:
			again("the interface was made again")
			return
		case cfg.Address != a.Config.Address:
			again("the interface's address has changed from " + a.Config.Address.String() + " to " + cfg.Address.String())
			return
		case cfg.Network.CIDR != a.Config.Network.CIDR || !slices.Equal(balanced(&cfg), balanced(a.Config)) ||
			iface.MTU != a.Sockets.Interface.MTU || !slices.Equal(iface.HardwareAddr, a.Sockets.Interface.HardwareAddr):
			again("the interface's settings have changed")
			return
		case iface.Flags&net.FlagUp == 0:
			trouble = "interface " + iface.Name + " is down: run `ip link set " + iface.Name + " up`"
		case iface.Flags&net.FlagRunning == 0:
			trouble = "interface " + iface.Name + " has no carrier: check its cable and the switch"
		default:
			trouble = ""
		}
		switch a.trouble.Store(new(trouble)); trouble {
		case before:
		case "":
			a.Log.Info().Str("interface", iface.Name).Msg("the interface is back")
		default:
			a.Log.Error().Str("error", trouble).Msg("no machine reaches bootd until the interface is mended; it then goes on by itself")
		}
	}
}

func (a Appliance) unreachable() string {
	if a.trouble == nil {
		return ""
	}
	return *a.trouble.Load()
}

func exists(name string) bool {
	all, err := net.Interfaces()
	return err != nil || slices.ContainsFunc(all, func(iface net.Interface) bool { return iface.Name == name })
}

// balanced gives the addresses on which bootd is the balancer.
func balanced(cfg *config.Config) (own []netip.AddrPort) {
	if cfg.Cluster != nil {
		for _, front := range cfg.Cluster.Fronts() {
			if front.Own {
				own = append(own, front.Address)
			}
		}
	}
	return own
}

// pause waits for the next look, and reports whether ctx lasts.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(lookInterval):
		return true
	case <-ctx.Done():
		return false
	}
}
