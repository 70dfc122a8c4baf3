package answer

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// Names implements dns.Records for a site with a cluster in its settings.
type Names struct{ *Answers }

// Lookup gives the clusters' own names before any host's.
func (n Names) Lookup(name string) ([]netip.Addr, bool) {
	n.count("dns", "name")
	snap, directory := n.Fleet.Site(), n.IPAM.Directory()
	clusters := snap.Config.Clusters()
	authoritative := false
	for _, c := range clusters {
		label, inside := strings.CutSuffix(name, "."+c.Domain())
		switch {
		case inside && (label == "api" || label == "api-int"):
			return []netip.Addr{orSingleNode(snap, directory, c, c.APIAddress)}, true
		case inside && strings.HasSuffix(label, ".apps"):
			return []netip.Addr{orSingleNode(snap, directory, c, c.IngressAddress)}, true
		}
		authoritative = authoritative || inside || name == c.Domain()
	}
	// A profile's hostname may be a whole name, in any domain.
	for _, hostname := range []string{name, snap.Config.ShortName(name)} {
		if address, ok := directory.Addresses[hostname]; ok && WholeName(snap, directory, hostname) == name {
			return []netip.Addr{address}, true
		}
	}
	// One cluster's domain for routes may lie within another's, and the nearest counts.
	var nearest *config.Cluster
	for _, c := range clusters {
		if c.AppsDomain != "" && strings.HasSuffix(name, "."+c.AppsDomain) && (nearest == nil || len(c.AppsDomain) > len(nearest.AppsDomain)) {
			nearest = c
		}
	}
	if nearest != nil {
		return []netip.Addr{orSingleNode(snap, directory, nearest, nearest.IngressAddress)}, true
	}
	return nil, authoritative
}

// Exists implements dns.Records.
func (n Names) Exists(name string) bool {
	for _, c := range n.config().Clusters() {
		if name == c.Domain() || name == "apps."+c.Domain() {
			return true
		}
	}
	return false
}

// Reverse implements dns.Records. A node without a name would take the first.
func (n Names) Reverse(address netip.Addr) []string {
	n.count("dns", "reverse")
	snap, directory := n.Fleet.Site(), n.IPAM.Directory()
	if name := WholeName(snap, directory, directory.Names[address]); name != "" {
		return []string{name}
	}
	for _, c := range snap.Config.Clusters() {
		if address == orSingleNode(snap, directory, c, c.APIAddress) {
			return []string{"api." + c.Domain(), "api-int." + c.Domain()}
		}
	}
	return nil
}

// WholeName gives a hostname in the domain of its machine's cluster, or "" if there is none.
func WholeName(snap *site.Snapshot, directory *ipam.Directory, hostname string) string {
	if hostname == "" || strings.Contains(hostname, ".") {
		return hostname
	}
	if c := ClusterOf(snap, directory.Memberships[hostname]); c != nil {
		return c.Qualify(hostname)
	}
	return ""
}

// ClusterOf gives the cluster whose domain a machine is in, or nil.
// A machine without a hostname is where a profile without `cluster` would be.
func ClusterOf(snap *site.Snapshot, m ipam.Membership) *config.Cluster {
	if home := snap.Home(m.ID, m.Name); home != nil {
		return home.Config.Cluster
	}
	return nil
}

// orSingleNode gives the address of a node that bootstraps in place, if the cluster
// has one, in place of a balancer's.
func orSingleNode(snap *site.Snapshot, directory *ipam.Directory, c *config.Cluster, balancer netip.Addr) netip.Addr {
	return cmp.Or(snap.InDir(c.Dir()).SingleNodeAddress(directory), balancer)
}
