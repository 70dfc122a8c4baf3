package ipam

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
)

// Directory is who has each name and address at one moment. Nobody may change it.
type Directory struct {
	Addresses map[string]netip.Addr
	Names     map[netip.Addr]string
	// Memberships has that of each hostname's machine.
	Memberships map[string]Membership
	// hostnames has the name of each MAC's machine: its install's, else its profile's.
	hostnames map[boot.MAC]string
	// members has the sorted addresses of the machines with a role in a cluster.
	members map[group][]netip.Addr
}

// Membership is what tells a machine's cluster.
type Membership struct {
	// ID is the one in the stamp. It is empty for a machine that is yet to be
	// installed, and for a stamp without one.
	ID string
	// Name is the cluster that its profile names, or "".
	Name string
}

type group struct {
	role boot.Role
	Membership
}

// Hostname gives the name that the machine with these MACs owns, or "".
func (d *Directory) Hostname(macs []boot.MAC) (name string) {
	for _, mac := range macs {
		name = cmp.Or(name, d.hostnames[mac])
	}
	return name
}

// Members gives the sorted addresses of the machines of one role, installed or not,
// that belongs accepts.
func (d *Directory) Members(role boot.Role, belongs func(Membership) bool) (addresses []netip.Addr) {
	for g, members := range d.members {
		if g.role == role && belongs(g.Membership) {
			addresses = append(addresses, members...)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}

// Directory gives the directory. It is right even while the store is down, as a
// running cluster depends on it.
func (m *IPAM) Directory() *Directory {
	if d := m.directory.Load(); d != nil {
		return d
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	d := &Directory{Addresses: map[string]netip.Addr{}, Names: map[netip.Addr]string{},
		Memberships: map[string]Membership{}, hostnames: map[boot.MAC]string{}, members: map[group][]netip.Addr{}}
	for _, a := range m.installed.byName {
		m.list(d, a, a.Cluster != "" || m.reserved.of(a.MACs) != nil)
	}
	for name, a := range m.reserved.byName {
		if m.nameOwner(name) == a && m.installed.of(a.MACs) == nil {
			m.list(d, a, true)
		}
	}
	m.directory.Store(d)
	return d
}

// Membership gives that of the machine with a hostname, or zero. DHCP asks here and
// not the directory, which each new lease outdates and which costs all hosts to make.
func (m *IPAM) Membership(hostname string) Membership {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.membershipOf(cmp.Or(m.nameOwner(hostname), noReservation))
}

func (m *IPAM) membershipOf(a *Allocation) Membership {
	membership := Membership{ID: a.Cluster}
	if reserved := m.reserved.of(a.MACs); reserved != nil {
		membership.Name = reserved.ClusterName
	}
	return membership
}

// list adds an allocation that has a name, at its own address or else at its lease.
func (m *IPAM) list(d *Directory, a *Allocation, member bool) {
	membership := m.membershipOf(a)
	d.hostnames[a.MACs[0]], d.Memberships[a.Hostname] = a.Hostname, membership
	address := a.IP
	if leased := m.leasedTo(a.MACs); !address.IsValid() && len(leased) > 0 {
		address = leased[0]
	}
	if owner := m.addressOwner(address); !address.IsValid() || owner != nil && !owner.isOf(a.MACs) {
		return
	}
	d.Addresses[a.Hostname] = address
	d.Names[address] = cmp.Or(d.Names[address], a.Hostname)
	if member && a.Role.Installs() {
		g := group{a.Role, membership}
		d.members[g] = append(d.members[g], address)
	}
}
