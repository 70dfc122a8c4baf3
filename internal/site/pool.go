package site

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// absence is how long a seat waits for a host that has left its pool.
const absence = 24 * time.Hour

// Kept is the name and address that an installed host keeps.
type Kept struct {
	Hostname string
	IP       netip.Addr
}

// numbering is what a build may do when a member has no number.
type numbering int

const (
	// preview gives numbers and records none, for a check offline.
	preview numbering = iota
	// postpone gives none, as the installed hosts are not known yet.
	postpone
	record
)

// member is a host in a pool, and its seat to be.
type member struct {
	*host
	// had is the seat on disk, and seat starts as the part of it that still fits.
	had, seat seat
}

func (m *member) needsName() bool { return m.pool.Names.IsSet() && m.seat.Hostname == "" }
func (m *member) needsIP() bool   { return m.pool.Addresses.Len() > 0 && !m.seat.IP.IsValid() }

// number gives the members of pools their names and addresses. What it gives
// is on disk before it is in a profile.
func (b *builder) number(hosts []*host, now time.Time) {
	b.retry = false
	pooled := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.pool == profiles.Pool{} })
	if err := b.ledger.load(); err != nil {
		p := Problem{File: ledgerFile, Message: err.Error()}
		for _, h := range pooled {
			h.blocked, h.unnumbered, b.retry = cmp.Or(h.blocked, p.String()), true, true
			p.MACs = append(p.MACs, h.MACs...)
		}
		if len(pooled) > 0 {
			b.problems = append(b.problems, p)
		}
		return
	}
	if len(pooled)+len(b.ledger.seats) == 0 {
		return
	}
	a := b.newAllotter(hosts)
	members, seats := b.seatMembers(pooled, a, now)
	if b.numbering != postpone {
		a.allot(members, b.kept)
	}
	for _, m := range members {
		if m.seat.Hostname != "" || m.seat.IP.IsValid() {
			seats = append(seats, m.seat)
		}
	}
	var failure error
	if b.numbering == record {
		failure = b.ledger.store(seats)
	}
	for _, m := range members {
		b.name(m, failure)
	}
	b.retry = b.retry || failure != nil
}

// seatMembers finds each member's seat, and gives the seats that wait for hosts.
func (b *builder) seatMembers(pooled []*host, a *allotter, now time.Time) (members []*member, waiting []seat) {
	matched, used := match(b.ledger.seats, pooled), make([]bool, len(b.ledger.seats))
	for _, h := range pooled {
		m := &member{host: h}
		if i, ok := matched[h]; ok {
			m.had, used[i] = b.ledger.seats[i], true
		}
		m.seat = m.had
		m.seat.Stem, m.seat.MACs, m.seat.Left = h.source.stem(), h.MACs, time.Time{}
		if slices.Contains(h.MACs, m.seat.Heir) {
			m.seat.Heir = boot.MAC{}
		}
		// A host that lacks one of its files may lack its true pool.
		if h.blocked == "" && h.pool.Names.Number(m.seat.Hostname) == 0 {
			m.seat.Hostname, m.seat.Number = "", 0
		}
		if h.blocked == "" && h.pool.Addresses.Number(m.seat.IP) == 0 {
			m.seat.IP = netip.Addr{}
		}
		members = append(members, m)
	}
	for i, s := range b.ledger.seats {
		if used[i] {
			continue
		}
		s.Left = cmp.Or(s.Left, now)
		// What a profile has since named for itself is no longer the seat's.
		if a.names[s.Hostname] {
			s.Hostname, s.Number = "", 0
		}
		if a.ips[s.IP] {
			s.IP = netip.Addr{}
		}
		if (s.Hostname != "" || s.IP.IsValid()) && (now.Sub(s.Left) < absence || b.broken[s.Stem]) {
			waiting = append(waiting, s)
		}
	}
	for _, s := range waiting {
		a.take(s.Hostname, s.IP)
	}
	for _, m := range members {
		a.take(m.seat.Hostname, m.seat.IP)
	}
	return members, waiting
}

// name puts a member's seat in its profile, or blocks it.
func (b *builder) name(m *member, unsaved error) {
	if unsaved != nil && m.seat.Hostname != m.had.Hostname {
		m.seat.Hostname = ""
	}
	if unsaved != nil && m.seat.IP != m.had.IP {
		m.seat.IP = netip.Addr{}
	}
	// A seat wins over a profile that comes later for its name or address.
	if m.pool.Names.IsSet() && !m.needsName() {
		m.Hostname, m.seated = m.seat.Hostname, append(m.seated, "hostname")
	}
	if m.pool.Addresses.Len() > 0 && !m.needsIP() {
		m.IP, m.seated = m.seat.IP, append(m.seated, "ip")
	}
	if m.unnumbered = m.needsName() || m.needsIP(); !m.unnumbered || m.blocked != "" {
		return
	}
	switch b.retry = true; {
	case b.numbering == postpone:
		m.blocked = m.File + ": waits for a number from its pool, which comes once bootd has started"
	case unsaved != nil:
		b.block(m.host, "group", "the host gets no number, as "+unsaved.Error())
	default:
		b.block(m.host, "group", fmt.Sprintf("every address in %s is taken: widen ip in %s, or give this host an ip of its own",
			m.pool.Addresses, m.pool.Addresses.File))
	}
}

