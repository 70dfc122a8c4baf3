package fleet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

// IsNode reports whether the host has a profile with a role in one of the site's clusters.
// Another cluster's install counts once it has an order to become one of this.
func (v View) IsNode() bool {
	return v.Profile != nil && v.Profile.Role.Installs() && (!v.Foreign || v.Host.Ordered())
}

// NodeAddresses gives the sorted addresses from which a host's first boot may ask
// for its config: its fixed ones, old and new, and the lease of each of its NICs.
func (f *Fleet) NodeAddresses(v View) []netip.Addr {
	if !v.IsNode() {
		return nil
	}
	addresses := slices.Clone(v.Leased)
	for _, fixed := range []netip.Addr{v.Profile.IP, v.Owned.IP} {
		given := f.opts.IPAM.Gave(v.MACs, fixed)
		if given == ipam.Reserved || given == ipam.Installed {
			addresses = append(addresses, fixed)
		}
	}
	// Another server's lease shows only in where the installer was. bootd cannot
	// tell when it ends, so it counts only until the node has joined.
	if r := cmp.Or(v.Host.NextRecipient, v.Host.Recipient); r != nil && r.Address.IsValid() && !v.leasesAreOurs() && v.State != boot.StateJoined {
		addresses = append(addresses, r.Address)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

func (v View) leasesAreOurs() bool { return v.Site.Config.DHCP.Mode == config.ModeServer }

// AdmitNode reports whether an address may reach the machine config server of the cluster in
// dir. A refusal goes on the timeline of the host at that address, if there is one.
func (f *Fleet) AdmitNode(dir string, address netip.Addr) bool {
	var refusal string
	var refused boot.MAC
	for _, mac := range f.possiblyAt(address) {
		v, err := f.Host(mac)
		if err != nil {
			continue
		}
		err = f.checkNode(dir, v, address)
		if err == nil {
			return true
		}
		if refusal == "" {
			refused, refusal = mac, fmt.Sprintf("%s asked for a node's config on port %d, but %v", address, config.MachineConfigPort, err)
		}
	}
	if refusal != "" {
		f.Note(refused, timeline.KindDenied, refusal)
	}
	return false
}

// Neighbour gives the host whose NIC answers for an address on bootd's own link.
func (f *Fleet) Neighbour(address netip.Addr) (View, error) {
	mac, onLink, err := f.opts.Neighbour(address)
	if !onLink {
		return View{}, cmp.Or(err, noHost(address.String()))
	}
	return f.Host(mac)
}

// possiblyAt gives a MAC of each machine that may have an address, the likeliest first.
func (f *Fleet) possiblyAt(address netip.Addr) (macs []boot.MAC) {
	if mac, onLink, _ := f.opts.Neighbour(address); onLink {
		macs = append(macs, mac)
	}
	if mac, ok := f.opts.IPAM.At(address); ok {
		macs = append(macs, mac)
	}
	if mac, ok := f.opts.IPAM.Owner(address); ok {
		macs = append(macs, mac)
	}
	return slices.Compact(macs)
}

// checkNode says why an address is not that of a node's machine, or gives nil.
func (f *Fleet) checkNode(dir string, v View, address netip.Addr) error {
	if !v.IsNode() || !v.In(dir) {
		return Refuse("this host has no profile with a role in this cluster: see `bootd show %s`", v.MAC())
	}
	client, err := f.tie(v, address)
	if err != nil {
		return err
	}
	leasedByAnother := client.Tie == host.ByNeighbour && !v.leasesAreOurs()
	if leasedByAnother || slices.Contains(f.NodeAddresses(v), address) {
		return nil
	}
	return Refuse("that is neither this host's fixed address nor its lease: check `ip` in %s", v.Profile.File)
}
