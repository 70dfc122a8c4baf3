package fleet

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
)

// Identify says how an address is tied to a host's machine, or why it cannot be
// that machine. It refuses every address without a tie if the machine would have one.
func (f *Fleet) Identify(v View, address netip.Addr) (host.Client, error) {
	client, err := f.tie(v, address)
	if err != nil || client.Tied() {
		return client, err
	}
	cfg := v.Site.Config
	_, listed := cfg.SubnetOf(address)
	switch {
	case cfg.DHCP.Mode == config.ModeServer:
		return client, Refuse("bootd has not leased that address to this host")
	case v.Host.Tie == host.ByNeighbour && !v.Host.Rediscover:
		return client, Refuse("this host is on bootd's own network: if it has moved, run `bootd rediscover %s`", v.MAC())
	case !listed && v.Profile != nil && (v.Host.Inventory == nil || v.Host.Rediscover):
		return client, Refuse("that address is in none of the site's networks: if the machine is there, list its network in `dhcp.subnets` in %s", config.FileName)
	}
	return client, nil
}

// IdentifyInstaller is Identify for a client that has an install's URL. bootd has
// told an installer which network to use, and that may not be the firmware's.
func (f *Fleet) IdentifyInstaller(v View, address netip.Addr) (host.Client, error) {
	if v.Profile == nil {
		return f.Identify(v, address)
	}
	bootVLAN := v.Site.Config.Network.VLAN
	network := v.Site.Network(v.Profile, v.Booted, v.Host.Inventory).OfInstaller(bootVLAN)
	static := network.Address.Addr()
	if !static.IsValid() && network.VLAN == bootVLAN {
		return f.Identify(v, address)
	}
	client, err := f.tie(v, address)
	if err == nil && !client.Tied() && static.IsValid() && address != static {
		return client, Refuse("this host's installer has another address")
	}
	return client, err
}

// tie refuses an address that is known to be somebody else's.
func (f *Fleet) tie(v View, address netip.Addr) (host.Client, error) {
	if slices.Contains(v.Leased, address) {
		return host.Client{Address: address, Tie: host.ByLease}, nil
	}
	neighbour, onLink, err := f.opts.Neighbour(address)
	given := f.opts.IPAM.Gave(v.MACs, address)
	switch {
	case onLink && v.mayUse(neighbour):
		return host.Client{Address: address, Tie: host.ByNeighbour}, nil
	case given == ipam.Reserved || given == ipam.Installed:
		return host.Client{Address: address, Tie: host.ByReservation}, nil
	case err != nil:
		return host.Client{}, fmt.Errorf("cannot tell which MAC has %s: %w", address, err)
	case onLink:
		return host.Client{}, Refuse("that address is at the MAC %s, which is not this host's", neighbour)
	case given == ipam.Leased:
		return host.Client{Address: address, Tie: host.ByLease}, nil
	case address == v.Site.Config.Address:
		return host.Client{}, Refuse("that address is bootd's own")
	}
	return host.Client{Address: address, Tie: host.ByHardware}, nil
}

// mayUse counts the members of a bond, which sends from the MAC of any one.
func (v View) mayUse(mac boot.MAC) bool {
	if slices.Contains(v.MACs, mac) {
		return true
	}
	if v.Profile == nil || v.Profile.Network.Bond == nil {
		return false
	}
	members := host.BondMembers(v.Profile.Network.Bond, v.Host.Inventory, v.Booted)
	return slices.ContainsFunc(members, func(port boot.Port) bool { return port.MAC == mac })
}
