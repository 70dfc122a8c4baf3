package ipam

import (
	"context"
	"errors"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

// These limit the leases that wait for a commit. They stay below the DHCP
// server's 2,048 queues, so that on a slow or hung disk unknown clients leave
// room for hosts with profiles, and those for hosts with fixed addresses.
const maxWaitingUnknown, maxWaiting = 1024, 1792

var errSlowDisk = errors.New("too many leases wait to be stored: if this lasts, check the disk under state/")

// Client is a DHCP client.
type Client struct {
	MAC    boot.MAC
	Subnet config.Subnet
	// MACs are all those of its machine.
	MACs []boot.MAC
	// Ordered is true while its machine has an order to reinstall, and Booting is
	// true for firmware and loaders.
	Ordered, Booting bool
}

// Assignment is an address for a client.
type Assignment struct {
	Address netip.Addr
	// Hostname is empty for a client that has none from bootd.
	Hostname string
}

// Offer picks an address for a client.
func (m *IPAM) Offer(c Client, wish netip.Addr) (Assignment, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.opts.Now()
	client, hostname := m.identify(c)
	if down := m.opts.Store.Down(); down != nil && !m.needsNoStore(client) {
		return Assignment{}, down
	}
	address, err := m.leases.Offer(client, wish, now)
	return Assignment{address, hostname}, err
}

// Grant leases an address. It waits for the store unless the address is
// allocated to the client, as nobody else would get it after a crash.
func (m *IPAM) Grant(ctx context.Context, c Client, address netip.Addr) (assignment Assignment, err error) {
	m.mu.Lock()
	client, _ := m.identify(c)
	allocated := m.needsNoStore(client)
	m.mu.Unlock()
	grant := func(tx *store.Tx) error {
		assignment, err = m.grant(tx, c, address)
		return err
	}
	if allocated {
		m.opts.Store.Queue(func(tx *store.Tx) { _ = grant(tx) })
		return assignment, err
	}

	waiting := m.granting.Add(1)
	defer m.granting.Add(-1)
	if waiting > maxWaiting || waiting > maxWaitingUnknown && !client.Expected {
		return Assignment{}, errSlowDisk
	}
	err = m.opts.Store.Update(ctx, grant)
	return assignment, err
}

// needsNoStore reports whether a client's address is allocated to it, and no other box is
// known to serve it.
func (m *IPAM) needsNoStore(client lease.Client) bool {
	return m.leases.HasReservation(client, m.opts.Now()) && !errors.Is(m.opts.Store.Down(), store.ErrStandby)
}

func (m *IPAM) grant(tx *store.Tx, c Client, address netip.Addr) (Assignment, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.opts.Now()
	client, hostname := m.identify(c)
	before, hadOne := m.leases.At(m.leases.Held(c.MAC, now))
	changed, err := m.leases.Grant(client, address, now, now.Add(m.opts.Config().DHCP.LeaseTime))
	if err != nil {
		return Assignment{}, err
	}
	m.saveLeases(tx, changed...)
	m.sight(tx, c.MACs, address, false)
	if hostname != "" && !client.Reserved.IsValid() && before.Address != address {
		m.directory.Store(nil)
	}
	m.onFailure(tx, func(tx *store.Tx) {
		m.leases.Release(c.MAC, address, now)
		m.unsight(tx, address)
		if hadOne {
			m.leases.Restore(before, now)
		}
		m.saveLeases(tx, changed...)
	})
	return Assignment{address, hostname}, nil
}

// identify gives a client the name and the fixed address of its machine.
func (m *IPAM) identify(c Client) (client lease.Client, hostname string) {
	installed, reserved := m.installed.of(c.MACs), m.reserved.of(c.MACs)
	client = lease.Client{MAC: c.MAC, Subnet: c.Subnet, Siblings: c.MACs, Expected: reserved != nil, Awaited: m.awaited}
	if installed != nil {
		client.Reserved, hostname = installed.IP, installed.Hostname
	}
	if reserved == nil {
		return client, hostname
	}
	// An order can be cancelled, so a node keeps what it has until it restarts for one.
	reinstalling := c.Ordered && (c.Booting || m.leases.Held(c.MAC, m.opts.Now()) == reserved.IP)
	if installed != nil && !reinstalling {
		return client, hostname
	}
	if owner := m.addressOwner(reserved.IP); owner != nil && owner.isOf(c.MACs) {
		client.Reserved = reserved.IP
	}
	if owner := m.nameOwner(reserved.Hostname); owner != nil && owner.isOf(c.MACs) {
		hostname = reserved.Hostname
	}
	return client, hostname
}

// awaited counts the hosts with profiles that will need an address from a range.
func (m *IPAM) awaited() (count int) {
	for mac, a := range m.reserved.byMAC {
		if mac != a.MACs[0] || a.IP.IsValid() || a.Role == boot.RoleIgnore {
			continue
		}
		installed := m.installed.of(a.MACs)
		if (installed == nil || !installed.IP.IsValid()) && len(m.leasedTo(a.MACs)) == 0 {
			count++
		}
	}
	return count
}

// setAside reports whether no range may give an address out.
func (m *IPAM) setAside(address netip.Addr) bool {
	return m.addressOwner(address) != nil || m.opts.Config().IsTaken(address)
}

// Release ends a lease that its holder gave up.
func (m *IPAM) Release(mac boot.MAC, address netip.Addr) {
	m.endLease(address, func() bool { return m.leases.Release(mac, address, m.opts.Now()) })
}

// Decline takes an address that its holder found in use out of its range for a while.
func (m *IPAM) Decline(mac boot.MAC, address netip.Addr) {
	if m.endLease(address, func() bool { return m.leases.Decline(mac, address, m.opts.Now()) }) {
		m.opts.Log.Warn().Stringer("mac", mac).Stringer("ip", address).
			Msg("a client found its address in use: move the device that has it, or leave the address out of the range and the profiles")
	}
}

func (m *IPAM) endLease(address netip.Addr, end func() bool) (ended bool) {
	m.opts.Store.Queue(func(tx *store.Tx) {
		m.mu.Lock()
		defer m.mu.Unlock()
		ended = end()
		if ended {
			m.saveLeases(tx, address)
		}
	})
	return ended
}

// Evict ends the leases of a machine and forgets where it was. It reports
// whether there was a lease.
func (m *IPAM) Evict(tx *store.Tx, macs []boot.MAC) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, last := m.opts.Now(), m.sightings.of(macs)
	var ended []lease.Lease
	for _, address := range m.leasedTo(macs) {
		l, _ := m.leases.At(address)
		m.leases.Release(l.MAC, address, now)
		m.saveLeases(tx, address)
		ended = append(ended, l)
	}
	m.unsight(tx, last)
	m.directory.Store(nil)
	m.onFailure(tx, func(tx *store.Tx) {
		for _, l := range ended {
			m.leases.Restore(l, now)
			m.saveLeases(tx, l.Address)
		}
		if last.IsValid() {
			m.sight(tx, macs, last, true)
		}
		m.directory.Store(nil)
	})
	return len(ended) > 0
}

func (m *IPAM) saveLeases(tx *store.Tx, addresses ...netip.Addr) {
	for _, address := range addresses {
		if l, ok := m.leases.At(address); ok {
			m.leaseTable.Put(tx, address.String(), l)
		} else {
			m.leaseTable.Delete(tx, address.String())
		}
	}
}
