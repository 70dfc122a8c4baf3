package host

import (
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// HasNIC reports whether an inventory lists a MAC. One that could list no NICs
// gets the benefit of the doubt.
func HasNIC(inv *inventory.Inventory, mac boot.MAC) bool {
	return len(inv.Interfaces) == 0 || slices.ContainsFunc(inv.Interfaces, func(nic inventory.Interface) bool { return macOf(nic) == mac })
}

// Recognises reports whether an inventory is of this installed host's machine,
// whatever its MACs are. A stamp alone could be a copy, so it must be on the same
// disk, and that disk or the machine must have a serial to show it by.
func (h Host) Recognises(inv *inventory.Inventory) bool {
	if h.Installed == nil || h.Installed.ID == "" {
		return false
	}
	return slices.ContainsFunc(inv.Disks, func(d inventory.Disk) bool {
		if d.Stamp == nil || d.Stamp.InstallID != h.Installed.ID || !h.Target.is(d) && !h.Mirror.is(d) {
			return false
		}
		was, is := machineOf(h.Inventory), machineOf(inv)
		sameSerial := was.UUID != "" && was.UUID == is.UUID || was.Serial != "" && was.Serial == is.Serial
		return was.differs(is) == "" && (sameSerial || d.Serial+wwnOf(d) != "")
	})
}

// Recoverable gives what a running cluster needs of an installed host when the
// database is lost. Nothing in it allows a write to a disk.
func (h Host) Recoverable() (Host, bool) {
	if h.Installed == nil {
		return Host{}, false
	}
	// `then: worker` may have had its one order by the time that this is read.
	return Host{ID: h.ID, MACs: h.MACs, Number: h.Number, Installed: h.Installed, Target: h.Target, Mirror: h.Mirror, ReusedInstall: h.Installed.ID}, true
}
