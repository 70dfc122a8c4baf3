package host

import (
	"cmp"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// verdict is whether a host with a role may be installed, and by which plan.
type verdict struct {
	hold     string
	warnings []string
	plan     planned
}

// assess is the one judgement behind both `held` and the guard's answer, so a
// host that the guard refused is held and does not come back for more.
func (h Host) assess(w World) verdict {
	inv := h.current()
	c := checker{World: w}
	old := h.strangeInstalls(w)
	if len(old) > 0 && !c.waived(profiles.CheckOldInstall) {
		return verdict{hold: string(profiles.CheckOldInstall) + ": " + h.oldInstall(old[0], w).String()}
	}
	if w.Blocked != "" {
		return verdict{hold: w.Blocked}
	}

	c.settings()
	c.image(inv)
	impossibleBond := c.bond(inv, h.FromGuard)
	if inv == nil {
		return verdict{hold: cmp.Or(impossibleBond, c.hold(), w.Waiting), warnings: c.warnings}
	}
	c.hardware(inv, h.ClockSkew)
	p := h.plan(w)
	c.plan(p)
	hold := cmp.Or(impossibleBond, c.hold(), p.Obstacle, h.unconsented(p, w).String(), w.Waiting)
	return verdict{hold: hold, warnings: c.warnings, plan: p}
}

// strangeInstalls gives the disks that may hold an install which nobody has
// given up. Under an order, the plan decides about each disk.
func (h Host) strangeInstalls(w World) []inventory.Disk {
	if h.orderStands(w) {
		return nil
	}
	return unexplained(h.current())
}