// allotter finds free numbers.
type allotter struct {
	subnets []config.Subnet
	names   map[string]bool
	ips     map[netip.Addr]bool
	// tried keeps the search linear: no number up to it is free in a pool.
	tried map[profiles.Pool]int
}

func (b *builder) newAllotter(hosts []*host) *allotter {
	a := &allotter{subnets: b.cfg.Subnets(), names: map[string]bool{}, ips: map[netip.Addr]bool{}, tried: map[profiles.Pool]int{}}
	for _, h := range hosts {
		a.take(h.Hostname, h.IP)
	}
	for _, used := range b.cfg.Taken() {
		a.take("", used.Addr)
	}
	if c := b.cfg.Cluster; c != nil {
		a.take("", c.APIAddress)
		a.take("", c.IngressAddress)
	}
	return a
}

func (a *allotter) take(name string, ip netip.Addr) { a.names[name], a.ips[ip] = true, true }

// allot fills the seats that lack a name or an address.
func (a *allotter) allot(members []*member, installed func() map[boot.MAC]Kept) {
	needy := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.blocked != "" || !m.needsName() && !m.needsIP() })
	if len(needy) == 0 {
		return
	}
	kept := installed()
	// An installed host gets what it has already, even if the ledger was lost.
	for _, m := range needy {
		for _, mac := range m.MACs {
			a.offer(m, m.pool.Names.Number(kept[mac].Hostname), m.pool.Addresses.Number(kept[mac].IP))
		}
	}
	for _, k := range kept {
		a.take(k.Hostname, k.IP)
	}
	// Those that can keep a number go before those that would take it.
	for _, m := range needy {
		n := cmp.Or(m.had.Number, m.pool.Addresses.Number(m.seat.IP), m.groupPool.Addresses.Number(m.IP), m.groupPool.Names.Number(m.Hostname))
		a.offer(m, n, n)
	}
	for _, m := range needy {
		lacks := m.lacks()
		if n := a.next(lacks); n > 0 {
			a.give(m, lacks, n)
		} else if addresses := (profiles.Pool{Addresses: lacks.Addresses}); a.next(addresses) > 0 {
			names := profiles.Pool{Names: lacks.Names}
			a.give(m, addresses, a.next(addresses))
			a.give(m, names, a.next(names))
		}
	}
}

// offer gives a member this name and this address of its pool, each if it lacks
// one and that one is free. 0 offers none.
func (a *allotter) offer(m *member, name, address int) {
	if p := (profiles.Pool{Names: m.lacks().Names}); name > 0 && a.free(p, name) {
		a.give(m, p, name)
	}
	if p := (profiles.Pool{Addresses: m.lacks().Addresses}); address > 0 && a.free(p, address) {
		a.give(m, p, address)
	}
}

// lacks gives the parts of a member's pool that have given it nothing yet.
func (m *member) lacks() (p profiles.Pool) {
	if m.needsName() {
		p.Names = m.pool.Names
	}
	if m.needsIP() {
		p.Addresses = m.pool.Addresses
	}
	return p
}

func (a *allotter) free(p profiles.Pool, n int) bool {
	if p.Names.IsSet() && a.names[p.Names.At(n)] {
		return false
	}
	if p.Addresses.Len() == 0 {
		return true
	}
	ip := p.Addresses.At(n)
	return n <= p.Addresses.Len() && !a.ips[ip] &&
		!slices.ContainsFunc(a.subnets, func(s config.Subnet) bool { return s.CIDR.Contains(ip) && !s.IsHost(ip) })
}

// next gives the lowest number that is free in each part of p, or 0.
func (a *allotter) next(p profiles.Pool) int {
	for n := a.tried[p] + 1; p.Addresses.Len() == 0 || n <= p.Addresses.Len(); n++ {
		if a.free(p, n) {
			return n
		}
		a.tried[p] = n
	}
	return 0
}

func (a *allotter) give(m *member, p profiles.Pool, n int) {
	if p.Names.IsSet() {
		m.seat.Hostname, m.seat.Number = p.Names.At(n), n
	}
	if p.Addresses.Len() > 0 {
		m.seat.IP = p.Addresses.At(n)
	}
	a.take(m.seat.Hostname, m.seat.IP)
}
