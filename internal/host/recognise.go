package host

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
)

// HasNIC reports whether an inventory lists a MAC. One that could list no NICs
// gets the benefit of the doubt.
func HasNIC(inv *inventory.Inventory, mac boot.MAC) bool {
	return len(inv.Interfaces) == 0 || slices.ContainsFunc(inv.Interfaces, func(nic inventory.Interface) bool { return macOf(nic) == mac })
}

// Recognises reports whether an inventory is of this installed host's machine,
// whatever its MACs are. A stamp alone could be a copy, so it must be on the same
// disk in the same machine. If SMBIOS has no serial, the disk must have one.
func (h Host) Recognises(inv *inventory.Inventory) bool {
	if h.Installed == nil || h.Installed.ID == "" {
		return false
	}
	return slices.ContainsFunc(inv.Disks, func(d inventory.Disk) bool {
		if d.Stamp == nil || d.Stamp.InstallID != h.Installed.ID || !h.Target.is(d) && !h.Mirror.is(d) {
			return false
		}
		was, is := h.machine(), machineOf(inv)
		sameSerial := was.UUID != "" && was.UUID == is.UUID || was.Serial != "" && was.Serial == is.Serial
		return was.differs(is) == "" && (sameSerial || was == is && d.Serial+wwnOf(d) != "")
	})
}

func (h Host) machine() Machine { return cmp.Or(machineOf(h.Inventory), h.Recovered) }

// missingNIC gives a condition for an installed host whose first NIC has been taken
// out. bootd would take the machine that gets that card for this host.
func (h Host) missingNIC() []condition.Condition {
	if h.Inventory == nil || HasNIC(h.Inventory, h.MACs[0]) {
		return nil
	}
	return []condition.Condition{condition.New(condition.NICGone, fmt.Sprintf("bootd still knows it by %s, a NIC that it no longer has", h.MACs[0]),
		fmt.Sprintf("before that card is used again, give its profile the new MAC and run `bootd forget %s`; its next network boot shows its stamp again", h.MACs[0]))}
}

// Recoverable gives what a running cluster needs of an installed host when the
// database is lost. Nothing in it allows a write to a disk.
func (h Host) Recoverable() (Host, bool) {
	if h.Installed == nil {
		return Host{}, false
	}
	// `then` may have had its one order by the time that this is read.
	return Host{
		ID: h.ID, MACs: h.MACs, Number: h.Number, Installed: h.Installed, ReusedInstall: h.Installed.ID,
		Target: h.Target, Mirror: h.Mirror, Recovered: h.machine(),
		Tie: h.Tie, Pins: h.Pins, Recipient: h.Recipient, Claimant: h.Claimant, NextRecipient: h.NextRecipient,
	}, true
}
