package ipam

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/ipam/probe"
)

const (
	probeRound = time.Second
	// answerWait is how long the first probes get to be answered.
	answerWait = 300 * time.Millisecond
	rivalRound = 10 * time.Minute
)

// Prober tells a DHCP server what else is on its network.
type Prober struct {
	IPAM      *IPAM
	Addresses *probe.Addresses
	Interface *net.Interface
	Log       zerolog.Logger
}

// Watch passes on the answers to probes until ctx ends.
func (p *Prober) Watch(ctx context.Context) error {
	return p.Addresses.Watch(ctx, func(s probe.Sighting) { p.IPAM.inUse(s.Address, s.MAC) })
}

// FirstRound probes the pools and waits for answers. It comes before any offer.
func (p *Prober) FirstRound(ctx context.Context) {
	p.probe(ctx)
	select {
	case <-time.After(answerWait):
	case <-ctx.Done():
	}
}

// Run keeps probing, and looking for other DHCP servers, until ctx ends.
func (p *Prober) Run(ctx context.Context) error {
	var rounds sync.WaitGroup
	rounds.Go(func() { wait.UntilWithContext(ctx, p.probe, probeRound) })
	rounds.Go(func() { wait.UntilWithContext(ctx, p.findRivals, rivalRound) })
	rounds.Wait()
	return nil
}

func (p *Prober) probe(ctx context.Context) {
	if err := p.Addresses.Ask(ctx, p.IPAM.unprobed()); err != nil && ctx.Err() == nil {
		p.Log.Debug().Err(err).Msg("an address is offered unprobed")
	}
}

func (p *Prober) findRivals(ctx context.Context) {
	servers, err := probe.DHCPServers(ctx, p.Interface)
	if err != nil && ctx.Err() == nil {
		p.Log.Warn().Err(err).Msg("cannot look for other DHCP servers")
	}
	for _, server := range servers {
		p.Log.Warn().Stringer("server", server).
			Msg("another DHCP server answers on this VLAN, so machines may take its addresses: stop it, or set `dhcp.mode: proxy`")
	}
}
