// Package ipam is the one owner of hostnames and addresses. Profiles reserve
// them, installs claim them, and DHCP leases them. DNS, the balancer, the exports
// and the host list all read what it has decided.
package ipam

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

// State is how a machine has an allocation.
type State string

// A machine has at most one reserved and one installed allocation.
const (
	// Reserved is what its profile gives it at its next install.
	Reserved State = "reserved"
	// Installed is what the system on its disk has, or is being given.
	Installed State = "installed"
	// Retired is what a host had until it was replaced, forgotten or renamed. A
	// profile may have it again, and a stamp with that hostname alone may not.
	Retired State = "retired"
)

// Allocation is a hostname and an address, either of which may be missing. Its
// JSON form is the stored format. A stored one is never changed in place.
//
// No two reserved allocations share a value, nor do two installed ones. The
// owner of a value is the machine that is installed with it, or else the one
// that has reserved it.
type Allocation struct {
	State State `json:"state"`
	// MACs are the profile's or the host's. Allocations that share one are of one machine.
	MACs     []boot.MAC `json:"macs"`
	Hostname string     `json:"hostname,omitempty"`
	IP       netip.Addr `json:"ip,omitzero"`
	Role     boot.Role  `json:"role,omitempty"`

	// Cluster is the ID of the cluster that an install is for.
	Cluster string `json:"cluster,omitempty"`

	// ClusterName is the cluster that a reserving profile names, if it does.
	ClusterName string `json:"cluster_name,omitempty"`
	// Profile is the name of the reserving file, without its ending.
	Profile string `json:"profile,omitempty"`
	// Pooled is true if a group's pool gives the profile a value. Number is then
	// the one in a pooled Hostname, and outlives a change of the pattern.
	Pooled bool `json:"pooled,omitempty"`
	Number int  `json:"number,omitempty"`
	// NextMAC is the machine that the profile is about to move to.
	NextMAC boot.MAC `json:"next_mac,omitzero"`
	// Left is when a pooled profile went. Its values wait for it, and until then
	// only pools keep off them.
	Left time.Time `json:"left,omitzero"`
}

func (a *Allocation) isOf(macs []boot.MAC) bool {
	return slices.ContainsFunc(a.MACs, func(mac boot.MAC) bool { return slices.Contains(macs, mac) })
}

// equal is called for every profile at each edit, for which reflection is too slow.
func (a *Allocation) equal(b *Allocation) bool {
	return a.State == b.State && slices.Equal(a.MACs, b.MACs) && a.Hostname == b.Hostname && a.IP == b.IP && a.Role == b.Role &&
		a.Cluster == b.Cluster && a.ClusterName == b.ClusterName && a.Profile == b.Profile && a.Pooled == b.Pooled && a.Number == b.Number && a.NextMAC == b.NextMAC && a.Left.Equal(b.Left)
}

func (a *Allocation) isEmpty() bool { return a.Hostname == "" && !a.IP.IsValid() }

// index finds the allocations of one state.
type index struct {
	byMAC  map[boot.MAC]*Allocation
	byName map[string]*Allocation
	byIP   map[netip.Addr]*Allocation
}

func newIndex() index {
	return index{map[boot.MAC]*Allocation{}, map[string]*Allocation{}, map[netip.Addr]*Allocation{}}
}

func (x index) add(a *Allocation) {
	for _, mac := range a.MACs {
		x.byMAC[mac] = a
	}
	if a.Hostname != "" {
		x.byName[a.Hostname] = a
	}
	if a.IP.IsValid() {
		x.byIP[a.IP] = a
	}
}

func (x index) remove(a *Allocation) {
	for _, mac := range a.MACs {
		delete(x.byMAC, mac)
	}
	delete(x.byName, a.Hostname)
	delete(x.byIP, a.IP)
}

// of gives the allocation of the machine with these MACs, or nil.
func (x index) of(macs []boot.MAC) *Allocation {
	for _, mac := range macs {
		if a := x.byMAC[mac]; a != nil {
			return a
		}
	}
	return nil
}

// named gives the allocation with the first of these hostnames that has one, or nil.
func (x index) named(hostnames []string) (a *Allocation) {
	for _, name := range hostnames {
		a = cmp.Or(a, x.byName[name])
	}
	return a
}

// Options are the surroundings of an IPAM.
type Options struct {
	Store *store.Store
	// Config gives the settings that are in force.
	Config func() *config.Config
	Now    func() time.Time
	Log    zerolog.Logger
}

// IPAM has the allocations, the leases, and where each machine was last seen.
type IPAM struct {
	opts            Options
	allocationTable *store.Table[*Allocation]
	leaseTable      *store.Table[lease.Lease]
	sightingTable   *store.Table[boot.MAC]
	// granting counts the leases that wait for a commit.
	granting atomic.Int32
	revision atomic.Uint64
	// requests are the last that were reserved, or nil. Only a transaction uses them.
	requests *Requests
	// followed are the allocations as they were last loaded, while this box is a standby.
	followed map[string]*Allocation
	// directory is nil when it is out of date.
	directory atomic.Pointer[Directory]

	// mu is taken inside a transaction, never around one. With a read lock, each
	// transaction would wait until a busy box had run all the readers before it.
	mu                  sync.Mutex
	reserved, installed index
	// waiting has the reservations whose profiles have gone, by their stored keys.
	waiting map[string]*Allocation
	// retired has the retired allocations by hostname.
	retired map[string]*Allocation
	leases  *lease.Table
	// clock is the time at the last commit.
	clock     time.Time
	sightings sightings
	// occupancy has what the prober knows of reserved addresses.
	occupancy map[netip.Addr]occupancy
}

