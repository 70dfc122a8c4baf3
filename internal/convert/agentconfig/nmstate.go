package agentconfig

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// NMState's keys are those of nmstate/nmstate, rust/src/lib: ip.rs, route.rs, dns.rs,
// and base.rs, bond.rs and vlan.rs in ifaces/.

const (
	keyfileCure = "if the node needs it, add a NetworkManager keyfile to a .bu file beside the profile"
	noIPv6      = "IPv6 is not carried over, as a profile holds one IPv4 address"
)

var (
	parseLength = yamlfile.Number(1, 32, "is not the length of an IPv4 prefix: write a number such as 24")
	parseVLAN   = yamlfile.Number(1, 4094, "is not a VLAN: write a number from 1 to 4094")
	parseMTU    = yamlfile.Number(576, 65535, "is not an MTU: write a number from 576 to 65535")
)

// link is the one connection that a profile can describe.
type link struct {
	// address is zero unless it is static.
	address netip.Prefix
	dhcp    bool
	// isRendezvous is true if any of the host's addresses is the rendezvous address.
	isRendezvous bool
	vlan, mtu    int
	// bond is the YAML below a profile's bond key.
	bond string
}

func (l link) yaml() (text string) {
	if l.vlan != 0 {
		text += fmt.Sprintf("  vlan: %d\n", l.vlan)
	}
	if l.mtu != 0 {
		text += fmt.Sprintf("  mtu: %d\n", l.mtu)
	}
	if l.bond != "" {
		text += "  bond:\n" + l.bond
	}
	if text == "" {
		return ""
	}
	return "network:\n" + text
}

// network is one host's networkConfig while it is read.
type network struct {
	*reader
	link
	host *host
	// interfaces and routes are the entries that are not switched off.
	interfaces, routes []*node
}

// candidate is a way in which an interface is connected.
type candidate struct {
	iface *node
	// entry and address are set for a static IPv4 address. With neither that nor
	// dhcp, the interface has only IPv6.
	entry   *node
	address netip.Prefix
	dhcp    bool
}

func nameOf(iface *node) string { return peek(get(iface, "name")) }

// readNetwork carries over the link that has the node's address, and what it runs on.
func (r *reader) readNetwork(h *host) link {
	state := r.open(get(h.node, "networkConfig"))
	n := &network{reader: r, host: h}
	n.interfaces = r.active(get(state, "interfaces"))
	n.routes = r.active(get(r.open(get(state, "routes")), "config"))
	r.readDNS(r.open(get(r.open(get(state, "dns-resolver")), "config")))

	var best candidate
	for _, c := range n.candidates() {
		if best.iface == nil || n.rank(c) > n.rank(best) {
			best = c
		}
	}
	n.address, n.dhcp = best.address, best.dhcp || best.iface == nil
	used := n.readLayers(best.iface)
	for _, iface := range n.interfaces {
		if slices.Contains(used, iface) {
			n.listAddresses(iface, best)
		} else {
			r.drop(iface, "the interface "+yamlfile.Show(nameOf(iface))+" is not carried over, as a profile describes only the link with the node's address", keyfileCure)
		}
	}
	gateway := n.readRoutes(best)
	if n.address.IsValid() {
		r.wantSubnet(subnet{at: best.entry, cidr: n.address.Masked(), gateway: gateway, tagged: n.leavesPXEVLAN()})
	}
	return n.link
}

// active gives the entries of a list, less those that say they are not in use.
func (r *reader) active(list *node) []*node {
	return slices.DeleteFunc(r.mappings(list), func(entry *node) bool {
		r.accept(entry, "state", "up")
		off := slices.Contains([]string{"down", "absent", "ignore"}, strings.ToLower(peek(get(entry, "state"))))
		if off {
			r.drop(entry, "bootd switches no interface or route off", keyfileCure)
		}
		return off
	})
}

func (n *network) leavesPXEVLAN() bool { return n.vlan != 0 && n.vlan != n.cfg.Network.VLAN }

