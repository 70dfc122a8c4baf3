// Package lease keeps the books of DHCP addresses. It does no I/O and reads no
// clock, and its caller does the locking.
package lease

import (
	"cmp"
	"errors"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	// offerHold outlasts a PXE ROM's wait for proxy offers and its retries.
	offerHold = time.Minute
	// declineHold keeps an address that something else uses out of the pool.
	declineHold = time.Hour
)

// ErrWrongAddress means that a client asked for an address it cannot have.
var ErrWrongAddress = errors.New("the address is not this client's")

// Lease is an address's latest holder. Its JSON form is the stored format.
type Lease struct {
	Address netip.Addr `json:"address"`
	// MAC is zero for an address that a client found in use.
	MAC     boot.MAC  `json:"mac"`
	Expires time.Time `json:"expires"`
}

// Client is who asks. Leases go by hardware address alone, because firmware,
// iPXE and Linux each send another client identifier.
type Client struct {
	MAC    boot.MAC
	Subnet config.Subnet
	// Reserved is the address that is set aside for the client's host, if any.
	Reserved netip.Addr
	// Siblings are all the MACs of that host. They share the reservation.
	Siblings []boot.MAC
	// Expected is true for a host with a profile.
	Expected bool
	// Awaited counts the expected hosts that still need an address from a pool.
	// Other clients leave them that many. It is seldom called.
	Awaited func() int
}

type slot struct {
	Lease
	offeredUntil time.Time
}

func (s *slot) busy(now time.Time) bool {
	return s != nil && (now.Before(s.Expires) || now.Before(s.offeredUntil))
}

// Table is every pool's leases and open offers.
type Table struct {
	byAddress map[netip.Addr]*slot
	// byMAC has each MAC's latest lease, and offers its latest offer.
	byMAC, offers map[boot.MAC]*slot
	// cursor makes each pool go round, so that an address rests before reuse.
	cursor   map[config.Range]netip.Addr
	setAside func(netip.Addr) bool
	probes   map[netip.Addr]probe
	// squats has the address that each device was last seen to use without a lease.
	squats map[boot.MAC]netip.Addr
	stocks map[config.Range]*stock
}

// NewTable starts from stored leases. setAside tells which addresses no pool
// may give out.
func NewTable(stored []Lease, setAside func(netip.Addr) bool) *Table {
	t := &Table{
		byAddress: map[netip.Addr]*slot{},
		byMAC:     map[boot.MAC]*slot{},
		offers:    map[boot.MAC]*slot{},
		cursor:    map[config.Range]netip.Addr{},
		setAside:  setAside,
		probes:    map[netip.Addr]probe{},
		squats:    map[boot.MAC]netip.Addr{},
		stocks:    map[config.Range]*stock{},
	}
	for _, l := range stored {
		s := &slot{Lease: l}
		t.byAddress[l.Address] = s
		if other := t.byMAC[l.MAC]; l.MAC.IsUnicast() && (other == nil || other.Expires.Before(l.Expires)) {
			t.byMAC[l.MAC] = s
		}
	}
	return t
}

// At gives the latest lease of an address, which may have expired.
func (t *Table) At(address netip.Addr) (Lease, bool) {
	if s := t.byAddress[address]; s != nil && !s.Expires.IsZero() {
		return s.Lease, true
	}
	return Lease{}, false
}

// Held gives the address that a MAC holds now, if any.
func (t *Table) Held(mac boot.MAC, now time.Time) netip.Addr {
	if s := t.byMAC[mac]; s != nil && now.Before(s.Expires) {
		return s.Address
	}
	return netip.Addr{}
}

// Offer picks the client's reservation, else the address that it had, else
// the one it wishes for if that has been probed, else the one that it uses, else
// the next free one.
func (t *Table) Offer(c Client, wish netip.Addr, now time.Time) (netip.Addr, error) {
	if t.HasReservation(c, now) {
		return c.Reserved, nil
	}
	address := t.squats[c.MAC]
	if t.probes[wish].known(c.MAC) {
		address = wish
	}
	for _, own := range []*slot{t.offers[c.MAC], t.byMAC[c.MAC]} {
		if own != nil && t.poolGives(c, own.Address, now) {
			address = own.Address
		}
	}
	var err error
	suits := t.poolGives(c, address, now)
	if !suits || t.needsStock(address, now) {
		err = t.draw(c, now)
	}
	if !suits && err == nil {
		address, err = t.nextFree(c, now)
	}
	if err != nil {
		return netip.Addr{}, err
	}
	s := t.claim(c.MAC, address)
	s.offeredUntil, t.offers[c.MAC] = now.Add(offerHold), s
	return address, nil
}

