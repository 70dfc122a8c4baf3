package host

import (
	"cmp"
	"fmt"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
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
	inv, ordered := h.current(), h.ordered(w)
	c := checker{World: w}
	keepOthers := c.waived(profiles.CheckOldInstall)
	old := h.uncovered(w)
	if len(old) > 0 && !keepOthers {
		return verdict{hold: string(profiles.CheckOldInstall) + ": " + h.explainOld(old[0], w)}
	}
	if w.Blocked != "" {
		return verdict{hold: w.Blocked}
	}

	var v verdict
	c.settings()
	v.hold = c.bond(inv, h.FromGuard)
	if inv == nil {
		return verdict{hold: cmp.Or(v.hold, c.hold(), w.Waiting), warnings: c.warnings}
	}
	c.hardware(inv, h.ClockSkew)
	disk, undecided := chooseDisk(inv.Disks, w, ordered)
	if undecided == "" {
		c.disk(disk)
	}
	// A second filesystem labelled boot stops the new system's first boot.
	others := filter(inv.Disks, func(d inventory.Disk) bool {
		return d.Name != disk.Name && (d.Contents == inventory.CoreOS || d.Stamp != nil)
	})
	if !keepOthers {
		v.wipe = others
	} else if len(others) > 0 {
		c.warn(profiles.CheckOldInstall, "CoreOS stays on "+listDisks(others)+", and may stop the first boot (waived)")
	}
	v.disk, v.warnings = disk, c.warnings
	if v.hold = cmp.Or(v.hold, c.hold(), undecided); v.hold == "" {
		v.hold = cmp.Or(h.protect(v, w), w.Waiting)
	}
	return v
}

// uncovered gives the disks that may hold an install which nobody has given up.
func (h Host) uncovered(w World) []inventory.Disk {
	return filter(unexplained(h.current()), func(d inventory.Disk) bool { return !h.covers(d, w) })
}

// protect says what the write would destroy without leave. Nothing waives it.
func (h Host) protect(v verdict, w World) string {
	if removable := filter(v.wipe, func(d inventory.Disk) bool { return d.Removable }); len(removable) > 0 {
		return fmt.Sprintf("the removable disk %s holds CoreOS, which would stop the first boot: unplug it", describeDisk(removable[0]))
	}
	if kept := filter(v.wipe, func(d inventory.Disk) bool { return !h.covers(d, w) }); len(kept) > 0 {
		return h.explainOld(kept[0], w)
	}
	switch {
	case h.ordered(w) && h.strays(v.disk, w):
		return fmt.Sprintf("the disk that it was installed on (serial %q) is gone, and %s holds data: to destroy that, name it in %s",
			h.Target.Serial, describeDisk(v.disk), w.Profile.File)
	case h.covers(v.disk, w) || isEmpty(v.disk):
		return ""
	case v.disk.Contents != inventory.Data:
		return h.explainOld(v.disk, w)
	case !w.Profile.Overwrite:
		return fmt.Sprintf("%s holds data: to destroy it, add `overwrite: true` to %s; or name another disk", describeDisk(v.disk), w.Profile.File)
	}
	return ""
}

// strays reports whether a reinstall would fall on a data disk merely because
// that is the only one left.
func (h Host) strays(d inventory.Disk, w World) bool {
	return h.Target != Target{} && h.Target != targetOf(d) &&
		d.Contents == inventory.Data && !hinted(w.Profile.Disk) && !w.Profile.Overwrite
}

func (h Host) explainOld(disk inventory.Disk, w World) string {
	found := "could not be read and may hold an install"
	if disk.Contents == inventory.CoreOS {
		found = "holds a CoreOS install"
	}
	return fmt.Sprintf("%s %s: run `bootd reinstall %s` to wipe it, or add `adopt: true` to %s to keep it",
		describeDisk(disk), found, h.MACs[0], w.Profile.File)
}
