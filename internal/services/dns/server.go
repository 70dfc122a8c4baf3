// Package dns answers for a cluster's names, and forwards other questions.
package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

// errorPause keeps a lasting socket error from using a whole core.
const errorPause = 50 * time.Millisecond

// Records has the local names, which are lower case with no trailing dot. Its
// methods are called concurrently, for every query, and must not block.
type Records interface {
	// Lookup gives a name's IPv4 addresses. A name that is not authoritative
	// is forwarded.
	Lookup(name string) (addrs []netip.Addr, authoritative bool)
	// Exists is asked about an authoritative name with no address. It is true
	// if there are names below it (RFC 8020).
	Exists(name string) bool
	// Reverse gives an address's names. With none, the question is forwarded.
	Reverse(netip.Addr) []string
}

// Server is an authoritative server and a forwarder, with no cache.
type Server struct {
	Records Records
	// Zones each own an SOA record. There is at least one.
	Zones     []string
	Upstreams []netip.AddrPort
	// Allowed says who gets forwarding; nil is nobody. Anyone gets local names.
	Allowed []netip.Prefix
	Log     zerolog.Logger
}

// service is a Server at work.
type service struct {
	*Server
	// apexes are Zones in canonical form, the longest first.
	apexes    []string
	forwarder forwarder
	// forwards has a token for each query that waits for an upstream.
	forwards chan struct{}
	tasks    sync.WaitGroup
	// warnings is for faults that every query would repeat.
	warnings zerolog.Logger
}

func newService(s *Server) *service {
	warnings := s.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})
	var apexes []string
	for _, zone := range s.Zones {
		apexes = append(apexes, dns.CanonicalName(zone))
	}
	slices.SortStableFunc(apexes, func(a, b string) int { return len(b) - len(a) })
	return &service{
		Server:    s,
		apexes:    apexes,
		forwarder: forwarder{upstreams: s.Upstreams, log: warnings},
		forwards:  make(chan struct{}, maxForwards),
		warnings:  warnings,
	}
}

// Serve answers until ctx ends. Then it closes both sockets, waits for its
// goroutines, and returns nil. udp must be bound to one address, so that replies
// come from the address that was asked.
func (s *Server) Serve(ctx context.Context, udp net.PacketConn, tcp net.Listener) error {
	svc := newService(s)
	defer svc.tasks.Wait()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return svc.serveUDP(running, udp) })
	group.Go(func() error { return svc.serveTCP(running, tcp) })
	<-running.Done()
	udp.Close()
	tcp.Close()
	if err := group.Wait(); ctx.Err() == nil {
		return fmt.Errorf("serve DNS: %w", err)
	}
	return nil
}

// survives waits out a socket error, and is false if the socket is closed.
func (s *service) survives(err error) bool {
	if errors.Is(err, net.ErrClosed) {
		return false
	}
	s.warnings.Warn().Err(err).Msg("cannot receive DNS queries; trying again")
	time.Sleep(errorPause)
	return true
}

// respond never blocks. It gives either a reply, or a query for which the
// caller must call forward, or neither for a packet that gets no reply.
func (s *service) respond(packet []byte, from client, buffer []byte) (reply []byte, outside *dns.Msg) {
	// Answering a response could start an endless exchange between two servers.
	const headerSize, responseBit = 12, 0x80
	if len(packet) < headerSize || packet[2]&responseBit != 0 {
		return nil, nil
	}
	query := new(dns.Msg)
	if err := query.Unpack(packet); err != nil || len(query.Question) != 1 {
		query = &dns.Msg{MsgHdr: query.MsgHdr}
		return s.pack(query, failure(dns.RcodeFormatError), from, buffer), nil
	}
	answer := s.answer(query)
	switch {
	case answer != nil:
	case !s.forwardsFor(from):
		s.warnings.Warn().Stringer("client", from.address).Msg("refused to forward DNS for a client outside the site's networks")
		answer = failure(dns.RcodeRefused)
	case len(s.Upstreams) == 0:
		answer = failure(dns.RcodeServerFailure)
	default:
		select {
		case s.forwards <- struct{}{}:
			return nil, query
		default:
			s.warnings.Warn().Int("limit", maxForwards).Msg("too many DNS queries wait for the upstream servers")
			answer = failure(dns.RcodeServerFailure)
		}
	}
	return s.pack(query, answer, from, buffer), nil
}

// forward gives the reply to a query that respond handed back.
func (s *service) forward(ctx context.Context, query *dns.Msg, from client) []byte {
	defer func() { <-s.forwards }()
	return s.pack(query, s.forwarder.resolve(ctx, query), from, nil)
}

type client struct {
	address netip.Addr
	overTCP bool
}

func (s *service) forwardsFor(c client) bool {
	return slices.ContainsFunc(s.Allowed, func(p netip.Prefix) bool { return p.Contains(c.address) })
}

// pack makes answer a reply to query that fits the client's transport.
func (s *service) pack(query, answer *dns.Msg, to client, buffer []byte) []byte {
	answer.Id, answer.Opcode, answer.Question = query.Id, query.Opcode, query.Question
	answer.RecursionDesired, answer.CheckingDisabled = query.RecursionDesired, query.CheckingDisabled
	answer.Response, answer.RecursionAvailable = true, s.forwardsFor(to)
	size := dns.MinMsgSize
	if edns := query.IsEdns0(); edns != nil {
		size = min(int(edns.UDPSize()), maxUDPReply)
		answer.SetEdns0(maxUDPReply, edns.Do())
	}
	if to.overTCP {
		size = dns.MaxMsgSize
	}
	answer.Truncate(size)
	reply, err := answer.PackBuffer(buffer)
	if err != nil {
		s.warnings.Warn().Err(err).Msg("cannot encode a DNS answer")
		answer.Answer, answer.Ns, answer.Extra, answer.Rcode = nil, nil, nil, dns.RcodeServerFailure
		reply, _ = answer.PackBuffer(buffer)
	}
	return reply
}

func failure(rcode int) *dns.Msg {
	return &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: rcode}}
}
