package config

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Reserved is the network on which etcd cannot bootstrap, as OKD takes its
// addresses for placeholders (pkg/cmd/render/render.go of openshift/cluster-etcd-operator).
var Reserved = netip.MustParsePrefix("192.0.2.0/24")

// ReservedMessage is the cause and the cure for a control plane in [Reserved].
const ReservedMessage = "OKD refuses 192.0.2.0/24 as the network of bootstrap and the control plane: put them on another, such as a private one"

// PutsEtcdOnReserved reports whether a host would run etcd in [Reserved]. One
// without an ip is taken to be on bootd's own network.
func (c *Config) PutsEtcdOnReserved(role boot.Role, ip netip.Addr) bool {
	return (role == boot.RoleBootstrap || role == boot.RoleControlPlane) && Reserved.Contains(cmp.Or(ip, c.Network.CIDR.Addr()))
}

// ReservedFault gives [ReservedMessage], on the line of that network if it has one.
func (c *Config) ReservedFault() error {
	key := "network.cidr"
	for i, s := range c.DHCP.Subnets {
		if s.CIDR.Overlaps(Reserved) {
			key = subnetPrefix(i) + "cidr"
		}
	}
	return &yamlfile.Error{File: FileName, Line: c.lines[key], Message: ReservedMessage}
}

// ClusterFaults gives the settings with which a cluster cannot work. bootd itself
// can, so they hold the cluster's hosts, and do not keep it from starting.
func (c *Config) ClusterFaults(cluster *Cluster) (faults []error) {
	usable := func(network netip.Prefix) bool { return !Reserved.Contains(network.Addr()) }
	if !slices.ContainsFunc(c.Networks(), usable) {
		faults = append(faults, c.ReservedFault())
	}
	// With ndots:5, a pod tries each name under the cluster's domain first.
	if apps := cluster.AppsDomain; apps != "" && strings.HasSuffix("."+cluster.Domain(), "."+apps) {
		faults = append(faults, c.errorf(cluster.Setting("apps_domain"),
			"*.%s covers the nodes' search domain, so pods would find the router under every outside name: use a domain beside it, such as apps.%s",
			apps, cluster.BaseDomain))
	}
	return faults
}
