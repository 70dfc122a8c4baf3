package config

import (
	"fmt"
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

// Fronts gives the balancer's four ports, or none for a cluster that needs no
// balancer. The settings must be resolved.
func (c *Cluster) Fronts() []Front {
	if c.BareMetal {
		return nil
	}
	return []Front{
		{netip.AddrPortFrom(c.APIAddress, APIPort), c.ownAPI, c.Setting("api_address")},
		{netip.AddrPortFrom(c.APIAddress, MachineConfigPort), c.ownAPI, c.Setting("api_address")},
		{netip.AddrPortFrom(c.IngressAddress, IngressHTTPPort), c.ownIngress, c.Setting("ingress_address")},
		{netip.AddrPortFrom(c.IngressAddress, IngressHTTPSPort), c.ownIngress, c.Setting("ingress_address")},
	}
}

// Qualify gives a host's whole name. A hostname with a dot is one already.
func (c *Cluster) Qualify(hostname string) string {
	if strings.Contains(hostname, ".") {
		return hostname
	}
	return hostname + "." + c.Domain()
}

// UsesOtherServices reports whether the cluster depends on a DNS server or a
// balancer that is not bootd.
func (c *Config) UsesOtherServices() bool {
	return c.Cluster != nil && (slices.ContainsFunc(c.Network.DNS, func(server netip.Addr) bool { return server != c.Address }) ||
		slices.ContainsFunc(c.Cluster.Fronts(), func(f Front) bool { return !f.Own }))
}

// The standard ports of bootd's own services.
const (
	DNSPort  = 53
	DHCPPort = 67
	TFTPPort = 69
	NTPPort  = 123
	PXEPort  = 4011
)

// Port is one on which machines reach bootd.
type Port struct {
	// Service is DHCP, PXE, TFTP, HTTP, DNS, NTP or "load balancer".
	Service string
	// Protocol is "udp" or "tcp".
	Protocol string
	// Address is unspecified for a port that takes broadcasts.
	Address netip.AddrPort
	// Otherwise says how to do without the port, if there is a way.
	Otherwise string
	// Spare is true for a server that nodes are not told of.
	Spare bool
}

func (p Port) String() string {
	return fmt.Sprintf("%s %d (%s)", strings.ToUpper(p.Protocol), p.Address.Port(), p.Service)
}

// Ports gives those that the settings call for. DNS is listed once, and takes TCP as well.
func (c *Config) Ports() (ports []Port) {
	own := func(number uint16) netip.AddrPort { return netip.AddrPortFrom(c.Address, number) }
	if c.DHCP.Mode != ModeOff {
		const off = "set `dhcp.mode: off` and have it point machines at bootd"
		ports = append(ports,
			Port{"DHCP", "udp", netip.AddrPortFrom(netip.IPv4Unspecified(), DHCPPort), off, false},
			Port{"PXE", "udp", netip.AddrPortFrom(netip.IPv4Unspecified(), PXEPort), off, false})
	}
	ports = append(ports, Port{"TFTP", "udp", own(TFTPPort), "", false}, Port{"HTTP", "tcp", own(c.HTTPPort), "change `http.port`", false})
	if c.Cluster == nil {
		return ports
	}
	ports = append(ports,
		Port{"DNS", "udp", own(DNSPort), "name the site's own server in `network.dns`", !slices.Contains(c.Network.DNS, c.Address)},
		Port{"NTP", "udp", own(NTPPort), "name a time server by another address in `network.ntp`", !slices.Contains(c.Network.NTP, c.Address)})
	for _, k := range c.Clusters() {
		for _, front := range k.Fronts() {
			if front.Own {
				ports = append(ports, Port{"load balancer", "tcp", front.Address, "set `" + front.Setting + "` to another address", false})
			}
		}
	}
	return ports
}
