package ipam

import (
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/store"
)

// sightings has the address from which each machine was last heard. One that is
// not bootd's own lease is stored, as nothing else would tell it after a restart.
type sightings struct {
	byAddress map[netip.Addr]sighting
	byMAC     map[boot.MAC]netip.Addr
}

type sighting struct {
	mac    boot.MAC
	stored bool
}

func (s sightings) of(macs []boot.MAC) netip.Addr {
	for _, mac := range macs {
		if address, ok := s.byMAC[mac]; ok {
			return address
		}
	}
	return netip.Addr{}
}

func (m *IPAM) loadSightings(_ *store.Tx, stored map[string]boot.MAC) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sightings = sightings{map[netip.Addr]sighting{}, map[boot.MAC]netip.Addr{}}
	for key, mac := range stored {
		if address, err := netip.ParseAddr(key); err == nil {
			m.sightings.byAddress[address], m.sightings.byMAC[mac] = sighting{mac, true}, address
		}
	}
}

// Locate records that the machine with these MACs was heard from an address.
func (m *IPAM) Locate(macs []boot.MAC, address netip.Addr) {
	m.mu.Lock()
	known := m.sightings.of(macs) == address
	m.mu.Unlock()
	if known {
		return
	}
	m.opts.Store.Queue(func(tx *store.Tx) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sight(tx, macs, address, !slices.Contains(m.leasedTo(macs), address))
	})
}

func (m *IPAM) sight(tx *store.Tx, macs []boot.MAC, address netip.Addr, stored bool) {
	for _, mac := range macs {
		m.unsight(tx, m.sightings.byMAC[mac])
	}
	m.unsight(tx, address)
	m.sightings.byAddress[address], m.sightings.byMAC[macs[0]] = sighting{macs[0], stored}, address
	if stored {
		m.sightingTable.Put(tx, address.String(), macs[0])
	}
}

func (m *IPAM) unsight(tx *store.Tx, address netip.Addr) {
	s := m.sightings.byAddress[address]
	delete(m.sightings.byAddress, address)
	delete(m.sightings.byMAC, s.mac)
	if s.stored {
		m.sightingTable.Delete(tx, address.String())
	}
}

// Whereabouts gives the addresses that a machine has leased, and the one at which
// it was last heard from, or zero. If that is leased, it comes first.
func (m *IPAM) Whereabouts(macs []boot.MAC) (leased []netip.Addr, last netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leasedTo(macs), m.sightings.of(macs)
}

func (m *IPAM) leasedTo(macs []boot.MAC) (held []netip.Addr) {
	now, last := m.opts.Now(), m.sightings.of(macs)
	for _, mac := range macs {
		switch address := m.leases.Held(mac, now); {
		case !address.IsValid():
		case address == last:
			held = slices.Insert(held, 0, address)
		default:
			held = append(held, address)
		}
	}
	return held
}

// At gives a MAC of the machine at an address, if one is known.
func (m *IPAM) At(address netip.Addr) (boot.MAC, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l, ok := m.leases.At(address); ok && m.opts.Now().Before(l.Expires) {
		return l.MAC, true
	}
	if s, ok := m.sightings.byAddress[address]; ok {
		return s.mac, true
	}
	// An installer with a static address fetches before it says who it is.
	if owner := m.addressOwner(address); owner != nil {
		return owner.MACs[0], true
	}
	return boot.MAC{}, false
}