func (n *network) candidates() (all []candidate) {
	for _, iface := range n.interfaces {
		v6 := get(iface, "ipv6")
		if v6 != nil && !isOff(get(v6, "enabled")) {
			all = append(all, candidate{iface: iface})
			for _, entry := range n.items(get(v6, "address")) {
				address, err := parseAddress(peek(get(entry, "ip")))
				n.isRendezvous = n.isRendezvous || err == nil && address == n.rendezvous
			}
		}
		v4 := n.open(get(iface, "ipv4"))
		enabled := get(v4, "enabled")
		if enabled != nil && !read(n.reader, enabled, yamlfile.Bool) {
			n.accept(v4, "dhcp", "false", "no")
			continue
		}
		if read(n.reader, get(v4, "dhcp"), yamlfile.Bool) {
			all = append(all, candidate{iface: iface, dhcp: true})
		}
		for _, entry := range n.mappings(get(v4, "address")) {
			if address := n.readAddress(entry); address.IsValid() {
				all = append(all, candidate{iface: iface, entry: entry, address: address})
				n.isRendezvous = n.isRendezvous || address.Addr() == n.rendezvous
			}
		}
	}
	return all
}

func (n *network) readAddress(entry *node) netip.Prefix {
	ip, length := get(entry, "ip"), get(entry, "prefix-length")
	if ip == nil || length == nil || strings.Contains(peek(ip), "/") {
		n.refuse(entry, entry.Errorf("needs the address alone as `ip`, and its length as `prefix-length`: write both"))
		return netip.Prefix{}
	}
	address, bits := read(n.reader, ip, yamlfile.Address), read(n.reader, length, parseLength)
	if bits == 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(address.Addr(), bits)
}

// rank is highest for the node's own address. That is in the machine network, as
// the rendezvous address is, and failing that it has the default route.
func (n *network) rank(c candidate) int {
	routed := slices.ContainsFunc(n.routes, func(route *node) bool { return isDefaultRoute(route, c) })
	switch {
	case c.entry != nil && c.address.Addr() == n.rendezvous:
		return 5
	case c.address.Contains(n.rendezvous):
		return 4
	case routed:
		return 3
	case c.dhcp && !isOff(get(get(c.iface, "ipv4"), "auto-gateway")):
		return 2
	case c.dhcp || c.entry != nil:
		return 1
	}
	return 0
}

// isDefaultRoute reports whether a route is the default one of c's address.
func isDefaultRoute(route *node, c candidate) bool {
	gateway, _ := parseAddress(peek(get(route, "next-hop-address")))
	through := cmp.Or(peek(get(route, "next-hop-interface")), nameOf(c.iface))
	// Linux's main table is 254, which is also what NMState makes of 0.
	main := slices.Contains([]string{"", "0", "254"}, peek(get(route, "table-id")))
	return peek(get(route, "destination")) == "0.0.0.0/0" && main && through == nameOf(c.iface) && c.address.Contains(gateway)
}

// readRoutes gives the gateway of the chosen address, and lists the other routes.
func (n *network) readRoutes(chosen candidate) (gateway netip.Addr) {
	for _, route := range n.routes {
		switch {
		case strings.Contains(peek(get(route, "destination")), ":"):
			n.drop(route, noIPv6, keyfileCure)
		case gateway.IsValid() || !isDefaultRoute(route, chosen):
			n.drop(route, "the route is not carried over, as bootd sets only one default route, in the network of a static address", keyfileCure)
		default:
			gateway = read(n.reader, get(route, "next-hop-address"), parseAddress)
			for _, key := range []string{"destination", "next-hop-interface", "table-id"} {
				n.text(get(route, key))
			}
		}
	}
	return gateway
}

// listAddresses lists what an interface of the link has besides the chosen address.
func (n *network) listAddresses(iface *node, chosen candidate) {
	v4, v6 := get(iface, "ipv4"), get(iface, "ipv6")
	for _, entry := range n.items(get(v4, "address")) {
		if entry != chosen.entry {
			n.drop(entry, "this address is not carried over, as a profile holds one, or else uses DHCP", keyfileCure)
		}
	}
	usesDHCP := iface == chosen.iface && chosen.dhcp
	if dhcp := get(v4, "dhcp"); !usesDHCP && !isOff(dhcp) && !isOff(get(v4, "enabled")) {
		n.drop(dhcp, "DHCP beside the node's own address is not carried over", keyfileCure)
	}
	for _, key := range []string{"auto-dns", "auto-gateway", "auto-routes"} {
		n.accept(v4, key, "true", "yes")
	}
	switch {
	case v6 == nil:
	case iface == chosen.iface && !chosen.dhcp && chosen.entry == nil:
		n.drop(v6, "the host has only IPv6, and bootd boots and installs over IPv4", "give its profile an IPv4 `ip`")
	case !isOff(get(v6, "enabled")):
		n.drop(v6, noIPv6, keyfileCure)
	case usesDHCP:
		n.drop(v6, "bootd leaves IPv6 on where it uses DHCP", keyfileCure)
	default:
		n.open(v6)
		for _, key := range []string{"enabled", "dhcp", "autoconf"} {
			n.accept(v6, key, "false", "no", "off")
		}
	}
}

