package host

import (
	"fmt"

	"github.com/bootd/bootd/inventory"
)

// verdict is whether a host with a role may be installed, and to which disk.
type verdict struct {
	hold     string
	warnings []string
	disk     inventory.Disk
	wipe     []inventory.Disk
}

// assess is the one judgement behind both `held` and the guard's answer, so a
// host that the guard refused is held and does not come back for more.
func (h Host) assess(w World) verdict {
	inv := h.current()
	ordered := h.ordered(w)
	if old := unexplained(inv); len(old) > 0 && !ordered {
		return verdict{hold: h.explainOld(old[0], w)}
	}
	if w.Blocked != "" || inv == nil {
		return verdict{hold: w.Blocked}
	}

	var v verdict
	if v.disk, v.hold = chooseDisk(inv.Disks, w); v.hold != "" {
		return v
	}
	if v.hold, v.warnings = checkHardware(inv, v.disk, w); v.hold != "" {
		return v
	}
	if v.disk.Contents == inventory.Data && !ordered && !w.Profile.Overwrite {
		v.hold = fmt.Sprintf("%s holds data: to destroy it, add `overwrite: true` to %s; or name another disk",
			describeDisk(v.disk), w.Profile.File)
		return v
	}
	// A second filesystem labelled boot stops the new system's first boot.
	v.wipe = filter(inv.Disks, func(d inventory.Disk) bool {
		return d.Name != v.disk.Name && (d.Contents == inventory.CoreOS || d.Stamp != nil)
	})
	if removable := filter(v.wipe, func(d inventory.Disk) bool { return d.Removable }); len(removable) > 0 {
		v.hold = fmt.Sprintf("the removable disk %s holds CoreOS, which would stop the first boot: unplug it", describeDisk(removable[0]))
	}
	return v
}

func (h Host) explainOld(disk inventory.Disk, w World) string {
	found := "could not be read and may hold an install"
	if disk.Contents == inventory.CoreOS {
		found = "holds a CoreOS install without bootd's stamp"
	}
	return fmt.Sprintf("%s %s: run `bootd reinstall %s` to wipe it, or add `adopt: true` to %s to keep it",
		describeDisk(disk), found, h.MACs[0], w.Profile.File)
}
