package config

import (
	"net/netip"
	"slices"
	"strings"
)

// The ports of OKD's load balancer.
const (
	APIPort           = 6443
	MachineConfigPort = 22623
	IngressHTTPPort   = 80
	IngressHTTPSPort  = 443
)

// Front is one port of the cluster's load balancer.
type Front struct {
	Address netip.AddrPort
	// Own is true when the address is on bootd's interface, so bootd balances.
	Own bool
	// Setting is the key that gave the address.
	Setting string
}

// Fronts gives the balancer's four ports. The settings must be resolved.
func (c *Cluster) Fronts() []Front {
	return []Front{
		{netip.AddrPortFrom(c.APIAddress, APIPort), c.ownAPI, "cluster.api_address"},
		{netip.AddrPortFrom(c.APIAddress, MachineConfigPort), c.ownAPI, "cluster.api_address"},
		{netip.AddrPortFrom(c.IngressAddress, IngressHTTPPort), c.ownIngress, "cluster.ingress_address"},
		{netip.AddrPortFrom(c.IngressAddress, IngressHTTPSPort), c.ownIngress, "cluster.ingress_address"},
	}
}

// Qualify gives a host's whole name. A hostname with a dot is one already.
func (c *Cluster) Qualify(hostname string) string {
	if strings.Contains(hostname, ".") {
		return hostname
	}
	return hostname + "." + c.Domain()
}

// Respell gives the other way to write a hostname: with the cluster's domain, or
// without. The two are one name in DNS. Any other name is given as it is.
func (c *Config) Respell(hostname string) string {
	if c.Cluster == nil || hostname == "" {
		return hostname
	}
	label, inside := strings.CutSuffix(hostname, "."+c.Cluster.Domain())
	if inside {
		return label
	}
	return c.Cluster.Qualify(hostname)
}

// UsesOtherServices reports whether the cluster depends on a DNS server or a
// balancer that is not bootd.
func (c *Config) UsesOtherServices() bool {
	return c.Cluster != nil && (slices.ContainsFunc(c.Network.DNS, func(server netip.Addr) bool { return server != c.Address }) ||
		slices.ContainsFunc(c.Cluster.Fronts(), func(f Front) bool { return !f.Own }))
}
