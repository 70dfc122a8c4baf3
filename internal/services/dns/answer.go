package dns

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// ttl, in seconds, is short so that edits reach caches soon. It is also how
// long the absence of a name is remembered.
const ttl = 10

// answer gives nil for a query that only an upstream can answer.
func (s *service) answer(query *dns.Msg) *dns.Msg {
	q := query.Question[0]
	switch edns := query.IsEdns0(); {
	case query.Opcode != dns.OpcodeQuery:
		return failure(dns.RcodeNotImplemented)
	case edns != nil && edns.Version() != 0:
		return failure(dns.RcodeBadVers)
	case q.Qclass != dns.ClassINET, q.Qtype == dns.TypeAXFR, q.Qtype == dns.TypeIXFR:
		return failure(dns.RcodeRefused)
	}
	canonical := strings.ToLower(q.Name)
	records, exists, local := s.find(q, canonical)
	if !local {
		return nil
	}
	answer := &dns.Msg{MsgHdr: dns.MsgHdr{Authoritative: true}, Answer: records}
	if !exists {
		answer.Rcode = dns.RcodeNameError
	}
	if len(records) == 0 {
		answer.Ns = []dns.RR{s.soa(s.zoneOf(canonical, exists))}
	}
	return answer
}

func (s *service) find(q dns.Question, canonical string) (records []dns.RR, exists, local bool) {
	asks := func(rrtype uint16) bool { return q.Qtype == rrtype || q.Qtype == dns.TypeANY }
	name := strings.TrimSuffix(canonical, ".")
	if address, ok := reversed(name); ok {
		names := s.Records.Reverse(address)
		if asks(dns.TypePTR) {
			for _, name := range names {
				records = append(records, &dns.PTR{Hdr: header(q.Name, dns.TypePTR), Ptr: dns.Fqdn(name)})
			}
		}
		return records, len(names) > 0, len(names) > 0
	}
	addresses, authoritative := s.Records.Lookup(name)
	if !authoritative {
		return nil, false, false
	}
	for _, address := range addresses {
		if address = address.Unmap(); address.Is4() && asks(dns.TypeA) {
			records = append(records, &dns.A{Hdr: header(q.Name, dns.TypeA), A: address.AsSlice()})
		}
	}
	isApex := slices.Contains(s.apexes, canonical)
	if isApex && asks(dns.TypeSOA) {
		records = append(records, s.soa(q.Name))
	}
	return records, len(addresses) > 0 || isApex || s.Records.Exists(name), true
}

// zoneOf gives the owner of a negative answer's SOA. Resolvers discard one that
// is not at or above the name, so names outside Zones get the nearest that fits.
func (s *service) zoneOf(name string, exists bool) string {
	if apex := s.apexOf(name); apex != "" {
		return apex
	}
	if parent, end := dns.NextLabel(name, 0); !exists && !end {
		return name[parent:]
	}
	return name
}

// apexOf gives the nearest zone that has a name, or "".
func (s *service) apexOf(name string) string {
	for _, apex := range s.apexes {
		if dns.IsSubDomain(apex, name) {
			return apex
		}
	}
	return ""
}

// soa has no secondary to serve, so only its last field matters (RFC 2308).
func (s *service) soa(owner string) dns.RR {
	return &dns.SOA{
		Hdr: header(owner, dns.TypeSOA), Ns: cmp.Or(s.apexOf(owner), s.apexes[0]), Mbox: "nobody.invalid.",
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 86400, Minttl: ttl,
	}
}

func header(name string, rrtype uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
}

// reversed gives the address that a name under in-addr.arpa stands for.
func reversed(name string) (netip.Addr, bool) {
	octets, ok := strings.CutSuffix(name, ".in-addr.arpa")
	if !ok {
		return netip.Addr{}, false
	}
	backwards, err := netip.ParseAddr(octets)
	if err != nil || !backwards.Is4() {
		return netip.Addr{}, false
	}
	b := backwards.As4()
	return netip.AddrFrom4([4]byte{b[3], b[2], b[1], b[0]}), true
}
