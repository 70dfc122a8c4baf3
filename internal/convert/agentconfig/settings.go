package agentconfig

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/config"
)

// wantedSettings is what the file gives each host, and bootd.yaml the whole site.
type wantedSettings struct {
	subnets  []subnet
	dns, ntp servers
}

type subnet struct {
	at      *node
	cidr    netip.Prefix
	gateway netip.Addr
	// tagged is true for a network on another VLAN than the PXE VLAN.
	tagged bool
}

type servers struct {
	at        *node
	addresses []netip.Addr
}

// wantSubnet lets the first host in a network speak for it.
func (r *reader) wantSubnet(s subnet) {
	i := slices.IndexFunc(r.wanted.subnets, func(known subnet) bool { return known.cidr.Overlaps(s.cidr) })
	if i < 0 {
		r.wanted.subnets = append(r.wanted.subnets, s)
		return
	}
	known := &r.wanted.subnets[i]
	known.gateway = cmp.Or(known.gateway, s.gateway)
	if known.cidr != s.cidr || s.gateway.IsValid() && known.gateway != s.gateway {
		r.list(s.at, fmt.Sprintf("this address has another prefix length or gateway than an earlier one in %s, and bootd gives all in a network the same", known.cidr), keyfileCure)
	}
}

// readServers gives the IPv4 addresses in a list, and lists its other items.
func (r *reader) readServers(list *node, reason, cure string) (addresses []netip.Addr) {
	for _, item := range r.items(list) {
		address, _ := netip.ParseAddr(r.text(item))
		switch {
		case !address.Is4() || !address.IsGlobalUnicast():
			r.drop(item, reason, cure)
		case !slices.Contains(addresses, address):
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (r *reader) readNTP(list *node) {
	r.wanted.ntp = servers{list, r.readServers(list, "bootd.yaml takes a time server only by its IPv4 address",
		"put its address in `network.ntp`, or write /etc/chrony.conf with a .bu file in manifests/")}
}

func (r *reader) readDNS(resolver *node) {
	list := get(resolver, "server")
	addresses := r.readServers(list, "bootd.yaml takes a DNS server only by an IPv4 address that other machines can reach", keyfileCure)
	switch first := r.wanted.dns; {
	case addresses == nil:
	case first.addresses == nil:
		r.wanted.dns = servers{list, addresses}
	case !slices.Equal(addresses, first.addresses):
		r.list(list, fmt.Sprintf("these DNS servers are not those of line %d, and bootd gives all hosts the same", first.at.Line()), keyfileCure)
	}
}

// compareSettings lists where bootd.yaml differs from the file, and gives the
// lines that would make it agree.
func (r *reader) compareSettings() string {
	network, relayed := r.compareSubnets()
	has := r.cfg.Network
	dnsKey, dns := "dns", has.DNS
	// Nodes must go on asking bootd, which answers the cluster's own names.
	if r.cfg.Cluster != nil && has.DNS == nil {
		dnsKey, dns = "forwarders", has.Forwarders
	}
	network += r.compareServers(dnsKey, dns, r.wanted.dns)
	// The file's time servers are additional ones.
	ntp := servers{r.wanted.ntp.at, slices.Clone(has.NTP)}
	for _, address := range r.wanted.ntp.addresses {
		if !slices.Contains(ntp.addresses, address) {
			ntp.addresses = append(ntp.addresses, address)
		}
	}
	network += r.compareServers("ntp", has.NTP, ntp)

	var text string
	if network != "" {
		text += "network:\n" + network
	}
	if relayed != "" {
		text += "dhcp:\n  subnets:\n" + relayed
	}
	return text
}

func (r *reader) listSetting(at *node, key, has string) {
	r.list(at, fmt.Sprintf("this is a setting of the site, and bootd.yaml has %s under `%s`", cmp.Or(has, "nothing for it"), key), "use the lines for bootd.yaml")
}

func (r *reader) compareServers(key string, has []netip.Addr, wanted servers) string {
	if wanted.addresses == nil || slices.Equal(has, wanted.addresses) {
		return ""
	}
	r.listSetting(wanted.at, "network."+key, joined(has))
	return fmt.Sprintf("  %s: [%s]\n", key, joined(wanted.addresses))
}

func joined(addresses []netip.Addr) string {
	var texts []string
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return strings.Join(texts, ", ")
}

// compareSubnets gives the lines for bootd's own network, and all of dhcp.subnets
// if any of those must change.
func (r *reader) compareSubnets() (own, relayed string) {
	all := r.cfg.Subnets()
	changed := false
	for _, wanted := range r.wanted.subnets {
		i := slices.IndexFunc(all, func(s config.Subnet) bool { return s.CIDR.Overlaps(wanted.cidr) })
		// Without a cidr, bootd's own network is its interface's, which the files do not tell.
		likelyOwn := wanted.cidr.Contains(all[0].Gateway) || !all[0].Gateway.IsValid() && !wanted.tagged
		switch {
		case i >= 0:
		case !all[0].CIDR.IsValid() && likelyOwn:
			i = 0
		default:
			i, all = len(all), append(all, config.Subnet{})
		}
		has := all[i]
		all[i].CIDR, all[i].Gateway = wanted.cidr, cmp.Or(wanted.gateway, has.Gateway)
		switch {
		case all[i] == has:
		case i == 0:
			r.listSetting(wanted.at, "network", describe(has))
			own = "  " + strings.Join(subnetKeys(config.Subnet{CIDR: all[0].CIDR, Gateway: all[0].Gateway}), "\n  ") + "\n"
		default:
			r.listSetting(wanted.at, "dhcp.subnets", describe(has))
			changed = true
		}
	}
	if changed {
		for _, s := range all[1:] {
			relayed += "    - " + describe(s) + "\n"
		}
	}
	return own, relayed
}

// describe writes a subnet on one line of YAML, or gives "" for an unknown one.
func describe(s config.Subnet) string {
	keys := subnetKeys(s)
	if keys == nil {
		return ""
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

func subnetKeys(s config.Subnet) (keys []string) {
	if s.CIDR.IsValid() {
		keys = append(keys, "cidr: "+s.CIDR.String())
	}
	if s.Gateway.IsValid() {
		keys = append(keys, "gateway: "+s.Gateway.String())
	}
	if s.Range.Size() > 0 {
		keys = append(keys, "range: "+s.Range.String())
	}
	return keys
}
