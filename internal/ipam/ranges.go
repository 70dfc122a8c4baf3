package ipam

import (
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

// unprobed gives the addresses that DHCP will offer next and that are due for a
// probe, which the caller is to send.
func (m *IPAM) unprobed() (due []netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, subnet := range m.opts.Config().Subnets() {
		due = append(due, m.leases.DueForProbe(subnet.Range, m.opts.Now())...)
	}
	return due
}

// inUse records that a device uses an address. mac is zero behind a router.
func (m *IPAM) inUse(address netip.Addr, mac boot.MAC) {
	subnet, ok := m.opts.Config().SubnetOf(address)
	if !ok || !subnet.Range.Contains(address) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.leases.Sight(address, mac, m.opts.Now()) {
		return
	}
	warning := m.opts.Log.Warn().Stringer("ip", address)
	if mac.IsUnicast() {
		warning.Stringer("mac", mac)
	}
	warning.Msg("a device without a lease uses an address in the pool, so it is not offered: move the device, or narrow the range")
}

// Usage is the use of a subnet's addresses.
type Usage struct {
	config.Subnet
	// Leases counts those that run, of allocated addresses too.
	Leases int
	// Size counts the addresses in the range, and Used those that are leased or set aside.
	Size, Used int
}

// Usage gives one entry for each subnet, if bootd hands out addresses.
func (m *IPAM) Usage() (all []Usage) {
	cfg := m.opts.Config()
	if cfg.DHCP.Mode != config.ModeServer {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, subnet := range cfg.Subnets() {
		all = append(all, m.usage(cfg, subnet))
	}
	return all
}

// usage visits only the addresses that someone has, as a range can be huge.
func (m *IPAM) usage(cfg *config.Config, subnet config.Subnet) Usage {
	u := Usage{Subnet: subnet, Size: subnet.Range.Size()}
	used := map[netip.Addr]bool{}
	use := func(address netip.Addr) {
		if subnet.Range.Contains(address) {
			used[address] = true
		}
	}
	for l := range m.leases.Running(m.opts.Now()) {
		use(l.Address)
		if l.MAC.IsUnicast() && subnet.CIDR.Contains(l.Address) {
			u.Leases++
		}
	}
	for _, allocations := range []index{m.reserved, m.installed} {
		for address := range allocations.byIP {
			use(address)
		}
	}
	for _, taken := range cfg.Taken() {
		use(taken.Addr)
	}
	u.Used = len(used)
	return u
}
