package answer

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam/probe"
)

const (
	probeRound = time.Second
	// answerWait is how long the first probes get to be answered.
	answerWait = 300 * time.Millisecond
	rivalRound = 10 * time.Minute
)

// Lookout tells a DHCP server what else is on its network.
type Lookout struct {
	Fleet     *fleet.Fleet
	Addresses *probe.Addresses
	Interface *net.Interface
	Log       zerolog.Logger
}

// Watch passes on the answers to probes until ctx ends.
func (l *Lookout) Watch(ctx context.Context) error {
	return l.Addresses.Watch(ctx, func(s probe.Sighting) { l.Fleet.InUse(s.Address, s.MAC) })
}

// FirstRound probes the pools and waits for answers. It comes before any offer.
func (l *Lookout) FirstRound(ctx context.Context) {
	l.probe(ctx)
	select {
	case <-time.After(answerWait):
	case <-ctx.Done():
	}
}

// Run keeps probing, and looking for other DHCP servers, until ctx ends.
func (l *Lookout) Run(ctx context.Context) error {
	var rounds sync.WaitGroup
	rounds.Go(func() { every(ctx, probeRound, l.probe) })
	rounds.Go(func() { every(ctx, rivalRound, l.findRivals) })
	rounds.Wait()
	return nil
}

func (l *Lookout) probe(ctx context.Context) {
	if err := l.Addresses.Ask(ctx, l.Fleet.Unprobed()); err != nil && ctx.Err() == nil {
		l.Log.Debug().Err(err).Msg("an address is offered unprobed")
	}
}

func (l *Lookout) findRivals(ctx context.Context) {
	servers, err := probe.DHCPServers(ctx, l.Interface)
	if err != nil && ctx.Err() == nil {
		l.Log.Warn().Err(err).Msg("cannot look for other DHCP servers")
	}
	for _, server := range servers {
		l.Log.Warn().Stringer("server", server).
			Msg("another DHCP server answers on this VLAN, so machines may take its addresses: stop it, or set `dhcp.mode: proxy`")
	}
}

// every calls do now, and then at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		do(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
