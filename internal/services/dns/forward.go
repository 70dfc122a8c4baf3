package dns

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
)

const (
	maxForwards = 2048
	// upstreamTimeout lets a third upstream answer within glibc's five seconds.
	upstreamTimeout = 2 * time.Second
)

// Upstreams gives the forwarders, or without any this box's own name servers.
func Upstreams(forwarders []netip.Addr, own netip.Addr) []netip.AddrPort {
	if len(forwarders) == 0 {
		return SystemUpstreams("/etc/resolv.conf", own)
	}
	return OnPort(forwarders)
}

// OnPort gives the DNS servers at some addresses.
func OnPort(addresses []netip.Addr) (servers []netip.AddrPort) {
	for _, address := range addresses {
		servers = append(servers, netip.AddrPortFrom(address, Port))
	}
	return servers
}

// SystemUpstreams gives the name servers in the file at the path resolvConf,
// without own, which is bootd's address. A file that cannot be read has none.
func SystemUpstreams(resolvConf string, own netip.Addr) []netip.AddrPort {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		return nil
	}
	var upstreams []netip.AddrPort
	for _, server := range config.Servers {
		address, err := netip.ParseAddr(server)
		upstream := netip.AddrPortFrom(address.Unmap(), 53)
		if err == nil && upstream.Addr() != own.Unmap() && !upstream.Addr().IsUnspecified() && !slices.Contains(upstreams, upstream) {
			upstreams = append(upstreams, upstream)
		}
	}
	return upstreams
}

type forwarder struct {
	upstreams []netip.AddrPort
	log       zerolog.Logger
	// preferred is the index of the upstream that answered last.
	preferred atomic.Int64
	// flights joins equal questions. That also ends a forwarding loop: the
	// question that comes back waits for itself, until the upstream times out.
	flights singleflight.Group
}

// resolve gives an answer that is the caller's to change, with no OPT record.
func (f *forwarder) resolve(ctx context.Context, query *dns.Msg) *dns.Msg {
	q := query.Question[0]
	// A new message has a new random ID, and none of the client's options.
	request := new(dns.Msg).SetQuestion(strings.ToLower(q.Name), q.Qtype)
	request.CheckingDisabled = query.CheckingDisabled
	edns := query.IsEdns0()
	if edns != nil {
		request.SetEdns0(maxUDPReply, edns.Do())
	}
	key := fmt.Sprint(request.Question[0], request.CheckingDisabled, edns != nil, edns != nil && edns.Do())
	shared, _, _ := f.flights.Do(key, func() (any, error) { return f.askInTurn(ctx, request), nil })

	answer := shared.(*dns.Msg).Copy()
	answer.Authoritative, answer.AuthenticatedData = false, false
	answer.Extra = slices.DeleteFunc(answer.Extra, func(record dns.RR) bool {
		return record.Header().Rrtype == dns.TypeOPT || record.Header().Rrtype == dns.TypeTSIG
	})
	return answer
}

func (f *forwarder) askInTurn(ctx context.Context, request *dns.Msg) *dns.Msg {
	first := int(f.preferred.Load())
	for turn := range f.upstreams {
		index := (first + turn) % len(f.upstreams)
		answer, err := exchange(ctx, "udp", f.upstreams[index], request)
		// Some servers cut a truncated answer in mid-record, which is an error too.
		if answer != nil && answer.Truncated {
			answer, err = exchange(ctx, "tcp", f.upstreams[index], request)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			f.log.Warn().Err(err).Stringer("upstream", f.upstreams[index]).Msg("an upstream DNS server does not answer")
		case answer.Rcode != dns.RcodeServerFailure && answer.Rcode != dns.RcodeRefused:
			f.preferred.Store(int64(index))
			return answer
		}
	}
	return failure(dns.RcodeServerFailure)
}

func exchange(ctx context.Context, network string, upstream netip.AddrPort, request *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: upstreamTimeout}
	conn, err := client.DialContext(ctx, upstream.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library heeds a context's deadline, but not its cancellation.
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	answer, _, err := client.ExchangeWithConnContext(ctx, request, conn)
	if err == nil && !answers(answer, request.Question[0]) {
		return nil, errors.New("its reply is not to the question")
	}
	return answer, err
}

// answers lets only an error leave the question out (RFC 5452, section 9.1).
func answers(reply *dns.Msg, asked dns.Question) bool {
	if len(reply.Question) == 0 {
		return reply.Response && reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError
	}
	q := reply.Question[0]
	q.Name = strings.ToLower(q.Name)
	return reply.Response && q == asked
}
