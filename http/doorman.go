package http

import (
	"fmt"
	"io"
	"net"
	nethttp "net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/inventory"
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

// doorman is a listener that turns away the connections past the limits. It
// passes the others on as they are, since sendfile needs a bare one.
type doorman struct {
	net.Listener
	limits   limits
	expected func(netip.Addr) bool
	warnings zerolog.Logger
	refusals chan struct{}
	refusing sync.WaitGroup

	mu    sync.Mutex
	open  map[netip.Addr]int
	total int
}

func (s *Server) newDoorman(l net.Listener) *doorman {
	return &doorman{
		Listener: l, limits: s.limits, expected: s.Backend.Expects, open: map[netip.Addr]int{}, refusals: make(chan struct{}, maxRefusals),
		warnings: s.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
	}
}

func (d *doorman) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if err = d.admit(peerOf(conn)); err == nil {
			boundStalls(conn, d.limits.stall)
			return conn, nil
		}
		d.warnings.Warn().Stringer("client", peerOf(conn)).Err(err).Msg("refused a connection to the boot port")
		select {
		case d.refusals <- struct{}{}:
			d.refusing.Go(func() {
				refuse(conn, err)
				<-d.refusals
			})
		default:
			conn.Close()
		}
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

func (d *doorman) admit(client netip.Addr) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.open[client] >= d.limits.perClient:
		return fmt.Errorf("%s has %d connections open, the most for one address: close some", client, d.open[client])
	case d.total >= d.limits.connections && !d.expected(client):
		return fmt.Errorf("%d connections are open, so only hosts with profiles get more: try again", d.total)
	}
	d.open[client]++
	d.total++
	return nil
}

// follow is the HTTP server's ConnState.
func (d *doorman) follow(conn net.Conn, state nethttp.ConnState) {
	if state != nethttp.StateClosed {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	client := peerOf(conn)
	if d.open[client]--; d.open[client] == 0 {
		delete(d.open, client)
	}
	d.total--
}

// refuse reads on for a moment, as a close with a request unread would reset the
// connection and lose the answer.
func refuse(conn net.Conn, reason error) {
	defer conn.Close()
	rep, _ := encode(inventory.Refusal{Reason: reason.Error()}, nil)
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", rep.contentType, len(rep.body), rep.body)
	_, _ = io.CopyN(io.Discard, conn, maxMessageBytes)
}

func peerOf(conn net.Conn) netip.Addr {
	peer, _ := conn.RemoteAddr().(*net.TCPAddr)
	return peer.AddrPort().Addr().Unmap()
}
