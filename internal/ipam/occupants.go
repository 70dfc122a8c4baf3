package ipam

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/probe"
)

const (
	// reservedInterval is the least time between two probes of a reserved address,
	// and reservedPerRound bounds the broadcasts of a large site.
	reservedInterval = 3 * time.Second
	reservedPerRound = 64
	// maxUnanswered probes in a row make bootd forget a device's last answer.
	maxUnanswered = 2
)

// occupancy is what ARP has said of a reserved address.
type occupancy struct {
	asked time.Time
	// unanswered has, for each device that uses it, the probes since its last answer.
	unanswered map[boot.MAC]int
}

// isWatched is true for a reserved address that is yet to be installed, on bootd's own
// link. Behind a router, an answer would not say whose it is. It needs m.mu.
func (m *IPAM) isWatched(ip netip.Addr) bool {
	return m.reserved.byIP[ip] != nil && m.installed.byIP[ip] == nil && m.opts.Config().Network.CIDR.Contains(ip)
}

// Watched gives the addresses for which [IPAM.Occupants] needs a probe.
func (m *IPAM) Watched() (addresses []netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ip := range m.reserved.byIP {
		if m.isWatched(ip) {
			addresses = append(addresses, ip)
		}
	}
	return addresses
}

// reservedDue gives the watched addresses that have waited longest for a probe, which
// the caller is to send.
func (m *IPAM) reservedDue() []netip.Addr {
	due, now := m.Watched(), m.opts.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for ip := range m.occupancy {
		if !m.isWatched(ip) {
			delete(m.occupancy, ip)
		}
	}
	due = slices.DeleteFunc(due, func(ip netip.Addr) bool { return now.Sub(m.occupancy[ip].asked).Abs() < reservedInterval })
	slices.SortFunc(due, func(a, b netip.Addr) int { return m.occupancy[a].asked.Compare(m.occupancy[b].asked) })
	due = due[:min(len(due), reservedPerRound)]
	for _, ip := range due {
		o := m.occupancy[ip]
		o.asked = now
		for mac := range o.unanswered {
			o.unanswered[mac]++
			if o.unanswered[mac] > maxUnanswered {
				delete(o.unanswered, mac)
			}
		}
		m.occupancy[ip] = o
	}
	return due
}

func (m *IPAM) noteOccupant(s probe.Sighting) {
	const maxOccupants = 16
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.occupancy[s.Address]
	_, known := o.unanswered[s.MAC]
	if !m.isWatched(s.Address) || !s.MAC.IsUnicast() || !known && len(o.unanswered) >= maxOccupants {
		return
	}
	if o.unanswered == nil {
		o.unanswered = map[boot.MAC]int{}
	}
	o.unanswered[s.MAC] = 0
	m.occupancy[s.Address] = o
}

// Occupants gives the MACs that answer on a watched address, in order.
func (m *IPAM) Occupants(ip netip.Addr) []boot.MAC {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isWatched(ip) {
		return nil
	}
	return slices.SortedFunc(maps.Keys(m.occupancy[ip].unanswered), boot.MAC.Compare)
}

// ProbeOnce asks for every watched address, waits for the answers, and closes the sockets.
func (m *IPAM) ProbeOnce(ctx context.Context, addresses *probe.Addresses) error {
	ctx, stop := context.WithCancel(ctx)
	var watching errgroup.Group
	watching.Go(func() error { return addresses.Watch(ctx, m.noteOccupant) })
	err := addresses.Ask(ctx, m.Watched())
	time.Sleep(answerWait)
	stop()
	return errors.Join(err, watching.Wait())
}
