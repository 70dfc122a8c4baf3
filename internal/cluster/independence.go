package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/site/config"
)

// checkIndependence says what would stop if the box did, each with its cure. It
// needs no API, and never fails.
//
// Renewing the nodes' certificates is not among those things: the cluster's own
// approver does that (authorizeServingRenewal in openshift/cluster-machine-approver).
func (c *controller) checkIndependence(ctx context.Context, k *config.Cluster, m membership) Check {
	const name = "independence"
	problems := slices.Concat(c.balancedHere(k), c.leasedHere(m), servedHere(c.config), c.namedOnlyHere(ctx, k))
	if len(problems) == 0 {
		return Check{Name: name, State: CheckPassed, Detail: "the settings leave nothing that would stop with this box"}
	}
	return Check{Name: name, State: CheckWarning, Detail: strings.Join(problems, "; "), Problems: problems, Cure: cures[name]}
}

func withoutBox(effect, cure string) string { return "without this box, " + effect + ": " + cure }

func (c *controller) balancedHere(k *config.Cluster) []string {
	if k == nil || c.files.InPlace != nil {
		return nil
	}
	var parts []string
	for _, front := range k.Fronts() {
		switch {
		case front.Own && front.Address.Port() == config.APIPort:
			parts = append(parts, "the API")
		case front.Own && front.Address.Port() == config.IngressHTTPSPort:
			parts = append(parts, "every route")
		}
	}
	if parts == nil {
		return nil
	}
	return []string{withoutBox(strings.Join(parts, " and ")+" would stop, as bootd is the balancer",
		"move that to another machine with `bootd export haproxy`, or build the cluster with `cluster.platform: baremetal`")}
}

func (c *controller) leasedHere(m membership) []string {
	if c.config.DHCP.Mode != config.ModeServer {
		return nil
	}
	var leased []string
	for _, v := range m.hosts {
		if becomesNode(v) && (v.Profile == nil || !v.Site.Network(v.Profile, v.Booted, nil).Address.IsValid()) {
			leased = append(leased, v.Hostname)
		}
	}
	if leased == nil {
		return nil
	}
	who := strings.Join(leased, ", ")
	if len(leased) > 5 {
		who = fmt.Sprintf("%d nodes", len(leased))
	}
	return []string{withoutBox(who+" would have no address after a restart, or once bootd's leases end",
		"move DHCP to another server with `bootd export dnsmasq`, `kea` or `dhcpd`")}
}

func servedHere(cfg *config.Config) (problems []string) {
	onlyBootd := func(servers []netip.Addr) bool { return len(servers) > 0 && len(cfg.Others(servers)) == 0 }
	if onlyBootd(cfg.Network.DNS) {
		problems = append(problems, withoutBox("the nodes would have no DNS server",
			"give another the records from `bootd export bind`, and name it in `network.dns`"))
	}
	if onlyBootd(cfg.Network.NTP) {
		problems = append(problems, withoutBox("the nodes' clocks would drift apart", "name another time server in `network.ntp`"))
	}
	if cfg.Address.IsValid() && cfg.Network.Gateway == cfg.Address {
		problems = append(problems, withoutBox("the nodes would reach no other network", "name another router in `network.gateway`"))
	}
	return problems
}

// namedOnlyHere asks the site's other DNS servers for the names that clients use.
func (c *controller) namedOnlyHere(ctx context.Context, k *config.Cluster) (problems []string) {
	if k == nil {
		return nil
	}
	for _, server := range c.config.Others(c.config.Network.DNS) {
		missing := missingAt(ctx, netip.AddrPortFrom(server, cmp.Or(c.dnsPort, dns.Port)), publicRecords(k, c.orSingleNode(netip.Addr{})))
		if len(missing) > 0 {
			problems = append(problems, withoutBox(fmt.Sprintf("clients would not find the cluster by name, as the DNS server %s %s", server, strings.Join(missing, ", ")),
				"have it answer for api and *.apps, whose records `bootd export bind` writes"))
		}
	}
	return problems
}
