package ipam

import (
	"context"
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	probeRound = time.Second
	// answerWait is how long the first probes get to be answered.
	answerWait = 300 * time.Millisecond
	rivalRound = 10 * time.Minute
)

// Probe finds other devices on reserved addresses until ctx ends. If bootd is the DHCP
// server, it also does so for the pools, and warns of other servers. It calls probed once
// the first probes have had time to be answered.
func (m *IPAM) Probe(ctx context.Context, addresses *probe.Addresses, iface *net.Interface, probed func()) error {
	ask := func(ctx context.Context) {
		if err := addresses.Ask(ctx, append(m.unprobed(), m.reservedDue()...)); err != nil && ctx.Err() == nil {
			m.opts.Log.Debug().Err(err).Msg("an address is offered unprobed")
		}
	}
	var rounds sync.WaitGroup
	defer rounds.Wait()
	rounds.Go(func() {
		ask(ctx)
		time.Sleep(answerWait)
		probed()
		rounds.Go(func() { wait.UntilWithContext(ctx, ask, probeRound) })
		if m.opts.Config().DHCP.Mode == config.ModeServer {
			wait.UntilWithContext(ctx, func(ctx context.Context) { m.findRivals(ctx, iface) }, rivalRound)
		}
	})
	return addresses.Watch(ctx, func(s probe.Sighting) {
		m.inUse(s.Address, s.MAC)
		m.noteOccupant(s)
	})
}

func (m *IPAM) findRivals(ctx context.Context, iface *net.Interface) {
	offers, err := probe.DHCPServers(ctx, iface)
	if err != nil && ctx.Err() == nil {
		m.opts.Log.Warn().Err(err).Msg("cannot look for other DHCP servers")
	}
	for _, offer := range offers {
		m.opts.Log.Warn().Stringer("server", offer.Server).
			Msg("another DHCP server answers on this VLAN, so machines may take its addresses: stop it, or set `dhcp.mode: proxy`")
	}
}
