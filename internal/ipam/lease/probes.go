package lease

import (
	"net/netip"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

// Addresses are probed before they are needed, so that no offer waits
// (RFC 2131 section 2.2). The next few in line are probed often, and enough for
// a whole hall now and then.
const (
	nearAddresses = 16
	nearInterval  = 10 * time.Second
	farAddresses  = 1024
	farInterval   = 5 * time.Minute
	// sightingHold outlasts two probes that go unanswered.
	sightingHold = 3 * farInterval
)

// probe is what the network has said of an address.
type probe struct {
	asked, seen time.Time
	// user is zero for a device behind a router.
	user boot.MAC
}

func (p probe) used(now time.Time) bool {
	return !p.seen.IsZero() && now.Sub(p.seen).Abs() < sightingHold
}

func (p probe) usedByOther(mac boot.MAC, now time.Time) bool { return p.used(now) && p.user != mac }

func (p probe) known(mac boot.MAC) bool { return !p.asked.IsZero() || p.user == mac }

// DueForProbe gives the addresses that a pool will offer next and that have not
// been probed lately, and takes it that they now are.
func (t *Table) DueForProbe(pool config.Range, now time.Time) []netip.Addr {
	var due []netip.Addr
	free := 0
	for address := range t.ahead(pool) {
		if t.byAddress[address].busy(now) || t.setAside(address) {
			continue
		}
		p, interval := t.probes[address], farInterval
		if free < nearAddresses {
			interval = nearInterval
		}
		if p.asked.IsZero() || now.Sub(p.asked).Abs() >= interval {
			p.asked = now
			t.probes[address], due = p, append(due, address)
		}
		if !p.used(now) {
			free++
		}
		if free == farAddresses {
			break
		}
	}
	return due
}

// Sight records that a device uses an address, and reports whether that is news
// of a device without a lease.
func (t *Table) Sight(address netip.Addr, mac boot.MAC, now time.Time) bool {
	s := t.byAddress[address]
	own := s != nil && s.MAC == mac && mac.IsUnicast()
	// A lease that has expired by a clock that was set forward still runs for its holder.
	if own && s.busy(now) || t.setAside(address) {
		return false
	}
	p := t.probes[address]
	news := !own && (p.user != mac || p.seen.IsZero())
	if t.squats[p.user] == address {
		delete(t.squats, p.user)
	}
	p.seen, p.user, t.squats[mac] = now, mac, address
	t.probes[address] = p
	return news
}
