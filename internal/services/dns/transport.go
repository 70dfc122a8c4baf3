package dns

import (
	"context"
	"net"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/sync/errgroup"
)

const (
	// maxUDPReply fits any path without fragments (DNS Flag Day 2020).
	maxUDPReply = 1232
	maxQuery    = 4096
	batchSize   = 32
	// udpWriteTimeout bounds the wait for a send buffer that is full of replies
	// to addresses that do not answer ARP.
	udpWriteTimeout = 250 * time.Millisecond

	maxTCPClients = 1024
	tcpTimeout    = 10 * time.Second
	// maxPipelined bounds the forwarded replies that wait for one connection.
	maxPipelined = 64
)

func (s *service) serveUDP(ctx context.Context, socket net.PacketConn) error {
	conn := ipv4.NewPacketConn(socket)
	queries, replies := make([]ipv4.Message, batchSize), make([]ipv4.Message, batchSize)
	buffers := make([][maxUDPReply]byte, batchSize)
	for i := range queries {
		queries[i].Buffers = [][]byte{make([]byte, maxQuery)}
		replies[i].Buffers = make([][]byte, 1)
	}
	for {
		received, err := conn.ReadBatch(queries, 0)
		if err != nil {
			if s.survives(err) {
				continue
			}
			return err
		}
		ready := 0
		for _, m := range queries[:received] {
			peer := m.Addr.(*net.UDPAddr)
			from := client{address: peer.AddrPort().Addr().Unmap()}
			reply, outside := s.respond(m.Buffers[0][:m.N], from, buffers[ready][:])
			if outside != nil {
				to := peer.AddrPort()
				s.tasks.Go(func() {
					if reply := s.forward(ctx, outside, from); reply != nil {
						s.send(conn, []ipv4.Message{{Buffers: [][]byte{reply}, Addr: net.UDPAddrFromAddrPort(to)}})
					}
				})
			} else if reply != nil {
				replies[ready].Buffers[0], replies[ready].Addr = reply, peer
				ready++
			}
		}
		s.send(conn, replies[:ready])
	}
}

// send passes over a reply that cannot be sent: its client asks again.
func (s *service) send(conn *ipv4.PacketConn, replies []ipv4.Message) {
	_ = conn.SetWriteDeadline(time.Now().Add(udpWriteTimeout))
	for len(replies) > 0 {
		sent, err := conn.WriteBatch(replies, 0)
		if err != nil {
			s.Log.Debug().Err(err).Msg("cannot send a DNS reply")
		}
		replies = replies[max(sent, 1):]
	}
}

func (s *service) serveTCP(ctx context.Context, listener net.Listener) error {
	clients := make(chan struct{}, maxTCPClients)
	for {
		conn, err := listener.Accept()
		if err != nil {
			if s.survives(err) {
				continue
			}
			return err
		}
		select {
		case clients <- struct{}{}:
			s.tasks.Go(func() {
				s.converse(ctx, conn)
				<-clients
			})
		default:
			s.warnings.Warn().Int("limit", maxTCPClients).Msg("too many DNS connections")
			conn.Close()
		}
	}
}

// converse replies out of order (RFC 7766, section 6.2.1.1), so that a
// forwarded query does not delay the next.
func (s *service) converse(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var forwards errgroup.Group
	forwards.SetLimit(maxPipelined)
	defer func() { _ = forwards.Wait() }()

	from := client{overTCP: true}
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		from.address = peer.AddrPort().Addr().Unmap()
	}
	framed, packet := &dns.Conn{Conn: conn}, make([]byte, maxQuery)
	send := func(reply []byte) {
		_ = conn.SetWriteDeadline(time.Now().Add(tcpTimeout))
		if _, err := framed.Write(reply); err != nil {
			conn.Close()
		}
	}
	for {
		_ = conn.SetReadDeadline(time.Now().Add(tcpTimeout))
		n, err := framed.Read(packet)
		if err != nil {
			return
		}
		switch reply, outside := s.respond(packet[:n], from, nil); {
		case outside != nil:
			forwards.Go(func() error {
				send(s.forward(ctx, outside, from))
				return nil
			})
		case reply != nil:
			send(reply)
		default:
			return
		}
	}
}
