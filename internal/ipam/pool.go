package ipam

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// Absence is how long a pool keeps its values for a profile that has gone.
const Absence = 24 * time.Hour

// allocator finds the free numbers of groups' pools.
type allocator struct {
	cfg       *config.Config
	installed index
	// names and ips have what profiles have, and what waits for them.
	names map[string]bool
	ips   map[netip.Addr]bool
	// tried keeps the search linear: no number up to it is free in a pool.
	tried map[profiles.Pool]int
}

func (m *IPAM) newAllocator(cfg *config.Config, applicants []*applicant) *allocator {
	p := &allocator{
		cfg: cfg, installed: m.installed,
		names: make(map[string]bool, len(applicants)), ips: make(map[netip.Addr]bool, len(applicants)), tried: map[profiles.Pool]int{},
	}
	for _, a := range applicants {
		p.take(a.gets)
	}
	return p
}

func (p *allocator) take(a Allocation) { p.names[a.Hostname], p.ips[a.IP] = true, true }

// keepForAbsent gives what still waits of a reservation whose profile has gone, or nil.
func (p *allocator) keepForAbsent(had *Allocation, unreadable bool, now time.Time) *Allocation {
	a := *had
	a.Left = cmp.Or(a.Left, now.UTC())
	// What a profile has since named for itself waits no longer.
	if p.names[a.Hostname] {
		a.Hostname, a.Number = "", 0
	}
	if p.ips[a.IP] {
		a.IP = netip.Addr{}
	}
	if !a.Pooled || a.isEmpty() || now.Sub(a.Left) >= Absence && !unreadable {
		return nil
	}
	p.take(a)
	return &a
}

// lacks gives the parts of an applicant's pool that have given it nothing yet.
func (a *applicant) lacks() (p profiles.Pool) {
	if a.gets.Hostname == "" {
		p.Names = a.Needs.Names
	}
	if !a.gets.IP.IsValid() {
		p.Addresses = a.Needs.Addresses
	}
	return p
}

// fill gives each applicant what it lacks, as far as its pool has it.
func (p *allocator) fill(applicants []*applicant) {
	needy := slices.DeleteFunc(slices.Clone(applicants), func(a *applicant) bool { return a.Incomplete || a.lacks() == profiles.Pool{} })
	// A machine that is installed with values of the pool gets those.
	for _, a := range needy {
		if own := p.installed.of(a.MACs); own != nil {
			p.offer(a, a.Needs.Names.Number(own.Hostname), a.Needs.Addresses.Number(own.IP))
		}
	}
	// Those that can keep a number go before those that would take it.
	for _, a := range needy {
		n := cmp.Or(a.had.Number, a.Pool.Addresses.Number(a.gets.IP), a.Pool.Names.Number(a.Hostname))
		p.offer(a, n, n)
	}
	for _, a := range needy {
		lacks := a.lacks()
		if n := p.next(lacks); n > 0 {
			p.offer(a, n, n)
		} else if address := p.next(profiles.Pool{Addresses: lacks.Addresses}); address > 0 {
			p.offer(a, p.next(profiles.Pool{Names: lacks.Names}), address)
		}
	}
}

// offer gives an applicant the name and the address with these numbers, each if
// it lacks one and that one is free. 0 offers none.
func (p *allocator) offer(a *applicant, name, address int) {
	lacks := a.lacks()
	if name > 0 && lacks.Names.IsSet() && p.freeName(lacks.Names.At(name), a.MACs) {
		a.gets.Hostname, a.gets.Number = lacks.Names.At(name), name
	}
	if address > 0 && address <= lacks.Addresses.Len() && p.freeAddress(lacks.Addresses.At(address), a.MACs) {
		a.gets.IP = lacks.Addresses.At(address)
	}
	p.take(a.gets)
}

func (p *allocator) freeName(name string, macs []boot.MAC) bool {
	spellings := p.cfg.Spellings(name)
	user := p.installed.named(spellings)
	return !slices.ContainsFunc(spellings, func(name string) bool { return p.names[name] }) && (user == nil || user.isOf(macs))
}

func (p *allocator) freeAddress(ip netip.Addr, macs []boot.MAC) bool {
	user := p.installed.byIP[ip]
	return !p.ips[ip] && (user == nil || user.isOf(macs)) && Unusable(p.cfg, ip) == ""
}

// next gives the lowest number that is free in each part of pool, or 0.
func (p *allocator) next(pool profiles.Pool) int {
	size := pool.Addresses.Len()
	for n := p.tried[pool] + 1; size == 0 || n <= size; n++ {
		nameIsFree := !pool.Names.IsSet() || p.freeName(pool.Names.At(n), nil)
		if nameIsFree && (size == 0 || p.freeAddress(pool.Addresses.At(n), nil)) {
			return n
		}
		p.tried[pool] = n
	}
	return 0
}
