package probe

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/internal/condition"
)

// Link is one of this box's interfaces.
type Link struct {
	net.Interface
	// Addresses has those of IPv4, each with the length of its network.
	Addresses []netip.Prefix
	// Default is true for an interface that has a default route, and Gateway is
	// that route's.
	Default bool
	Gateway netip.Addr
}

// Up reports whether the interface is switched on.
func (l Link) Up() bool { return l.Flags&net.FlagUp != 0 }

// Carrier reports whether something is at the other end.
func (l Link) Carrier() bool { return l.Flags&net.FlagRunning != 0 }

// Broadcasts reports whether DHCP can work on it.
func (l Link) Broadcasts() bool { return l.Flags&net.FlagBroadcast != 0 }

// Links lists this box's interfaces. It sends nothing.
func Links() ([]Link, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("list the routes: %w", err)
	}
	var links []Link
	for _, iface := range interfaces {
		link := linkOf(iface)
		for _, route := range routes {
			if route.LinkIndex == iface.Index && !link.Default && (route.Dst == nil || route.Dst.String() == "0.0.0.0/0") {
				link.Default, link.Gateway = true, address(route.Gw)
			}
		}
		links = append(links, link)
	}
	return links, nil
}

// FindLink gives the interface with a name, without its routes.
func FindLink(name string) (Link, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return Link{}, fmt.Errorf("the interfaces cannot be listed: %w", err)
	}
	if i := slices.IndexFunc(interfaces, func(iface net.Interface) bool { return iface.Name == name }); i >= 0 {
		return linkOf(interfaces[i]), nil
	}
	var choices []string
	for _, iface := range interfaces {
		choice := iface.Name
		if addresses := linkOf(iface).Addresses; len(addresses) > 0 {
			choice += " (" + addresses[0].String() + ")"
		}
		choices = append(choices, choice)
	}
	problem := fmt.Sprintf("there is no interface %q", name)
	if name == "" {
		problem = "no interface is set, and bootd never guesses one"
	}
	cure := "set `interface` in bootd.yaml, or --interface, to the one on the PXE VLAN; this box has " + strings.Join(choices, ", ")
	return Link{}, condition.Condition{Cause: problem, Cure: cure}
}

func linkOf(iface net.Interface) Link {
	link := Link{Interface: iface}
	addresses, _ := iface.Addrs() // one that has just gone has none
	for _, a := range addresses {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().Is4() {
			link.Addresses = append(link.Addresses, prefix)
		}
	}
	return link
}