// Grant leases an address until expires, and gives the addresses whose
// records changed.
func (t *Table) Grant(c Client, address netip.Addr, now, expires time.Time) ([]netip.Addr, error) {
	reserved := t.HasReservation(c, now)
	if reserved && address != c.Reserved || !reserved && !t.poolGives(c, address, now) {
		return nil, ErrWrongAddress
	}
	if !reserved && t.needsStock(address, now) {
		if err := t.draw(c, now); err != nil {
			return nil, err
		}
	}
	changed := []netip.Addr{address}
	if old := t.byMAC[c.MAC]; old != nil && old.Address != address {
		changed = append(changed, old.Address)
		delete(t.byAddress, old.Address)
	}
	s := t.claim(c.MAC, address)
	s.Expires, s.offeredUntil, t.byMAC[c.MAC] = expires, time.Time{}, s
	delete(t.offers, c.MAC)
	return changed, nil
}

// Release ends a MAC's lease of an address. The MAC gets the same one next
// time if it is still free.
func (t *Table) Release(mac boot.MAC, address netip.Addr, now time.Time) bool {
	s := t.byAddress[address]
	if s == nil || s.MAC != mac {
		return false
	}
	for pool, stock := range t.stocks {
		if pool.Contains(address) && s.busy(now) {
			stock.free++
		}
	}
	s.Expires, s.offeredUntil = now, time.Time{}
	return true
}

// Restore brings back a lease that was released or given up for another, unless
// its address or its MAC has a running one.
func (t *Table) Restore(l Lease, now time.Time) {
	if t.byAddress[l.Address].busy(now) || t.Held(l.MAC, now).IsValid() {
		return
	}
	s := t.claim(l.MAC, l.Address)
	s.Expires, t.byMAC[l.MAC] = l.Expires, s
	clear(t.stocks)
}

// Decline takes an address that its holder found in use out of the pool.
func (t *Table) Decline(mac boot.MAC, address netip.Addr, now time.Time) bool {
	if !t.Release(mac, address, now) {
		return false
	}
	t.claim(boot.MAC{}, address).Expires = now.Add(declineHold)
	return true
}

// HasReservation reports whether the client gets its reserved address now. It
// does not while another machine's lease of that address runs.
func (t *Table) HasReservation(c Client, now time.Time) bool {
	_, taken := t.TakenFrom(c.Siblings, c.Reserved, now)
	return c.Subnet.CIDR.Contains(c.Reserved) && !taken
}

// TakenFrom gives the running lease of an address, if a machine with none of
// these MACs holds it.
func (t *Table) TakenFrom(macs []boot.MAC, address netip.Addr, now time.Time) (Lease, bool) {
	l, ok := t.At(address)
	return l, ok && now.Before(l.Expires) && l.MAC.IsUnicast() && !slices.Contains(macs, l.MAC)
}

func (t *Table) poolGives(c Client, address netip.Addr, now time.Time) bool {
	if !address.IsValid() || !c.Subnet.Range.Contains(address) || t.setAside(address) {
		return false
	}
	s := t.byAddress[address]
	if s != nil && s.MAC == c.MAC && now.Before(s.Expires) {
		return true
	}
	return (!s.busy(now) || s.MAC == c.MAC) && !t.probes[address].usedByOther(c.MAC, now)
}

// needsStock is false for an address that is out of the stock already: one that
// the client holds, has been offered, or uses without a lease.
func (t *Table) needsStock(address netip.Addr, now time.Time) bool {
	return !t.byAddress[address].busy(now) && !t.probes[address].used(now)
}

func (t *Table) nextFree(c Client, now time.Time) (netip.Addr, error) {
	pool := c.Subnet.Range
	for address := range t.ahead(pool) {
		if t.poolGives(c, address, now) {
			t.cursor[pool] = address
			return address, nil
		}
	}
	return netip.Addr{}, t.count(c, now).exhausted(pool)
}

// ahead goes once round a pool, in the order in which it offers.
func (t *Table) ahead(pool config.Range) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		last := cmp.Or(t.cursor[pool], pool.Last)
		for address := last; address.IsValid(); {
			if address = address.Next(); !pool.Contains(address) {
				address = pool.First
			}
			if !yield(address) || address == last {
				return
			}
		}
	}
}

// claim makes the address's slot the MAC's own.
func (t *Table) claim(mac boot.MAC, address netip.Addr) *slot {
	s := t.byAddress[address]
	if s == nil || s.MAC != mac {
		for _, index := range []map[boot.MAC]*slot{t.byMAC, t.offers} {
			if s != nil && index[s.MAC] == s {
				delete(index, s.MAC)
			}
		}
		s = &slot{Lease: Lease{Address: address, MAC: mac}}
		t.byAddress[address] = s
	}
	return s
}

// Running gives the leases that have not expired, in no order.
func (t *Table) Running(now time.Time) iter.Seq[Lease] {
	return func(yield func(Lease) bool) {
		for _, s := range t.byAddress {
			if now.Before(s.Expires) && !yield(s.Lease) {
				return
			}
		}
	}
}
