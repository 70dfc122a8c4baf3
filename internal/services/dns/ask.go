package dns

import (
	"context"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

// Port is where DNS servers listen.
const Port = 53

// Addresses asks one server for a name's IPv4 addresses. Go's resolver would
// look in this box's hosts file first, which the nodes do not have.
func Addresses(ctx context.Context, server netip.AddrPort, name string) ([]netip.Addr, error) {
	answers, err := question(ctx, server, dns.Fqdn(name), dns.TypeA)
	var addresses []netip.Addr
	for _, answer := range answers {
		if a, ok := answer.(*dns.A); ok {
			address, _ := netip.AddrFromSlice(a.A.To4())
			addresses = append(addresses, address)
		}
	}
	return addresses, err
}

// Names asks one server for an address's names, and gives them in lower case
// with no trailing dot.
func Names(ctx context.Context, server netip.AddrPort, address netip.Addr) ([]string, error) {
	reverse, err := dns.ReverseAddr(address.String())
	if err != nil {
		return nil, err
	}
	answers, err := question(ctx, server, reverse, dns.TypePTR)
	var names []string
	for _, answer := range answers {
		if ptr, ok := answer.(*dns.PTR); ok {
			names = append(names, strings.ToLower(strings.TrimSuffix(ptr.Ptr, ".")))
		}
	}
	return names, err
}

func question(ctx context.Context, server netip.AddrPort, name string, kind uint16) ([]dns.RR, error) {
	reply, err := dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(name, kind), server.String())
	if err != nil {
		return nil, err
	}
	return reply.Answer, nil
}
