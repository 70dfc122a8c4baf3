package fleet

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/rootfs"
)

// Network gives how a profile's machine is connected once it is installed. inv
// may be nil, and then a bond's members may be unknown.
func Network(cfg *config.Config, p *site.Profile, booted boot.MAC, inv *inventory.Inventory) boot.Network {
	network := boot.Network{Hostname: p.Hostname, VLAN: cmp.Or(p.Network.VLAN, cfg.Network.VLAN), MTU: p.Network.MTU}
	if bond := p.Network.Bond; bond != nil {
		network.Bond = &boot.Bond{Members: host.BondMembers(bond, inv, booted), Mode: bond.Mode, Options: bond.Options, Early: bond.Early}
	}
	// bootd's DHCP may not reach another VLAN, so an address there is static.
	static := !p.IPFromDHCP && (cfg.DHCP.Mode != config.ModeServer || onAnotherVLAN(cfg, p))
	if subnet, ok := subnetOf(cfg.Subnets(), p.IP); ok && static {
		network.Address, network.Gateway = netip.PrefixFrom(p.IP, subnet.CIDR.Bits()), subnet.Gateway
	}
	// Only bootd's own DHCP would tell it these.
	if network.Address.IsValid() || cfg.DHCP.Mode != config.ModeServer {
		network.DNS, network.NTP = cfg.Network.DNS, cfg.Network.NTP
	}
	return network
}

// onAnotherVLAN is true for a host that leaves the PXE VLAN once it is installed.
func onAnotherVLAN(cfg *config.Config, p *site.Profile) bool {
	return p.Network.VLAN != 0 && p.Network.VLAN != cfg.Network.VLAN
}

// partsOf has one stand-in member for a bond that only the guard's inventory will
// fill, so that its other settings can be checked and shown.
func partsOf(cfg *config.Config, cluster site.Cluster, p *site.Profile, booted boot.MAC, inv *inventory.Inventory) rootfs.Host {
	network := Network(cfg, p, booted, inv)
	if bond := network.Bond; bond != nil && (len(bond.Members) == 0 || slices.ContainsFunc(bond.Members, func(p boot.Port) bool { return !p.MAC.IsUnicast() })) {
		bond.Members = []boot.Port{{MAC: booted}}
	}
	return rootfs.Host{Role: cluster.Ignition[p.Role], Fragments: p.Ignition, Hostname: p.Hostname, MAC: booted, Network: network, SSHKeys: cfg.SSHKeys}
}

func (f *Fleet) parts(v View, booted boot.MAC, inv *inventory.Inventory) rootfs.Host {
	parts := partsOf(f.opts.Config, v.Site.Cluster, v.Profile, booted, inv)
	if key := f.opts.SSHKey; key != nil {
		parts.SSHKeys = append(slices.Clip(parts.SSHKeys), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))+" bootd")
	}
	return parts
}

// CheckIgnition says whether a profile's Ignition parts go together.
func CheckIgnition(cfg *config.Config, cluster site.Cluster, p *site.Profile) error {
	_, err := rootfs.HostConfig(partsOf(cfg, cluster, p, p.MACs[0], nil))
	return err
}

// Explain gives the config that an install of a host would get now, with its
// secrets hidden.
func (f *Fleet) Explain(v View) (rootfs.Explanation, error) {
	if v.Profile == nil || !v.Profile.Role.Installs() {
		return rootfs.Explanation{}, &RefusedError{v.MAC().String() + " has no role to install, and so no Ignition config: see `bootd assign`"}
	}
	return rootfs.Explain(f.parts(v, v.Booted, v.Host.Inventory), "cluster/"+roleFile(v.Profile.Role))
}
