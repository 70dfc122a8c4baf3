package host

import (
	"cmp"
	"slices"

	"github.com/bootd/bootd/inventory"
)

// Hardware is what tells a machine from one that only has its MAC.
type Hardware struct {
	Machine
	Disks []DiskID `json:"disks,omitempty"`
}

func hardwareOf(inv *inventory.Inventory) Hardware {
	hardware := Hardware{Machine: machineOf(inv)}
	for _, d := range inv.Disks {
		hardware.Disks = append(hardware.Disks, DiskID{Serial: d.Serial, SizeBytes: d.SizeBytes, WWN: wwnOf(d)})
	}
	return hardware
}

// hardware is zero for a host that has never been read.
func (h Host) hardware() Hardware {
	if h.Inventory != nil {
		return hardwareOf(h.Inventory)
	}
	return Hardware{Machine: h.Recovered}
}

func (h Hardware) isZero() bool { return !h.hasSerial() && len(h.Disks) == 0 }

func (m Machine) hasSerial() bool { return m.Serial+m.BoardSerial+m.UUID != "" }

// differs says how another machine shows that it is not this one, or gives "". A
// serial that it leaves out counts, or an impostor would only have to say nothing.
// Disks come and go, so they count only where SMBIOS has no serial.
func (h Hardware) differs(other Hardware) string {
	// An update of the firmware may rename the product.
	h.Product, other.Product = "", ""
	switch {
	case h.Machine != other.Machine:
		return cmp.Or(h.Machine.differs(other.Machine), "it does not have the same serials")
	case !h.hasSerial() && len(h.Disks) > 0 && !h.sharesDisk(other):
		return "it has none of the same disks"
	}
	return ""
}

func (h Hardware) sharesDisk(other Hardware) bool {
	own := make(map[diskKey]bool, len(h.Disks))
	for _, d := range h.Disks {
		own[diskKey{d.Serial, d.WWN, d.SizeBytes}] = true
	}
	return slices.ContainsFunc(other.Disks, func(d DiskID) bool { return own[diskKey{d.Serial, d.WWN, d.SizeBytes}] })
}

// MayBe reports whether a machine that lists one of the host's MACs can be taken
// for it. Anyone can list a MAC. So the hardware must be the known one. Where none
// is known, a profile goes only to a machine that has booted as firmware does.
func (h Host) MayBe(machine Host, inv *inventory.Inventory, hasProfile bool) bool {
	if known := h.hardware(); !known.isZero() {
		return known.differs(hardwareOf(inv)) == ""
	}
	return machine.Netbooted || !hasProfile
}
