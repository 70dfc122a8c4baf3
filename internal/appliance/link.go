package appliance

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/internal/ipam/probe"
)

// FindLink asks the kernel for the interface with a name. It leaves out the routes.
func FindLink(name string) (probe.Link, error) {
	all, err := net.Interfaces()
	if err != nil {
		return probe.Link{}, err
	}
	for _, iface := range all {
		if iface.Name == name {
			return probe.Link{Interface: iface, Addresses: ipv4Of(iface)}, nil
		}
	}
	var choices []string
	for _, iface := range all {
		choice := iface.Name
		if addresses := ipv4Of(iface); len(addresses) > 0 {
			choice += " (" + addresses[0].String() + ")"
		}
		choices = append(choices, choice)
	}
	problem := fmt.Sprintf("there is no interface %q", name)
	if name == "" {
		problem = "no interface is set, and bootd never guesses one"
	}
	return probe.Link{}, fmt.Errorf("%s: set `interface` in bootd.yaml, or --interface, to the one on the PXE VLAN; this box has %s", problem, strings.Join(choices, ", "))
}

func ipv4Of(iface net.Interface) (prefixes []netip.Prefix) {
	addresses, _ := iface.Addrs() // One that has just gone has none.
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
