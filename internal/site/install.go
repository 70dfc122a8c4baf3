package site

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// InstallsSCOS is true for a profile with a role in a cluster and no script of its own.
func (p *Profile) InstallsSCOS() bool { return p.Role.Installs() && p.Script == "" }

// Installs is true for a profile that has SCOS installed, or its own script run.
func (p *Profile) Installs() bool {
	return p.Role.Installs() || p.Script != "" && p.Role != boot.RoleIgnore
}

// Image gives the SCOS build that a machine of an architecture installs.
func (s *Snapshot) Image(arch boot.Arch) (assets.Set, error) {
	set, ok := s.Assets.Pick(assets.SCOS, arch, s.build())
	if !ok {
		return set, assets.NoSCOS(arch, s.build())
	}
	return set, nil
}

func (s *Snapshot) build() string { return cmp.Or(s.Config.Install.Build, s.Cluster.Build) }

// LikelyArch is the architecture of a machine that has not said: that of the site's images.
func (s *Snapshot) LikelyArch() boot.Arch {
	for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
		if _, ok := s.Assets.Pick(assets.SCOS, arch, s.build()); ok {
			return arch
		}
	}
	return boot.AMD64
}

// Lacks gives what keeps the site from making a profile's Ignition config.
func (s *Snapshot) Lacks(p *Profile, now time.Time) (holds []condition.Condition) {
	if s.Of(p.Cluster) == nil {
		return nil // The profile is held for naming no cluster.
	}
	file := s.RoleFile(p.Role)
	if s.BootstrapsInPlace(p) {
		file = s.BootstrapFile()
	}
	if !s.Cluster.HasConfig(p.Role) {
		// If the file is there and broken, the profile's holds say how.
		if slices.ContainsFunc(s.problemsOf[p.MACs[0]], func(problem Problem) bool { return problem.File == file }) {
			return nil
		}
		return []condition.Condition{condition.New(condition.ClusterFiles, file+" is missing or broken",
			s.PrepareCure())}
	}
	if expires := s.Cluster.Expires; s.Bootstraps(p) && !expires.IsZero() && now.After(expires) {
		holds = append(holds, condition.New(condition.CertificatesExpired,
			"certificates in "+file+" expired at "+expires.UTC().Format(time.DateTime+" MST"),
			"run "+s.Config.Command("reset")+", and prepare the cluster again"))
	}
	// A held profile may lack some of its parts, so its merge proves nothing.
	if _, err := p.Merged(); err != nil && len(p.Holds) == 0 {
		holds = append(holds, MergeFailure(err))
	}
	return append(holds, s.inPlaceHolds(p)...)
}

// PrepareCure says how to make the files of a view's cluster.
func (s *Snapshot) PrepareCure() string {
	return "run " + s.Config.Command("prepare") + ", or `openshift-install create " + s.installerTarget() + " --dir " + s.Dir() + "`"
}

// RoleFile gives the path of a role's Ignition config in cluster/, from the site directory.
func RoleFile(role boot.Role) string { return roleFiles[role] }

// RoleFile gives the path of a role's Ignition config in the directory of a view's cluster.
func (s *Snapshot) RoleFile(role boot.Role) string { return fileOf(s.Config.Cluster, roleFiles[role]) }

// Network gives how a profile's machine is connected once it is installed. inv
// may be nil, and then a bond's members may be unknown.
func (s *Snapshot) Network(p *Profile, booted boot.MAC, inv *inventory.Inventory) boot.Network {
	cfg := s.Config
	network := boot.Network{Hostname: p.Hostname, VLAN: cmp.Or(p.Network.VLAN, cfg.Network.VLAN), MTU: p.Network.MTU}
	if bond := p.Network.Bond; bond != nil {
		network.Bond = &boot.Bond{Members: host.BondMembers(bond, inv, booted), Mode: bond.Mode, Options: bond.Options, Early: bond.Early}
	}
	// bootd's DHCP may not reach another VLAN, so an address there is static.
	static := !p.IPFromDHCP && (cfg.DHCP.Mode != config.ModeServer || s.OnAnotherVLAN(p))
	static = static || cfg.Cluster.IsBareMetal()
	if subnet, ok := cfg.SubnetOf(p.IP); ok && static {
		network.Address, network.Gateway = netip.PrefixFrom(p.IP, subnet.CIDR.Bits()), subnet.Gateway
	}
	// Only bootd's own DHCP would tell it these.
	if network.Address.IsValid() || cfg.DHCP.Mode != config.ModeServer {
		network.DNS, network.NTP = cfg.Network.DNS, cfg.Network.NTP
	}
	return network
}

// OnAnotherVLAN is true for a host that leaves the PXE VLAN once it is installed.
func (s *Snapshot) OnAnotherVLAN(p *Profile) bool {
	return p.Network.VLAN != 0 && p.Network.VLAN != s.Config.Network.VLAN
}

// Machine is what a host's config depends on beside its profile.
type Machine struct {
	Booted boot.MAC
	Arch   boot.Arch
	// Inventory may be nil.
	Inventory *inventory.Inventory
	// Mirror has the two disks of `mirror: true`, once they are chosen.
	Mirror []string
	// Leased is its address from bootd, if it has one.
	Leased netip.Addr
}

// IgnitionParts gives what a host's config is made of. Placeholders stand for
// what only an inventory can tell, a bond's members and a mirror's disks, so that
// the rest can be checked and shown without one.
func (s *Snapshot) IgnitionParts(p *Profile, m Machine) (rootfs.Host, error) {
	network := s.Network(p, m.Booted, m.Inventory)
	unknown := func(port boot.Port) bool { return !port.MAC.IsUnicast() }
	if bond := network.Bond; bond != nil && (len(bond.Members) == 0 || slices.ContainsFunc(bond.Members, unknown)) {
		bond.Members = []boot.Port{{MAC: m.Booted}}
	}
	parts := rootfs.Host{Role: s.Cluster.Ignition[p.Role], Fragments: p.Ignition, Hostname: p.Hostname, MAC: m.Booted, Network: network, SSHKeys: s.Config.SSHKeys}
	if p.Role == boot.RoleBootstrap && s.Config.Cluster.IsBareMetal() {
		parts.Fragments = append([]profiles.Fragment{rootfs.WithoutIronic()}, parts.Fragments...)
	}
	if s.Config.Cluster != nil && p.Role != boot.RoleBootstrap {
		parts.NodeNetworks = s.NetworksOf(p)
	}
	parts.Resolver = s.resolver(p, cmp.Or(p.IP, m.Leased))
	if !p.Disk.Mirror && !p.Encrypt.On() {
		return parts, nil
	}
	if p.Disk.Mirror && m.Mirror == nil {
		m.Mirror = host.MirrorDevices
	}
	bootDevice, err := rootfs.BootDevice(m.Arch, m.Mirror, p.Encrypt)
	parts.Fragments = append([]profiles.Fragment{bootDevice}, parts.Fragments...)
	if err != nil || len(p.Encrypt.Tang) == 0 {
		return parts, err
	}
	unlocking, err := rootfs.TangNetwork(boot.Machine{MAC: m.Booted, VLAN: s.Config.Network.VLAN}, network)
	if unlocking.JSON != nil {
		parts.Fragments = append([]profiles.Fragment{unlocking}, parts.Fragments...)
	}
	return parts, err
}
