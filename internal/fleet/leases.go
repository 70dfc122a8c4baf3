package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site/config"
)

// These stay below the DHCP server's 2,048 queues, so that on a slow or hung disk
// strangers leave room for hosts with profiles, and those for reservations.
const maxWaitingStrangers, maxWaiting = 1024, 1792

var errSlowDisk = errors.New("too many leases wait to be stored: if this lasts, check the disk under state/")

// Applicant is a DHCP client.
type Applicant struct {
	MAC    boot.MAC
	Subnet config.Subnet
	// Booting is true for firmware and loaders.
	Booting bool
}

// Assignment is an address for a client.
type Assignment struct {
	Address netip.Addr
	Subnet  config.Subnet
	// Hostname is empty for a client that has none from bootd.
	Hostname string
}

// Subnet gives the configured subnet that has an address.
func (f *Fleet) Subnet(address netip.Addr) (config.Subnet, error) {
	subnet, ok := subnetOf(f.subnets, address)
	if !ok {
		return subnet, fmt.Errorf("%s is in no subnet that bootd serves: add its network to `dhcp.subnets` in bootd.yaml", address)
	}
	return subnet, nil
}

func subnetOf(subnets []config.Subnet, address netip.Addr) (config.Subnet, bool) {
	i := slices.IndexFunc(subnets, func(s config.Subnet) bool { return s.CIDR.Contains(address) })
	if i < 0 {
		return config.Subnet{}, false
	}
	return subnets[i], true
}

// Offer picks an address for a client on a subnet.
func (f *Fleet) Offer(a Applicant, wish netip.Addr) (Assignment, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.opts.Now()
	client, hostname := f.client(a)
	if f.down != nil && !f.leases.HasReservation(client, now) {
		return Assignment{}, f.down
	}
	address, err := f.leases.Offer(client, wish, now)
	return Assignment{address, a.Subnet, hostname}, err
}

// Grant leases an address. It waits for the disk unless the address is the
// client's reservation, which the site's files hold already.
func (f *Fleet) Grant(ctx context.Context, a Applicant, address netip.Addr) (Assignment, error) {
	assignment := Assignment{Address: address, Subnet: a.Subnet}
	grant := func() error {
		now := f.opts.Now()
		var client lease.Client
		client, assignment.Hostname = f.client(a)
		changed, err := f.leases.Grant(client, address, now, now.Add(f.opts.Config.DHCP.LeaseTime))
		if err != nil {
			return err
		}
		f.saveLeases(changed...)
		if r := f.lookup(a.MAC); r != nil {
			if p := f.files.profileOf(r); p != nil && !p.IP.IsValid() && r.address != address {
				f.outdateDirectory()
			}
			f.locate(r, address)
		}
		return nil
	}

	f.mu.Lock()
	client, _ := f.client(a)
	if f.leases.HasReservation(client, f.opts.Now()) {
		defer f.mu.Unlock()
		err := grant()
		return assignment, err
	}
	f.mu.Unlock()
	defer f.granting.Add(-1)
	if waiting := f.granting.Add(1); waiting > maxWaiting || waiting > maxWaitingStrangers && !client.Expected {
		return assignment, errSlowDisk
	}
	err := f.change(ctx, grant)
	return assignment, err
}

// Release ends a lease that its holder gave up.
func (f *Fleet) Release(mac boot.MAC, address netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leases.Release(mac, address, f.opts.Now()) {
		f.saveLeases(address)
	}
}

// Decline rests an address that its holder found to be in use.
func (f *Fleet) Decline(mac boot.MAC, address netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.leases.Decline(mac, address, f.opts.Now()) {
		return
	}
	f.saveLeases(address)
	f.opts.Log.Warn().Stringer("mac", mac).Stringer("ip", address).
		Msg("a client found its address in use: move the device that has it, or leave the address out of the range and the profiles")
}

// Unprobed gives the addresses that the pools will offer next and that are due
// for a probe, which the caller is to send.
func (f *Fleet) Unprobed() []netip.Addr {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []netip.Addr
	for _, subnet := range f.subnets {
		due = append(due, f.leases.DueForProbe(subnet.Range, f.opts.Now())...)
	}
	return due
}

// InUse records that a device uses an address. mac is zero behind a router.
func (f *Fleet) InUse(address netip.Addr, mac boot.MAC) {
	subnet, ok := subnetOf(f.subnets, address)
	if !ok || !subnet.Range.Contains(address) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.leases.Sight(address, mac, f.opts.Now()) {
		return
	}
	warning := f.opts.Log.Warn().Stringer("ip", address)
	if mac.IsUnicast() {
		warning.Stringer("mac", mac)
	}
	warning.Msg("a device without a lease uses an address in the pool, so it is not offered: move the device, or narrow the range")
}

// endLeases gives the leases that it has ended, as they were.
func (f *Fleet) endLeases(macs []boot.MAC) (ended []lease.Lease) {
	now := f.opts.Now()
	for _, mac := range macs {
		address := f.leases.Held(mac, now)
		l, _ := f.leases.At(address)
		if f.leases.Release(mac, address, now) {
			f.saveLeases(address)
			ended = append(ended, l)
		}
	}
	return ended
}

func (f *Fleet) saveLeases(addresses ...netip.Addr) {
	for _, address := range addresses {
		f.pending.Leases[address] = nil
		if l, ok := f.leases.At(address); ok {
			f.pending.Leases[address] = &l
		}
	}
}

func (f *Fleet) client(a Applicant) (client lease.Client, hostname string) {
	r := f.lookup(a.MAC)
	client = lease.Client{MAC: a.MAC, Subnet: a.Subnet, Awaited: f.awaited}
	if r == nil {
		return client, ""
	}
	kept, keeps := r.host.Kept()
	client.Reserved, client.Siblings = kept.IP, f.macsOf(r)
	p := f.files.profileOf(r)
	if client.Expected = p != nil; p == nil || p.Blocked != "" && !p.Stranded {
		return client, kept.Hostname
	}
	// An order can be cancelled, so a running node keeps what it has.
	if keeps && (!r.host.Ordered() || !a.Booting && f.leases.Held(a.MAC, f.opts.Now()) != p.IP) {
		return client, kept.Hostname
	}
	if p.IP.IsValid() && f.keptIPs.other(p.IP, r) == nil {
		client.Reserved = p.IP
	}
	return client, p.Hostname
}

func (f *Fleet) awaited() (count int) {
	for _, p := range f.files.Profiles {
		if p.IP.IsValid() || p.Role == boot.RoleIgnore {
			continue
		}
		r := f.lookup(p.MACs[0])
		if kept, _ := r.host.Kept(); !kept.IP.IsValid() && len(f.leasedTo(r)) == 0 {
			count++
		}
	}
	return count
}

// setAside reports whether an address belongs to someone outside the pools.
func (f *Fleet) setAside(address netip.Addr) bool {
	return f.files.reserved[address] != nil || len(f.keptIPs[address]) > 0 ||
		slices.ContainsFunc(f.taken, func(u config.Use) bool { return u.Addr == address })
}

// leasedTo gives the addresses that a host holds now, the latest first.
func (f *Fleet) leasedTo(r *record) []netip.Addr {
	var held []netip.Addr
	now := f.opts.Now()
	for _, mac := range f.macsOf(r) {
		switch address := f.leases.Held(mac, now); {
		case !address.IsValid():
		case address == r.address:
			held = slices.Insert(held, 0, address)
		default:
			held = append(held, address)
		}
	}
	return held
}
