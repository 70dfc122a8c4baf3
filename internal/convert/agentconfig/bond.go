package agentconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// kernelValues has the bonding driver's values for NMState's own words.
var kernelValues = map[string]string{"true": "1", "yes": "1", "false": "0", "no": "0", "delivered": "1", "dropped": "0"}

// readBond sets the link's bond, and gives the entries of its members.
func (n *network) readBond(top, bond *node) (used []*node) {
	ports := n.portsOf(nameOf(top), bond)
	if slices.ContainsFunc(ports, func(port string) bool { return strings.HasPrefix(port, "sriov:") }) {
		n.drop(bond, "the bond is not carried over, as its members are SR-IOV functions, so the address goes on the NIC that boots",
			"bond the NICs themselves under `network` in the profile")
		return nil
	}
	var members []string
	for i, port := range ports {
		iface := n.find(port)
		if iface != nil {
			used = append(used, n.readLayer(iface, "ethernet"))
		}
		// The agent matches the file's names to NICs by MAC, so they need not be the kernel's.
		mac, known := n.macOf(port, iface)
		if known {
			port = mac.String()
		} else {
			n.list(bond, "the bond's member "+yamlfile.Show(port)+" has no MAC under `interfaces`, so it goes by its name",
				"check that `bootd show` lists a NIC of that name")
		}
		if i == 0 {
			n.host.putFirst(mac)
		}
		members = append(members, yamlfile.Quote(port))
	}
	address := get(top, "mac-address")
	mac, _ := boot.ParseMAC(peek(address))
	n.host.putFirst(mac)
	n.drop(address, "bootd gives a bond the MAC of the NIC that boots", "if the bond needs this MAC, boot the machine from the NIC that has it")
	given := get(bond, "mode")
	if given == nil || members == nil {
		n.refuse(bond, bond.Errorf("needs a `mode` and a list `port`: write both"))
		return used
	}
	mode, list := yamlfile.Quote(n.text(given)), "["+strings.Join(members, ", ")+"]"
	_, err := try("network", "{bond: {mode: "+mode+"}}")
	n.refuse(given, err)
	_, err = try("network", "{bond: "+list+"}")
	n.refuse(bond, err)
	if slices.Contains([]string{"802.3ad", "4"}, peek(given)) {
		n.list(given, "a machine boots from the network on one NIC, without LACP", "turn on LACP fallback for its switch ports")
	}
	n.bond = "    members: " + list + "\n    mode: " + mode + "\n"
	if options := n.readBondOptions(n.open(get(bond, "options"))); options != nil {
		n.bond += "    options: {" + strings.Join(options, ", ") + "}\n"
	}
	return used
}

// portsOf gives the names of a bond's members, which NMState takes in several forms.
func (n *network) portsOf(name string, bond *node) (ports []string) {
	add := func(port string) {
		if port != "" && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	// Files for older releases say slaves.
	for _, key := range []string{"port", "ports", "slaves"} {
		for _, item := range n.items(get(bond, key)) {
			add(n.text(item))
		}
	}
	for _, entry := range n.mappings(get(bond, "ports-config")) {
		add(n.text(get(entry, "name")))
	}
	for _, iface := range n.interfaces {
		controller := get(iface, "controller")
		if controller != nil && peek(controller) == name {
			n.text(controller)
			add(nameOf(iface))
		}
	}
	return ports
}

// readBondOptions leaves unread those that a profile cannot hold.
func (n *network) readBondOptions(all *node) (options []string) {
	if all == nil {
		return nil
	}
	for _, option := range all.Entries() {
		value := peek(option)
		switch option.Name() {
		case "primary":
			n.drop(option, "the bond's `primary` is not carried over, as the file's names for NICs need not be the kernel's",
				"set `network.bond.options.primary` in the profile to the name in `bootd show`")
			continue
		case "arp_ip_target":
			first, _, several := strings.Cut(value, ",")
			if several {
				n.list(option, "only the first `arp_ip_target` is carried over", keyfileCure)
			}
			value = first
		}
		entry := yamlfile.Quote(option.Name()) + ": " + yamlfile.Quote(cmp.Or(kernelValues[strings.ToLower(value)], value))
		if _, err := try("network", "{bond: {options: {"+entry+"}}}"); err == nil {
			n.text(option)
			options = append(options, entry)
		}
	}
	return options
}
