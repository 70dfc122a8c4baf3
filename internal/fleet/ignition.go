package fleet

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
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

// machine is what a host's config depends on beside its profile.
type machine struct {
	booted boot.MAC
	arch   boot.Arch
	// inv may be nil.
	inv *inventory.Inventory
	// mirror has the two disks of `mirror: true`, once they are chosen.
	mirror []string
}

// partsOf has stand-ins for what only the guard's inventory will tell, a bond's
// members and a mirror's disks, so that the rest can be checked and shown.
func partsOf(cfg *config.Config, cluster site.Cluster, p *site.Profile, m machine) (rootfs.Host, error) {
	network := Network(cfg, p, m.booted, m.inv)
	if bond := network.Bond; bond != nil && (len(bond.Members) == 0 || slices.ContainsFunc(bond.Members, func(p boot.Port) bool { return !p.MAC.IsUnicast() })) {
		bond.Members = []boot.Port{{MAC: m.booted}}
	}
	parts := rootfs.Host{Role: cluster.Ignition[p.Role], Fragments: p.Ignition, Hostname: p.Hostname, MAC: m.booted, Network: network, SSHKeys: cfg.SSHKeys}
	if !p.Disk.Mirror && !p.Encrypt.On() {
		return parts, nil
	}
	if p.Disk.Mirror && m.mirror == nil {
		m.mirror = host.MirrorDevices
	}
	bootDevice, err := rootfs.BootDevice(m.arch, m.mirror, p.Encrypt)
	parts.Fragments = append([]profiles.Fragment{bootDevice}, p.Ignition...)
	if err != nil || len(p.Encrypt.Tang) == 0 {
		return parts, err
	}
	unlocking, err := rootfs.TangNetwork(boot.Machine{MAC: m.booted, VLAN: cfg.Network.VLAN}, network)
	if unlocking.JSON != nil {
		parts.Fragments = append([]profiles.Fragment{unlocking}, parts.Fragments...)
	}
	return parts, err
}

func (f *Fleet) parts(v View, m machine) (rootfs.Host, error) {
	parts, err := partsOf(f.opts.Config, v.Site.Cluster, v.Profile, m)
	if key := f.opts.SSHKey; key != nil {
		parts.SSHKeys = append(slices.Clip(parts.SSHKeys), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))+" bootd")
	}
	return parts, err
}

// configFor makes the config that a go-ahead would freeze. It takes no lock while
// it merges, which is slow.
func (f *Fleet) configFor(mac boot.MAC, arch boot.Arch, inv *inventory.Inventory) host.Config {
	v, err := f.Host(mac)
	if err != nil || v.Profile == nil {
		return host.Config{}
	}
	config := host.Config{Hash: v.Ticket.Hash}
	if v.Profile.Disk.Mirror {
		config.Mirror = f.mirrorPaths(mac, inv)
	}
	parts, err := f.parts(v, machine{mac, arch, inv, config.Mirror})
	if err == nil {
		config.JSON, err = f.mergeInTurn(parts)
	}
	// The files are looked at last, as an edit may come during the merge.
	config.Err, config.Outdated = err, v.Site.Outdated(v.Profile)
	return config
}

// mirrorPaths gives nil until the host has two disks for its mirror.
func (f *Fleet) mirrorPaths(mac boot.MAC, inv *inventory.Inventory) []string {
	h, w, err := f.planning(mac)
	if err != nil {
		return nil
	}
	return host.MirrorPaths(h, inv, w)
}

func (f *Fleet) mergeInTurn(parts rootfs.Host) ([]byte, error) {
	f.merging <- struct{}{}
	defer func() { <-f.merging }()
	return rootfs.HostConfig(parts)
}

// merged is what the lifecycle needs to know of a profile's config.
type merged struct {
	storage rootfs.Storage
	// minor is the x of its spec 3.x.
	minor int
}

func mergeProfile(cfg *config.Config, snap *site.Snapshot, p *site.Profile) (merged, error) {
	// The architectures differ only in one small partition of a mirror.
	parts, err := partsOf(cfg, snap.Cluster, p, machine{booted: p.MACs[0], arch: boot.AMD64})
	if err != nil {
		return merged{}, err
	}
	config, err := rootfs.HostConfig(parts)
	if err != nil {
		return merged{}, err
	}
	version, _, err := util.GetConfigVersion(config)
	if err != nil {
		return merged{}, err
	}
	storage, err := rootfs.ReadStorage(config, snap.MachineConfigs[p.Role])
	return merged{storage, int(version.Minor)}, err
}

// CheckIgnition says whether a profile's Ignition parts go together.
func CheckIgnition(cfg *config.Config, snap *site.Snapshot, p *site.Profile) error {
	_, err := mergeProfile(cfg, snap, p)
	return err
}

// Explain gives the config that an install of a host would get now, with its
// secrets hidden.
func (f *Fleet) Explain(v View) (rootfs.Explanation, error) {
	if v.Profile == nil || !v.Profile.Role.Installs() {
		return rootfs.Explanation{}, &RefusedError{v.MAC().String() + " has no role to install, and so no Ignition config: see `bootd assign`"}
	}
	m := machine{booted: v.Booted, arch: v.Arch, inv: v.Host.Inventory}
	if m.inv != nil {
		m.mirror = f.mirrorPaths(v.MAC(), m.inv)
	}
	parts, err := f.parts(v, m)
	if err != nil {
		return rootfs.Explanation{}, err
	}
	return rootfs.Explain(parts, "cluster/"+roleFile(v.Profile.Role))
}
