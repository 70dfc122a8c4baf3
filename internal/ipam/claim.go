package ipam

import (
	"cmp"
	"net/netip"
	"reflect"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/store"
)

// Denial says why an install does not get its hostname, and why not its
// address. Each is empty if it does.
type Denial struct {
	Hostname, Address string
}

// Claim makes want the installed allocation of the host that MACs[0] names, less
// what it may not have. A claim with no hostname and no address ends that
// allocation. What an earlier install of the host had is retired.
func (m *IPAM) Claim(tx *store.Tx, want Allocation) (denial Denial) {
	m.mu.Lock()
	defer m.mu.Unlock()
	host := want.MACs[0]
	had := m.installed.byMAC[host]
	if had != nil && had.Install != "" && !had.isEmpty() && (had.Install != want.Install || want.isEmpty()) {
		retired := *had
		retired.State = Retired
		m.put(tx, Retired, host, &retired)
	}
	if want.isEmpty() {
		m.put(tx, Installed, host, nil)
		return Denial{}
	}

	want.State = Installed
	if want.Hostname != "" {
		denial.Hostname = m.refuse(&want, Conflict{Value: want.Hostname}, m.nameOwner(want.Hostname))
	}
	if want.IP.IsValid() {
		denial.Address = m.refuse(&want, Conflict{Address: true, Value: want.IP.String()}, m.addressOwner(want.IP))
		denial.Address = cmp.Or(Unusable(m.opts.Config(), want.IP), denial.Address)
	}
	if denial.Hostname != "" {
		want.Hostname = ""
	}
	if denial.Address != "" {
		want.IP = netip.Addr{}
	}
	m.put(tx, Installed, host, &want)
	return denial
}

// refuse says why an install may not have a value whose owner is given, or gives "".
//
// A stamp is only a machine's word, so it never takes what another install has.
// If the machine has a profile, its stamp outranks another's reservation: after
// the store was lost, pools number their members afresh, and running nodes must
// get back what they had.
func (m *IPAM) refuse(want *Allocation, value Conflict, owner *Allocation) string {
	hasProfile, retired := m.reserved.of(want.MACs) != nil, m.retiredInstalls[want.Install] > 0
	switch {
	case owner == nil && retired && !hasProfile:
		return "that install was retired when its host was forgotten, replaced or reinstalled"
	case owner == nil, owner.isOf(want.MACs), owner.State == Reserved && hasProfile && !retired:
		return ""
	}
	value.Owner, value.How = owner.MACs[0], owner.State
	return value.String()
}

// put replaces a host's installed or retired allocation. nil removes it.
func (m *IPAM) put(tx *store.Tx, state State, host boot.MAC, a *Allocation) {
	before := m.set(tx, state, host, a)
	if before == a {
		return
	}
	tx.OnFailure(func(tx *store.Tx) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.set(tx, state, host, before)
	})
}

// set gives the allocation that it has replaced, or a if there is no change.
func (m *IPAM) set(tx *store.Tx, state State, host boot.MAC, a *Allocation) (before *Allocation) {
	before = m.retired[host]
	if state == Installed {
		before = m.installed.byMAC[host]
	}
	if reflect.DeepEqual(before, a) {
		return a
	}
	key := string(state) + "/" + host.Dashes()
	if a == nil {
		m.allocationTable.Delete(tx, key)
	} else {
		m.allocationTable.Put(tx, key, a)
	}

	switch {
	case before == nil:
	case state == Installed:
		m.installed.remove(before)
	default:
		delete(m.retired, host)
		m.retiredInstalls[before.Install]--
	}
	switch {
	case a == nil:
	case state == Installed:
		m.installed.add(a)
	default:
		m.retired[host] = a
		m.retiredInstalls[a.Install]++
	}
	m.directory.Store(nil)
	return before
}

// Claimants gives the first MAC of each host that has an installed allocation.
func (m *IPAM) Claimants() (hosts []boot.MAC) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for mac, a := range m.installed.byMAC {
		if mac == a.MACs[0] {
			hosts = append(hosts, mac)
		}
	}
	return hosts
}
