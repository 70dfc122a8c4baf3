package http

import (
	"context"
	"fmt"
	"net"
	nethttp "net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
)

// limits are a Server's times and bounds.
type limits struct {
	// header and request bound the reading of each, and idle the wait for the next.
	header, request, idle time.Duration
	// stall is how long a client may take nothing of an answer.
	stall time.Duration
	// perClient bounds the connections from one address. connections bounds them
	// all, but an expected client is let in past it.
	perClient, connections int
}

func defaultLimits() limits {
	l := limits{header: 10 * time.Second, request: time.Minute, idle: time.Minute, stall: 2 * time.Minute, perClient: 256, connections: 16384}
	// A download takes two descriptors, and the other services need half of them.
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) == nil {
		l.connections = int(min(uint64(l.connections), descriptors.Cur/4))
	}
	return l
}

// maxRefusals bounds the connections that stay open only to be told why not.
const maxRefusals = 128

// limiter counts a server's connections, and marks those past the limits so
// that the handler refuses them.
type limiter struct {
	limits   limits
	expected func(netip.Addr) bool
	warnings zerolog.Logger

	mu sync.Mutex
	// open and total count the admitted connections, and refused holds the others.
	open    map[netip.Addr]int
	total   int
	refused map[net.Conn]bool
}

// overLimit is the context key of the error that says why a connection is refused.
type overLimit struct{}

func (s *Server) newLimiter() *limiter {
	return &limiter{
		limits: s.limits, expected: s.Backend.Expects, open: map[netip.Addr]int{}, refused: map[net.Conn]bool{},
		warnings: s.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
	}
}

// admit is the HTTP server's ConnContext.
func (l *limiter) admit(ctx context.Context, conn net.Conn) context.Context {
	boundStalls(conn, l.limits.stall)
	client := peerOf(conn)
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	switch {
	case l.open[client] >= l.limits.perClient:
		err = fmt.Errorf("%s has %d connections open, the most for one address: close some", client, l.open[client])
	case l.total >= l.limits.connections && !l.expected(client):
		err = fmt.Errorf("%d connections are open, so only hosts with profiles get more: try again", l.total)
	default:
		l.open[client]++
		l.total++
		return ctx
	}
	l.warnings.Warn().Stringer("client", client).Err(err).Msg("refused a connection to the boot port")
	l.refused[conn] = true
	if len(l.refused) > maxRefusals {
		conn.Close()
	}
	return context.WithValue(ctx, overLimit{}, err)
}

// follow is the HTTP server's ConnState. Whoever hijacks a connection must release it.
func (l *limiter) follow(conn net.Conn, state nethttp.ConnState) {
	if state == nethttp.StateClosed {
		l.release(conn)
	}
}

// release stops counting a connection.
func (l *limiter) release(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refused[conn] {
		delete(l.refused, conn)
		return
	}
	client := peerOf(conn)
	l.total--
	l.open[client]--
	if l.open[client] == 0 {
		delete(l.open, client)
	}
}

// boundStalls leaves it to the kernel, as a write deadline would bound a whole
// image and not a pause in it.
func boundStalls(conn net.Conn, limit time.Duration) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
			})
		}
	}
}

func peerOf(conn net.Conn) netip.Addr {
	peer, _ := conn.RemoteAddr().(*net.TCPAddr)
	return peer.AddrPort().Addr().Unmap()
}
