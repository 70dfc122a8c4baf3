package config

import (
	"net/netip"
	"slices"
)

// IsBareMetal reports whether the cluster's nodes hold its two addresses. It is false for nil.
func (c *Cluster) IsBareMetal() bool { return c != nil && c.BareMetal }

// Others leaves bootd out of a list of servers.
func (c *Config) Others(servers []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(servers), func(server netip.Addr) bool { return server == c.Address })
}

// dnsOf gives the DNS servers of a cluster's nodes. Among several clusters, one of platform
// baremetal can use the forwarders, so that the others' nodes go on asking bootd.
func (c *Config) dnsOf(k *Cluster) []netip.Addr {
	if c.Several() && k.BareMetal && len(c.Others(c.Network.DNS)) == 0 {
		return c.Network.Forwarders
	}
	return c.Network.DNS
}

// checkBareMetal refuses the settings with which a cluster of platform baremetal
// could not be installed, or would not outlive the box. It passes any other cluster.
func (c *Config) checkBareMetal(k *Cluster) error {
	platform, api, ingress := k.Setting("platform"), k.Setting("api_address"), k.Setting("ingress_address")
	switch {
	case !k.IsBareMetal():
		return nil
	case k.ControlPlanes == 1:
		return c.errorf(platform, "baremetal moves addresses between nodes, and a single node has nowhere to move them: remove this line, or set control_planes: 3")
	case !k.APIAddress.IsValid() || !k.IngressAddress.IsValid():
		return c.errorf(platform, "baremetal needs api_address and ingress_address: set them to two unused addresses on the nodes' network")
	case k.APIAddress == k.IngressAddress:
		return c.errorf(ingress, "%s is the API's address too, and different nodes may hold the two: give ingress another", k.IngressAddress)
	}
	if err := c.checkVirtualAddress(api, k.APIAddress, k.ownAPI); err != nil {
		return err
	}
	if err := c.checkVirtualAddress(ingress, k.IngressAddress, k.ownIngress); err != nil {
		return err
	}
	dnsKey := "network.dns"
	if c.Several() {
		dnsKey = "network.forwarders"
	}
	apiSubnet, _ := c.SubnetOf(k.APIAddress)
	ingressSubnet, _ := c.SubnetOf(k.IngressAddress)
	switch {
	case apiSubnet.CIDR != ingressSubnet.CIDR:
		return c.errorf(ingress, "%s is on another network than the API's %s, and the nodes share one link: choose both on the nodes' network", k.IngressAddress, k.APIAddress)
	case len(c.Others(c.dnsOf(k))) == 0:
		return c.errorf(platform, "baremetal needs a DNS server besides bootd, or nodes could pull no image once the box is off: name one in %s, such as your router", dnsKey)
	case len(c.Others(c.Network.NTP)) == 0:
		return c.errorf(platform, "baremetal needs a time server besides bootd, or the nodes' clocks would drift apart once the box is off: name one in network.ntp")
	}
	return nil
}

// checkVirtualAddress wants an address that nothing but keepalived will use. own is
// true if bootd's interface has it.
func (c *Config) checkVirtualAddress(key string, addr netip.Addr, own bool) error {
	const cure = "choose an unused address on the nodes' network"
	subnet, inside := c.SubnetOf(addr)
	inRange := slices.ContainsFunc(c.Subnets(), func(s Subnet) bool { return s.Range.Contains(addr) })
	switch {
	case own:
		return c.errorf(key, "%s is on bootd's interface %s, and on platform baremetal a node holds it: take it off the interface, or %s", addr, c.Interface, cure)
	case inRange:
		return c.errorf(key, "%s is in the DHCP range, and on platform baremetal a node holds it: choose an address outside the range", addr)
	case addr == c.Network.Gateway || addr == subnet.Gateway:
		return c.errorf(key, "%s is the gateway: %s", addr, cure)
	case slices.Contains(slices.Concat(c.Network.DNS, c.Network.Forwarders, c.Network.NTP), addr):
		return c.errorf(key, "%s is a DNS or time server: %s", addr, cure)
	case inside && !subnet.IsHost(addr):
		return c.errorf(key, "%s is the network or broadcast address of %s: %s", addr, subnet.CIDR, cure)
	case !inside && c.Network.CIDR.IsValid():
		return c.errorf(key, "%s is outside the machine network %v: %s", addr, c.Networks(), cure)
	}
	return nil
}