// find gives the entry of an interface, or nil. A NIC needs none.
func (n *network) find(name string) *node {
	i := slices.IndexFunc(n.interfaces, func(iface *node) bool { return nameOf(iface) == name })
	if i < 0 {
		return nil
	}
	return n.interfaces[i]
}

// readLayers goes down from the interface with the address through a VLAN and a
// bond to the NICs, and gives the entries that it has carried over.
func (n *network) readLayers(top *node) (used []*node) {
	name := nameOf(top)
	if vlan := n.open(get(top, "vlan")); vlan != nil {
		used = append(used, n.readLayer(top, "vlan"))
		n.readVLAN(vlan)
		name = n.text(get(vlan, "base-iface"))
		top = n.find(name)
	}
	kind := cmp.Or(peek(get(top, "type")), "ethernet")
	switch bond := n.open(get(top, "link-aggregation")); {
	case bond != nil:
		used = append(used, n.readLayer(top, "bond"))
		return append(used, n.readBond(top, bond)...)
	case kind != "ethernet":
		n.list(top, "the address is on an interface of type "+yamlfile.Show(kind)+", and bootd puts it on the NIC that boots",
			"set a bond or VLAN under `network` in the profile, if the node needs one")
		n.text(get(top, "type"))
	}
	if top != nil {
		used = append(used, n.readLayer(top, "ethernet"))
	}
	mac, known := n.macOf(name, top)
	n.host.putFirst(mac)
	switch at := cmp.Or(top, n.host.node); {
	case len(n.host.macs) == 1 && (known || top == nil):
	case known:
		n.list(at, "bootd sets up the NIC that boots from the network, whichever of the host's that is",
			"have the machine boot from the first MAC in its profile, which is this interface's")
	default:
		n.list(at, "the file does not say which MAC has the host's address, and bootd sets up the NIC that boots from the network",
			"have the machine boot from its NIC in the machine network")
	}
	return used
}

func (n *network) readVLAN(vlan *node) {
	id := get(vlan, "id")
	if id == nil || get(vlan, "base-iface") == nil {
		n.refuse(vlan, vlan.Errorf("needs an `id` and a `base-iface`: write both"))
		return
	}
	n.vlan = read(n.reader, id, parseVLAN)
	n.accept(vlan, "protocol", "802.1q")
	if n.leavesPXEVLAN() {
		n.list(id, fmt.Sprintf("only the installed system uses VLAN %d, and the machine boots and installs on the PXE VLAN", n.vlan),
			fmt.Sprintf("let the switch port carry both; or, if bootd is on VLAN %[1]d, set `network.vlan: %[1]d` in bootd.yaml", n.vlan))
	}
}

// readLayer reads the keys that every interface has. It must be called from the top down.
func (n *network) readLayer(iface *node, kind string) *node {
	n.text(get(iface, "name"))
	n.accept(iface, "type", kind)
	given := get(iface, "mtu")
	mtu := read(n.reader, given, parseMTU)
	n.mtu = cmp.Or(n.mtu, mtu)
	if mtu != n.mtu {
		n.drop(given, "this MTU is not carried over, as bootd gives a VLAN, a bond and its NICs the same one", keyfileCure)
	}
	return iface
}

// macOf gives a NIC's MAC. iface is its entry in networkConfig, or nil.
func (n *network) macOf(name string, iface *node) (boot.MAC, bool) {
	n.accept(iface, "identifier", "name", "mac-address")
	given := get(iface, "mac-address")
	own, _ := boot.ParseMAC(peek(given))
	mac, listed := n.host.nics[name]
	switch {
	case listed && mac == own:
		n.text(given)
	case listed:
		n.drop(given, "this MAC is not the one under `interfaces`, and bootd changes no NIC's MAC", "check that the profile has the NIC's own")
	case slices.Contains(n.host.macs, own):
		n.text(given)
		return own, true
	}
	return mac, listed
}
