package host

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// BondMembers gives the NICs of a bond, with the one that booted first. inv may
// be nil. A member that is named and not found in it has no MAC.
func BondMembers(bond *profiles.Bond, inv *inventory.Inventory, booted boot.MAC) []boot.Port {
	var ports []boot.Port
	for _, name := range bond.Members {
		port := boot.Port{Name: name}
		if mac, err := boot.ParseMAC(name); err == nil {
			port = boot.Port{MAC: mac}
		}
		if nic, ok := findNIC(inv, port); ok {
			port.MAC = macOf(nic)
		}
		if !slices.ContainsFunc(ports, func(p boot.Port) bool { return p.MAC.IsUnicast() && p.MAC == port.MAC }) {
			ports = append(ports, port)
		}
	}
	// With no names, it is the NIC that booted and those like it that have a link.
	if first, ok := findNIC(inv, boot.Port{MAC: booted}); ok && len(bond.Members) == 0 {
		for _, nic := range inv.Interfaces {
			if macOf(nic) == booted || hasLink(nic) && nic.Driver == first.Driver && nic.SpeedMbps == first.SpeedMbps {
				ports = append(ports, boot.Port{MAC: macOf(nic)})
			}
		}
	}
	if i := slices.IndexFunc(ports, func(p boot.Port) bool { return p.MAC == booted }); i > 0 {
		ports = slices.Concat(ports[i:i+1], ports[:i], ports[i+1:])
	}
	return ports
}

func findNIC(inv *inventory.Inventory, port boot.Port) (inventory.Interface, bool) {
	if inv != nil {
		for _, nic := range inv.Interfaces {
			if mac := macOf(nic); mac.IsUnicast() && (mac == port.MAC || !port.MAC.IsUnicast() && nic.Name == port.Name) {
				return nic, true
			}
		}
	}
	return inventory.Interface{}, false
}

func macOf(nic inventory.Interface) boot.MAC {
	mac, _ := boot.ParseMAC(nic.MAC)
	return mac
}

func hasLink(nic inventory.Interface) bool { return nic.Carrier != nil && *nic.Carrier }

// checkBond checks the links of a bond's members. No waiver helps a bond whose
// members cannot be found at all. inv may be nil.
func (v *verdict) checkBond(inv *inventory.Inventory, fromGuard bool) {
	const check = profiles.CheckBondLink
	bond, file := v.world.Profile.Network.Bond, v.world.Profile.File
	if bond == nil {
		return
	}
	members := BondMembers(bond, inv, v.world.Booted)
	switch {
	case len(members) == 0 && (inv != nil || bond.Early):
		v.hold(check, condition.New(condition.BondMembers, "the bond's members are picked from an inventory that has the NIC that boots",
			"let it boot into discovery, or name them in "+file))
		return
	case inv == nil:
		return
	case len(members) == 1 && len(bond.Members) == 0:
		v.fail(check, "no other NIC like the one that booted has a link", "plug one in, or name the bond's members")
	}
	byMAC := map[boot.MAC]inventory.Interface{}
	for _, nic := range slices.Backward(inv.Interfaces) {
		byMAC[macOf(nic)] = nic
	}
	for _, port := range members {
		// BondMembers has given a MAC to each name that it could find.
		nic, found := byMAC[port.MAC]
		found = found && port.MAC.IsUnicast()
		switch {
		case found:
			v.require(check, nic.Carrier != nil, hasLink(nic), fmt.Sprintf("%q (%s) has no link", nic.Name, port.MAC), "check its cable and its switch port")
		case port.MAC.IsUnicast():
			v.fail(check, fmt.Sprintf("the machine has no NIC %s", port.MAC), "correct the bond's members")
		case fromGuard:
			v.hold(check, condition.New(condition.BondMembers, fmt.Sprintf("the machine has no NIC named %s for its bond", port.Name),
				fmt.Sprintf("name the members by MAC in %s; `bootd show` lists them", file)))
		default:
			// Discovery's kernel may name NICs otherwise than SCOS does.
			v.warn(check, fmt.Sprintf("discovery saw no NIC named %s, so the installer will check it", port.Name))
		}
	}
}
