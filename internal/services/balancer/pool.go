// Package balancer spreads TCP connections over the backends that are healthy.
package balancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// limits are a Pool's times and bounds.
type limits struct {
	// poll is the time between calls to Backends.
	poll time.Duration
	// tcpInterval and readyzInterval are the times between checks.
	tcpInterval, readyzInterval time.Duration
	// startup is how long after Serve begins one good check is enough.
	startup time.Duration
	// drain is how long a removed backend keeps its connections.
	drain       time.Duration
	connections int
}

var defaultLimits = limits{
	poll:           250 * time.Millisecond,
	tcpInterval:    time.Second,
	readyzInterval: 2 * time.Second,
	startup:        5 * time.Second,
	drain:          10 * time.Second,
	connections:    16384,
}

// acceptPause keeps a lack of descriptors from using a whole core.
const acceptPause = 50 * time.Millisecond

// Pool balances one port.
type Pool struct {
	Name string
	// Backends is asked four times a second. A backend that leaves the list gets
	// no new connections, and its open ones are cut after ten seconds. One that
	// only fails its check keeps them.
	Backends func() []netip.AddrPort
	Check    Check
	// Sticky keeps each source address on one backend while that is healthy.
	// Otherwise the backend with the fewest connections gets the next.
	Sticky bool
	// Admit is asked at each connection whether its source may connect; nil admits anyone.
	Admit func(source netip.Addr) bool
	// Source is where connections to backends come from, so that they outlast the
	// box's other addresses. Zero leaves it to the kernel.
	Source netip.Addr
	Log    zerolog.Logger

	limits limits
	// warnings is for faults that every connection would repeat.
	warnings zerolog.Logger

	mu sync.Mutex
	// members includes those that drain.
	members []*member
	// picks counts the choices made, so that equals take turns.
	picks uint64
}

// Serve balances until ctx ends. Then it closes the listener and every
// connection, waits for its goroutines, and returns nil. A Pool serves only once.
func (p *Pool) Serve(ctx context.Context, listener net.Listener) error {
	p.limits = cmp.Or(p.limits, defaultLimits)
	p.warnings = p.Log.With().Str("pool", p.Name).Logger().Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})
	// Refusals are sampled apart, so that a flood of them cannot crowd out the warnings.
	refusals := p.warnings.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks.Go(func() { p.follow(ctx) })
	defer listener.Close()
	context.AfterFunc(ctx, func() { listener.Close() })

	slots := make(chan struct{}, p.limits.connections)
	for {
		conn, err := listener.Accept()
		switch closed := errors.Is(err, net.ErrClosed); {
		case closed && ctx.Err() != nil:
			return nil
		case closed:
			return fmt.Errorf("balance %s: %w", p.Name, err)
		case err != nil:
			p.warnings.Warn().Err(err).Msg("cannot accept a connection; trying again")
			time.Sleep(acceptPause)
			continue
		}
		// Only between two bare TCP connections does io.Copy splice.
		client, ok := conn.(*net.TCPConn)
		if !ok {
			conn.Close()
			return fmt.Errorf("balance %s: %s is not a plain TCP listener", p.Name, listener.Addr())
		}
		source := client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		if p.Admit != nil && !p.Admit(source) {
			refusals.Warn().Stringer("client", source).Msg("refused a client that this port does not admit")
			client.Close()
			continue
		}
		select {
		case slots <- struct{}{}:
			tasks.Go(func() {
				p.proxy(client, source)
				<-slots
			})
		default:
			p.warnings.Warn().Int("limit", cap(slots)).Msg("refused a client: too many connections")
			client.Close()
		}
	}
}
