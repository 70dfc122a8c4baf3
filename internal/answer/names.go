package answer

import (
	"net/netip"
	"strings"
)

// Names implements dns.Records for a site with a cluster section.
type Names struct{ *Answers }

// Lookup gives the cluster's own names before any host's.
func (n Names) Lookup(name string) ([]netip.Addr, bool) {
	n.count("dns", "name")
	c := n.config().Cluster
	label, inside := strings.CutSuffix(name, "."+c.Domain())
	switch {
	case inside && (label == "api" || label == "api-int"):
		return []netip.Addr{c.APIAddress}, true
	case inside && strings.HasSuffix(label, ".apps"):
		return []netip.Addr{c.IngressAddress}, true
	}
	// A profile's hostname may be a whole name, in any domain.
	hosts := n.IPAM.Directory().Addresses
	for _, key := range []string{name, label} {
		if address, ok := hosts[key]; ok && (inside || strings.Contains(key, ".")) {
			return []netip.Addr{address}, true
		}
	}
	if c.AppsDomain != "" && strings.HasSuffix(name, "."+c.AppsDomain) {
		return []netip.Addr{c.IngressAddress}, true
	}
	return nil, inside || name == c.Domain()
}

// Exists implements dns.Records.
func (n Names) Exists(name string) bool {
	domain := n.config().Cluster.Domain()
	return name == domain || name == "apps."+domain
}

// Reverse implements dns.Records. A node without a name would take the first.
func (n Names) Reverse(address netip.Addr) []string {
	n.count("dns", "reverse")
	c := n.config().Cluster
	switch name := n.IPAM.Directory().Names[address]; {
	case name != "":
		return []string{c.Qualify(name)}
	case address == c.APIAddress:
		return []string{"api." + c.Domain(), "api-int." + c.Domain()}
	}
	return nil
}
