package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/rs/zerolog"
	"golang.org/x/net/ipv4"

	"github.com/bootd/bootd/boot"
)

const (
	// readPause keeps a lasting read error from using a whole core.
	readPause = 50 * time.Millisecond
	// writeTimeout bounds the wait for a send buffer that is full of replies
	// to addresses that do not answer ARP.
	writeTimeout = 250 * time.Millisecond
)

// Server answers DHCP clients. Its handlers are called concurrently. Those
// that take a context, and Located, may block: they are called in order for
// each MAC, and delay no other client.
type Server struct {
	// Address is bootd's own. Replies come from it and name it as boot server.
	Address netip.Addr
	// Leases is nil in proxy mode, where another server hands out addresses.
	Leases Leases
	Booter Booter
	Log    zerolog.Logger
}

// Conn is the part of a [net.UDPConn] that a Server uses.
type Conn interface {
	ReadFromUDPAddrPort(data []byte) (int, netip.AddrPort, error)
	WriteMsgUDPAddrPort(data, control []byte, to netip.AddrPort) (int, int, error)
	SetWriteDeadline(time.Time) error
	Close() error
}

// Serve answers on conn, which is port 67, until ctx ends. Then it closes conn,
// waits for the calls to handlers, and returns nil.
func (s *Server) Serve(ctx context.Context, conn Conn) error {
	if s.Leases == nil {
		return s.serve(ctx, conn, (*port).answerAsProxy)
	}
	return s.serve(ctx, conn, (*port).answerAsServer)
}

// ServePXE is like Serve for port 4011, where firmware that has an address asks
// for its boot file. It is needed in both modes.
func (s *Server) ServePXE(ctx context.Context, conn Conn) error {
	return s.serve(ctx, conn, (*port).answerAsBootServer)
}

// port is a Server at work on one socket.
type port struct {
	*Server
	conn Conn
	// source is the control message that makes Address a reply's source. Left alone,
	// the kernel would use the interface's first address.
	source []byte
	queues queues
	// warnings is for faults that every packet of a flood would repeat.
	warnings zerolog.Logger
	rivals   zerolog.Logger
}

func (s *Server) serve(ctx context.Context, conn Conn, answer func(*port, context.Context, *message)) error {
	defer conn.Close()
	if !s.Address.Is4() {
		return fmt.Errorf("the DHCP server's address is %q: it needs an IPv4 address", s.Address)
	}
	p := &port{
		Server:   s,
		conn:     conn,
		source:   (&ipv4.ControlMessage{Src: s.Address.AsSlice()}).Marshal(),
		warnings: s.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}),
		rivals:   s.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Minute}),
	}
	defer p.queues.wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })

	buffer, ownProbe := make([]byte, 4096), boot.ProbeMessage(s.Address)
	for {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("read DHCP: %w", err)
		case err != nil:
			// A link that goes down comes up again.
			p.warnings.Warn().Err(err).Msg("cannot read DHCP; trying again")
			time.Sleep(readPause)
			continue
		}
		m, err := parse(buffer[:n], from)
		if err != nil {
			s.Log.Debug().Err(err).Stringer("from", from).Msg("DHCP packet ignored")
			continue
		}
		if m.packet.Message() == ownProbe {
			p.ignore(m, "another box of this site has sent it")
			continue
		}
		p.contain(m, func() { answer(p, ctx, m) })
	}
}

// contain keeps a handler's bug with one client from ending DHCP for the rest.
func (p *port) contain(m *message, work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			p.warnings.Error().Stringer("mac", m.MAC).Str("panic", fmt.Sprint(cause)).
				Bytes("stack", debug.Stack()).Msg("bug in answering DHCP")
		}
	}()
	work()
}

// later runs work that may block, away from the read loop.
func (p *port) later(m *message, work func()) {
	if !p.queues.add(m.MAC, func() { p.contain(m, work) }) {
		p.warnings.Warn().Stringer("mac", m.MAC).Msg("too many DHCP requests are waiting; this client will ask again")
	}
}

func (p *port) ignore(m *message, reason string) {
	p.Log.Debug().Stringer("mac", m.MAC).Stringer("type", m.kind).Str("reason", reason).Msg("DHCP packet ignored")
}

func (p *port) send(m *message, reply *dhcpv4.DHCPv4, to netip.AddrPort) {
	data, err := encode(reply, m.replyLimit())
	if err == nil {
		_ = p.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // If that fails, so does the write.
		_, _, err = p.conn.WriteMsgUDPAddrPort(data, p.source, to)
	}
	switch {
	case err == nil:
		p.Log.Debug().Stringer("mac", m.MAC).Stringer("type", reply.MessageType()).
			IPAddr("ip", reply.YourIPAddr).Stringer("to", to).Msg("DHCP reply sent")
	case !errors.Is(err, net.ErrClosed):
		p.warnings.Warn().Err(err).Stringer("mac", m.MAC).Stringer("to", to).Msg("cannot send a DHCP reply")
	}
}
