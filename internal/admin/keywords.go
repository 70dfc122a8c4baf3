package admin

import (
	"slices"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/inventory"
)

// keywords gives what an operator may know a host by, beyond the fields of its row.
func keywords(v fleet.View) []string {
	var words []string
	for _, mac := range v.MACs {
		words = append(words, mac.String())
	}
	if inv := v.Host.Inventory; inv != nil {
		words = append(words, inv.System.UUID, inv.Board.Vendor, inv.Board.Product, inv.Board.Serial,
			inv.Firmware.Vendor, inv.Firmware.Version, inv.Firmware.Mode, inv.CPU.Model, inv.BMCAddress)
		for _, nic := range inv.Interfaces {
			words = append(words, nic.Name, nic.MAC, nic.Driver, nic.LLDP.Switch, nic.LLDP.Port, nic.LLDP.PortDescription)
		}
		for _, disk := range inv.Disks {
			words = append(words, disk.Name, disk.Vendor, disk.Model, disk.Serial, disk.Transport, inventory.DiskSize(disk.SizeBytes))
		}
		for _, gpu := range inv.GPUs {
			words = append(words, gpu.Vendor, gpu.ID)
		}
	}
	own := v.MAC().String()
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" || word == own })
	slices.Sort(words)
	return slices.Compact(words)
}
