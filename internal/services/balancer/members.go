package balancer

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A member is a backend in a pool. The pool's mutex guards all that changes.
type member struct {
	Address     netip.AddrPort
	Up          bool
	Connections int
	// life ends the member's checks and connections when end is called.
	life context.Context
	end  context.CancelFunc
	// removed is when it left the list, or zero.
	removed time.Time
	// lastPick is the pool's count of picks when this member was last chosen.
	lastPick uint64
}

func (m *member) listed() bool { return m.removed.IsZero() }

// follow keeps the members in step with Backends until ctx ends.
func (p *Pool) follow(ctx context.Context) {
	var checks sync.WaitGroup
	defer checks.Wait()
	startupEnds := time.Now().Add(p.limits.startup)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, m := range p.update(ctx, p.Backends()) {
			checks.Go(func() { p.watch(m, startupEnds) })
		}
	}, p.limits.poll)
}

func (p *Pool) update(ctx context.Context, addresses []netip.AddrPort) (added []*member) {
	wanted := make(map[netip.AddrPort]bool, len(addresses))
	for _, address := range addresses {
		wanted[address] = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members = slices.DeleteFunc(p.members, func(m *member) bool {
		switch {
		case wanted[m.Address]:
			delete(wanted, m.Address)
			m.removed = time.Time{}
		case m.listed():
			m.removed = time.Now()
		case time.Since(m.removed) >= p.limits.drain:
			m.end()
			return true
		}
		return false
	})
	for address := range wanted {
		m := &member{Address: address}
		m.life, m.end = context.WithCancel(ctx)
		added = append(added, m)
	}
	p.members = append(p.members, added...)
	return added
}

// Count says how many backends are up, and how many are down. One that drains is neither.
func (p *Pool) Count() (up, down int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		switch {
		case !m.listed():
		case m.Up:
			up++
		default:
			down++
		}
	}
	return up, down
}

// pick counts a connection to the best healthy member not yet tried, if any.
func (p *Pool) pick(source netip.Addr, tried []*member) *member {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *member
	var bestCost uint64
	for _, m := range p.members {
		if !m.Up || !m.listed() || slices.Contains(tried, m) {
			continue
		}
		cost := uint64(m.Connections)
		if p.Sticky {
			cost = distance(source, m.Address)
		}
		if best == nil || cost < bestCost || cost == bestCost && m.lastPick < best.lastPick {
			best, bestCost = m, cost
		}
	}
	if best != nil {
		p.picks++
		best.lastPick = p.picks
		best.Connections++
	}
	return best
}

func (p *Pool) release(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.Connections--
}

// distance is a rendezvous hash: a source's nearest backend stays its nearest
// when others leave, and across restarts.
func distance(source netip.Addr, backend netip.AddrPort) uint64 {
	from, to := source.As16(), backend.Addr().As16()
	hash := fnv.New64a()
	hash.Write(from[:])
	hash.Write(to[:])
	// FNV alone spreads neighbouring addresses badly.
	return rand.NewPCG(uint64(backend.Port()), hash.Sum64()).Uint64()
}
