package fleet

import (
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// otherDevices gives those of the MACs that answer ARP for a host's address which are
// not its machine's. inv and bond may be nil.
//
// Linux answers for an address on every NIC that hears the request. So while a machine
// answers itself and has not listed its NICs, any further answer may be its own too.
func otherDevices(answering, own []boot.MAC, inv *inventory.Inventory, bond *profiles.Bond) []boot.MAC {
	var listed []string
	if bond != nil {
		listed = append(listed, bond.Members...)
	}
	if inv != nil {
		for _, nic := range inv.Interfaces {
			listed = append(listed, nic.MAC)
		}
	}
	own = slices.Clone(own)
	for _, text := range listed {
		mac, err := boot.ParseMAC(text)
		if err == nil {
			own = append(own, mac)
		}
	}
	others := slices.DeleteFunc(slices.Clone(answering), func(mac boot.MAC) bool { return slices.Contains(own, mac) })
	if inv == nil && len(others) < len(answering) {
		return nil
	}
	return others
}