// New declares the tables in a store that is not open yet.
func New(opts Options) *IPAM {
	m := &IPAM{opts: opts, occupancy: map[netip.Addr]occupancy{}}
	m.allocationTable = store.Declare(opts.Store, store.Table[*Allocation]{
		Bucket: store.Allocations, Load: m.loadAllocations,
		Recover: func(a *Allocation) (*Allocation, bool) { return a, true },
	})
	m.leaseTable = store.Declare(opts.Store, store.Table[lease.Lease]{Bucket: store.Leases, Load: m.loadLeases, BeforeCommit: m.followClock})
	m.sightingTable = store.Declare(opts.Store, store.Table[boot.MAC]{Bucket: store.Sightings, Load: m.loadSightings})
	return m
}

func (m *IPAM) loadAllocations(tx *store.Tx, stored map[string]*Allocation) {
	m.mu.Lock()
	m.followed = stored
	m.resetReservations(stored)
	m.installed, m.retired = newIndex(), map[string]*Allocation{}
	for _, a := range stored {
		switch a.State {
		case Reserved:
		case Installed:
			m.installed.add(a)
		default:
			m.retired[a.Hostname] = a
		}
	}
	m.directory.Store(nil)
	m.revision.Add(1)
	m.mu.Unlock()
	// A database that could be read only later lacks what profiles have reserved since the start.
	if m.requests != nil {
		m.reserve(tx, *m.requests)
	}
}

// Revision changes when the allocations were loaded anew, after which profiles
// must be reserved again.
func (m *IPAM) Revision() uint64 { return m.revision.Load() }

// Conflict is another machine's hold on a hostname or an address.
type Conflict struct {
	Owner boot.MAC
	// Address is true if it is the address that is held, and not the name.
	Address bool
	// How is Installed, Reserved or Leased.
	How State
	// Value is the name or the address.
	Value string
}

// Leased is how a DHCP client has an address that is not allocated to it.
const Leased State = "leased"

func (c Conflict) String() string {
	what := "hostname"
	if c.Address {
		what = "address"
	}
	verb := map[State]string{Installed: "is installed with", Reserved: "has a profile with", Leased: "holds a lease of"}[c.How]
	return fmt.Sprintf("%s %s the %s %s", c.Owner, verb, what, c.Value)
}

// Conflicts says who else has a hostname or an address that the machine with
// these MACs wants. Either may be zero.
func (m *IPAM) Conflicts(macs []boot.MAC, hostname string, ip netip.Addr) (all []Conflict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if owner := m.nameOwner(hostname); owner != nil && !owner.isOf(macs) {
		all = append(all, Conflict{Owner: owner.MACs[0], How: owner.State, Value: hostname})
	}
	if owner := m.addressOwner(ip); owner != nil && !owner.isOf(macs) {
		all = append(all, Conflict{Owner: owner.MACs[0], Address: true, How: owner.State, Value: ip.String()})
	} else if l, taken := m.leases.TakenFrom(macs, ip, m.opts.Now()); taken {
		all = append(all, Conflict{Owner: l.MAC, Address: true, How: Leased, Value: ip.String()})
	}
	return all
}

// Gave says how an address is that of the machine with these MACs: Reserved,
// Installed or Leased, or else "". A lease that has ended counts until the address
// goes to another, as a machine that is forgotten does not know of it.
func (m *IPAM) Gave(macs []boot.MAC, ip netip.Addr) State {
	m.mu.Lock()
	defer m.mu.Unlock()
	if owner := m.addressOwner(ip); owner != nil && owner.isOf(macs) {
		return owner.State
	}
	if l, ok := m.leases.At(ip); ok && slices.Contains(macs, l.MAC) {
		return Leased
	}
	return ""
}

// Owner gives a MAC of the machine that has reserved an address or is installed with it.
func (m *IPAM) Owner(ip netip.Addr) (boot.MAC, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if owner := m.addressOwner(ip); owner != nil {
		return owner.MACs[0], true
	}
	return boot.MAC{}, false
}

func (m *IPAM) nameOwner(hostname string) *Allocation {
	spellings := m.opts.Config().Spellings(hostname)
	return cmp.Or(m.installed.named(spellings), m.reserved.named(spellings))
}

func (m *IPAM) addressOwner(ip netip.Addr) *Allocation {
	return cmp.Or(m.installed.byIP[ip], m.reserved.byIP[ip])
}

// Unusable says why no host can have an address, or gives "".
func Unusable(cfg *config.Config, ip netip.Addr) string {
	for _, used := range cfg.Taken() {
		if used.Addr == ip {
			return fmt.Sprintf("%s is %s", ip, used.By)
		}
	}
	if subnet, ok := cfg.SubnetOf(ip); ok && !subnet.IsHost(ip) {
		return fmt.Sprintf("%s is the network or broadcast address of %s", ip, subnet.CIDR)
	}
	return ""
}
