package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Resolve completes the settings from the addresses of the interface, and
// checks what depends on them. After an error c is as it was.
func (c *Config) Resolve(addrs []netip.Prefix) error {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(p netip.Prefix) bool { return !p.Addr().Is4() || c.floats(p) })
	if len(addrs) == 0 && c.Failover.On() {
		return c.errorf("failover.address", "interface %s needs a fixed IPv4 address besides %s, which moves between the boxes: give each box its own", c.Interface, c.Failover.Address)
	}
	if len(addrs) == 0 {
		return fmt.Errorf("interface %[1]s has no IPv4 address: give it one, such as with `ip address add 198.18.0.1/24 dev %[1]s`", c.Interface)
	}
	own := slices.MaxFunc(addrs, func(a, b netip.Prefix) int { return c.fit(a) - c.fit(b) })
	next := *c
	next.Address, next.Box = cmp.Or(c.Failover.Address, own.Addr()), own.Addr()
	next.Network.CIDR = cmp.Or(c.Network.CIDR, own.Masked())
	if !next.Network.CIDR.Contains(next.Box) {
		return c.errorf("network.cidr", "interface %s has no address in %s, only %s: correct the cidr or the interface; a network behind a relay goes in dhcp.subnets",
			c.Interface, c.Network.CIDR, own)
	}
	served := c.Failover.Addresses()
	for _, p := range addrs {
		served = append(served, p.Addr())
	}
	var clusters []*Cluster
	for _, k := range c.Clusters() {
		cluster := *k
		cluster.APIAddress = cmp.Or(cluster.APIAddress, next.Address)
		cluster.IngressAddress = cmp.Or(cluster.IngressAddress, next.Address)
		cluster.ownAPI = cluster.ownAPI || slices.Contains(served, cluster.APIAddress)
		cluster.ownIngress = cluster.ownIngress || slices.Contains(served, cluster.IngressAddress)
		if err := c.checkFloating(&cluster, addrs); err != nil {
			return err
		}
		clusters = append(clusters, &cluster)
	}
	next.setClusters(clusters)
	if c.Cluster != nil {
		if len(c.Network.DNS) == 0 {
			next.Network.DNS = []netip.Addr{next.Address}
		}
		if len(c.Network.NTP) == 0 {
			next.Network.NTP = []netip.Addr{next.Address}
		}
	}
	if err := next.check(); err != nil {
		return err
	}
	*c = next
	return nil
}

// fit ranks one of the interface's addresses by how well the settings suit it.
func (c *Config) fit(p netip.Prefix) int {
	switch {
	case c.Several() && p.IsSingleIP():
		return 0 // It is a cluster's, and may be listed first after a restart of the box.
	case c.Network.CIDR.Contains(p.Addr()), p.Contains(c.Failover.Address):
		return 4
	case p.Contains(c.DHCP.Range.First):
		return 3
	case p.Contains(c.Network.Gateway):
		return 2
	case !p.Addr().IsLinkLocalUnicast() && !p.IsSingleIP():
		return 1
	}
	return 0
}

func (c *Config) errorf(key, format string, args ...any) error {
	// A key that is left out is reported on the line of its section, if that is known.
	section := key[:strings.LastIndex(key, ".")+1]
	return &yamlfile.Error{File: FileName, Line: cmp.Or(c.lines[key], c.lines[section]), Message: key + ": " + fmt.Sprintf(format, args...)}
}

// check compares settings with each other, as far as they are known.
func (c *Config) check() error {
	if c.Admin.Port() == c.HTTPPort {
		key := "http.port"
		if c.lines["admin.listen"] != 0 {
			key = "admin.listen"
		}
		return c.errorf(key, "http.port and admin.listen both use port %d: change one", c.HTTPPort)
	}
	if err := cmp.Or(c.checkClusters(), c.checkFailover()); err != nil {
		return err
	}
	subnets := c.Subnets()
	for i, s := range subnets {
		cidr, pool, gateway := "network.cidr", "dhcp.range", "network.gateway"
		if i > 0 {
			prefix := subnetPrefix(i - 1)
			cidr, pool, gateway = prefix+"cidr", prefix+"range", prefix+"gateway"
		}
		for _, earlier := range subnets[:i] {
			if s.CIDR.Overlaps(earlier.CIDR) {
				return c.errorf(cidr, "%s overlaps %s: list each network once, and leave out bootd's own", s.CIDR, earlier.CIDR)
			}
		}
		if s.CIDR.IsValid() && s.Gateway.IsValid() && !s.IsHost(s.Gateway) {
			return c.errorf(gateway, "%s is not a host address in %s: use the router's address on that network", s.Gateway, s.CIDR)
		}
		if err := c.checkRange(s, pool); err != nil {
			return err
		}
	}
	for _, k := range c.Clusters() {
		if err := c.checkBareMetal(k); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkRange(s Subnet, key string) error {
	switch r := s.Range; {
	case !r.First.IsValid():
		return nil
	case c.DHCP.Mode != ModeServer:
		return c.errorf(key, "bootd hands out no addresses in mode %s: set dhcp.mode: server, or remove the range", c.DHCP.Mode)
	case !s.CIDR.IsValid():
	case !s.CIDR.Contains(r.First) || !s.CIDR.Contains(r.Last):
		return c.errorf(key, "%s is outside %s: choose addresses in that network", r, s.CIDR)
	case !s.IsHost(r.First) || !s.IsHost(r.Last):
		return c.errorf(key, "%s holds the network or broadcast address of %s: leave it out", r, s.CIDR)
	}
	return nil
}

// Use is an address that no host may be given.
type Use struct {
	Addr netip.Addr
	// By completes "which is ...".
	By string
}

// Taken lists the addresses of bootd, the gateways and the balancer, as far as known.
func (c *Config) Taken() []Use {
	uses := make([]Use, 0, 5+len(c.DHCP.Subnets))
	uses = append(uses, Use{cmp.Or(c.Address, c.Failover.Address), "bootd's own address"}, Use{c.Box, "this box's address"}, Use{c.Network.Gateway, "the gateway"})
	if c.Etcd != nil {
		for _, member := range c.Etcd.members {
			uses = append(uses, Use{member, "the address of a member of etcd"})
		}
	}
	for _, s := range c.DHCP.Subnets {
		uses = append(uses, Use{s.Gateway, "the gateway"})
	}
	for _, k := range c.Clusters() {
		uses = append(uses, Use{k.APIAddress, "the API's address"}, Use{k.IngressAddress, "the address of ingress"})
	}
	return slices.DeleteFunc(uses, func(u Use) bool { return !u.Addr.IsValid() })
}

// IsTaken reports whether Taken has an address.
func (c *Config) IsTaken(addr netip.Addr) bool {
	return slices.ContainsFunc(c.Taken(), func(u Use) bool { return u.Addr == addr })
}
