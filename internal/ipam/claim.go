package ipam

import (
	"cmp"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/store"
)

// Denial says why an install does not get its hostname, and why not its
// address. Each is empty if it does.
type Denial struct {
	Hostname, Address string
	// Retired is true if nobody has the hostname, so that a profile may give it back.
	Retired bool
	// Owner is the machine that has the hostname, or else the address. It is zero if none does.
	Owner boot.MAC
}

const whyRetired = "that was retired when its host was forgotten, replaced or renamed"

// Claim makes want the installed allocation of the host that MACs[0] names, less
// what it may not have. A claim with no hostname and no address ends that
// allocation. A hostname that the host gives up is retired.
func (m *IPAM) Claim(tx *store.Tx, want Allocation) Denial {
	m.mu.Lock()
	defer m.mu.Unlock()
	host := want.MACs[0]
	had := cmp.Or(m.installed.byMAC[host], &Allocation{})
	if had.Hostname != "" && had.Hostname != want.Hostname {
		retired := *had
		retired.State = Retired
		m.setRetired(tx, had.Hostname, &retired)
	}
	if want.isEmpty() {
		m.setInstalled(tx, host, nil)
		return Denial{}
	}

	var denial Denial
	if want.Hostname != "" {
		denial.Hostname = m.refuse(want, Conflict{Value: want.Hostname}, m.nameOwner(want.Hostname))
	}
	// A running node keeps its address, even if the settings now give that another use.
	if want.IP.IsValid() && want.IP != had.IP {
		denial.Address = m.refuse(want, Conflict{Address: true, Value: want.IP.String()}, m.addressOwner(want.IP))
		denial.Address = cmp.Or(Unusable(m.opts.Config(), want.IP), denial.Address)
	}
	if owner := m.nameOwner(want.Hostname); denial.Hostname != "" && owner != nil {
		denial.Owner = owner.MACs[0]
	}
	if denial.Hostname != "" {
		want.Hostname = ""
		denial.Retired = denial.Hostname == whyRetired
	}
	if owner := m.addressOwner(want.IP); denial.Address != "" && owner != nil && denial.Owner == (boot.MAC{}) && !owner.isOf(want.MACs) {
		denial.Owner = owner.MACs[0]
	}
	if denial.Address != "" {
		want.IP = netip.Addr{}
	}
	want.State = Installed
	m.setInstalled(tx, host, &want)
	m.setRetired(tx, want.Hostname, nil)
	return denial
}

// refuse says why an install may not have a value whose owner is given, or gives "".
//
// A stamp is only a machine's word, so it takes nothing that is another's, with one
// exception. After the store was lost, pools number their members afresh, and a
// running member must get back what it had from one that is not yet installed.
func (m *IPAM) refuse(want Allocation, value Conflict, owner *Allocation) string {
	own, retired := m.reserved.of(want.MACs), m.retired[want.Hostname] != nil
	switch {
	case owner == nil && retired && own == nil:
		return whyRetired
	case owner == nil, owner.isOf(want.MACs):
		return ""
	case owner.State == Reserved && owner.Pooled && own != nil && own.Pooled && !retired:
		return ""
	}
	value.Owner, value.How = owner.MACs[0], owner.State
	return value.String()
}

// setInstalled replaces a host's installed allocation. nil removes it.
func (m *IPAM) setInstalled(tx *store.Tx, host boot.MAC, a *Allocation) {
	before := m.installed.byMAC[host]
	if before == a || before != nil && a != nil && before.equal(a) {
		return
	}
	if before != nil {
		m.installed.remove(before)
	}
	if a != nil {
		m.installed.add(a)
	}
	m.directory.Store(nil)
	m.save(tx, "installed/"+host.Dashes(), a)
	m.onFailure(tx, func(tx *store.Tx) { m.setInstalled(tx, host, before) })
}

// setRetired retires a hostname, or with nil ends that.
func (m *IPAM) setRetired(tx *store.Tx, hostname string, a *Allocation) {
	before := m.retired[hostname]
	if before == a {
		return
	}
	m.retired[hostname] = a
	m.save(tx, "retired/"+hostname, a)
	m.onFailure(tx, func(tx *store.Tx) { m.setRetired(tx, hostname, before) })
}

func (m *IPAM) save(tx *store.Tx, key string, a *Allocation) {
	if a == nil {
		m.allocationTable.Delete(tx, key)
	} else {
		m.allocationTable.Put(tx, key, a)
	}
}

// onFailure has undo run with m.mu held, if the transaction fails.
func (m *IPAM) onFailure(tx *store.Tx, undo func(*store.Tx)) {
	tx.OnFailure(func(tx *store.Tx) {
		m.mu.Lock()
		defer m.mu.Unlock()
		undo(tx)
	})
}

// InstalledHosts gives the first MAC of each host that has an installed allocation.
func (m *IPAM) InstalledHosts() map[boot.MAC]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	hosts := map[boot.MAC]bool{}
	for _, a := range m.installed.byMAC {
		hosts[a.MACs[0]] = true
	}
	return hosts
}
