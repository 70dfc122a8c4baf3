package site

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/rootfs"
)

// InPlaceName is the file that `openshift-install create single-node-ignition-config`
// writes in place of bootstrap.ign and master.ign.
const InPlaceName = "bootstrap-in-place-for-live-iso.ign"

// InPlace reports whether the cluster has a single node that bootstraps in place.
// Its files decide, and until there are any, its settings and profiles.
func (s *Snapshot) InPlace() bool {
	return s.Cluster.InPlace != nil || len(s.Cluster.Ignition) == 0 && ShapeOf(s.Config.Cluster, s.ControlPlane) == SingleNode
}

// BootstrapsInPlace reports whether a profile, which may be nil, is that of such a node.
func (s *Snapshot) BootstrapsInPlace(p *Profile) bool {
	return p != nil && p.Role == boot.RoleControlPlane && p.InstallsSCOS() && s.InPlace()
}

// Bootstraps reports whether a profile's host runs the cluster's bootstrap.
func (s *Snapshot) Bootstraps(p *Profile) bool {
	return p.Role == boot.RoleBootstrap || s.BootstrapsInPlace(p)
}

// BootstrapFile gives the path of the config that bootstraps a view's cluster.
func (s *Snapshot) BootstrapFile() string {
	if s.InPlace() {
		return fileOf(s.Config.Cluster, inPlacePath)
	}
	return s.RoleFile(boot.RoleBootstrap)
}

// installerTarget gives what openshift-install must create for a view's cluster.
func (s *Snapshot) installerTarget() string {
	if s.InPlace() {
		return "single-node-ignition-config"
	}
	return "ignition-configs"
}

// HasConfig reports whether the cluster's files have an Ignition config for a role.
func (c Cluster) HasConfig(role boot.Role) bool {
	return c.Ignition[role] != nil || role == boot.RoleControlPlane && c.InPlace != nil
}

// SingleNodeAddress gives the address that the names of a cluster that bootstraps
// in place lead to. It is zero for another shape, and while the node has none.
func (s *Snapshot) SingleNodeAddress(directory *ipam.Directory) netip.Addr {
	if !s.InPlace() {
		return netip.Addr{}
	}
	// A second host with the role is held, and must not take the names from the first.
	installed := directory.Members(boot.RoleControlPlane, func(m ipam.Membership) bool { return m.ID != "" && m.ID == s.Cluster.ID })
	if len(installed) > 0 {
		return installed[0]
	}
	for _, p := range s.ControlPlane {
		if p.Role == boot.RoleControlPlane {
			return cmp.Or(p.IP, directory.Addresses[p.Hostname])
		}
	}
	return netip.Addr{}
}

// resolver gives nil unless p is a single node whose names and address are known.
func (s *Snapshot) resolver(p *Profile, address netip.Addr) *rootfs.Resolver {
	cluster := s.Config.Cluster
	if cluster == nil || !address.IsValid() || !s.BootstrapsInPlace(p) {
		return nil
	}
	return &rootfs.Resolver{Address: address, Domain: cluster.Domain(), AppsDomain: cluster.AppsDomain, Forwarders: s.Config.Network.DNS}
}

// inPlaceHolds holds a single node whose live system would have another address
// than its disk. The bootstrap makes etcd's certificates for the address that it has.
func (s *Snapshot) inPlaceHolds(p *Profile) []condition.Condition {
	network := s.Network(p, p.MACs[0], nil)
	if !s.BootstrapsInPlace(p) || network.OfInstaller(s.Config.Network.VLAN).VLAN == network.VLAN {
		return nil
	}
	return []condition.Condition{condition.New(condition.Address,
		fmt.Sprintf("a single node must keep the address that it bootstraps with, and this one moves to VLAN %d", network.VLAN),
		"boot it from that VLAN, or give its bond `early: true`")}
}
