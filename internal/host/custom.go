package host

import (
	"fmt"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// A profile's own script has no guard, so discovery stands in for one: the script
// is served only to a machine whose disks discovery has found covered by an
// order, and the fetch spends that order.

// inspectionLifetime is how long a machine has from discovery to its script. A
// large server's firmware can take a quarter of an hour to restart.
const inspectionLifetime = 30 * time.Minute

// custom reports whether the profile has its own script.
func (w World) custom() bool {
	return w.Profile != nil && w.Profile.Script != "" && w.Profile.Role != boot.RoleIgnore
}

// alwaysRunsScript reports whether `boot: always` applies. It is false for a host
// that has SCOS installed, so that no edit of a profile wipes an install.
func (h Host) alwaysRunsScript(w World) bool {
	return w.custom() && w.Profile.BootAlways && (h.Installed == nil || h.Installed.Custom)
}

// protectedInstalls gives the disks that may hold an install, less those that an
// order gave up to a script with `boot: always` and that hold the same still.
func (h Host) protectedInstalls(w World) []inventory.Disk {
	return filter(possibleInstalls(h.freshInventory()), func(d inventory.Disk) bool {
		return !h.alwaysRunsScript(w) || !slices.ContainsFunc(h.GivenUp, func(old DiskChange) bool {
			return old.is(d) && old.Holds == describeContents(d) && old.ContentsID == contentsID(d)
		})
	})
}

// awaitsInspection reports whether discovery must read the machine before its
// own script is served.
func (h Host) awaitsInspection(w World) bool {
	if w.custom() && h.Ordered() {
		return age(h.Order.Inspected, w.Now) >= inspectionLifetime
	}
	return h.alwaysRunsScript(w) && !h.Unguarded
}

// inspect allows or forbids the host's own script, by the inventory that discovery
// has just sent. A stored inventory is never used, as it may be months old.
func (s *stepper) inspect() {
	unguarded := s.alwaysRunsScript(s.w) && len(s.protectedInstalls(s.w)) == 0
	if unguarded != s.Unguarded {
		s.Unguarded, s.out.Changed = unguarded, true
	}
	if !s.w.custom() {
		return
	}
	p := s.plan(s.w)
	bare := len(p.Disks) > 0 && !p.Destroys()
	switch {
	case s.Order != nil && s.Order.Bare && !bare:
		s.endOrder("dropped: its disks are no longer empty")
	case s.Order == nil && bare && s.Number == 0 && !s.w.Profile.BootAlways:
		s.Order = &Order{ID: "bare-" + s.ID, Placed: s.w.Now, Plan: p.Plan, Bare: true, Inspected: s.w.Now}
		s.record(timeline.KindOrder, "its own script is ordered, as all of its disks are empty")
	case s.Ordered() && age(s.Order.Inspected, s.w.Now) >= time.Minute && len(s.beyondOrder(p)) == 0:
		order := *s.Order
		order.Inspected = s.w.Now
		s.Order, s.out.Changed = &order, true
	}
}

// Launch is a fetch of the profile's own script.
type Launch struct {
	// Hash is that of the profile whose script is about to be served.
	Hash Hash
	// Outdated is true when the files on disk are no longer those that bootd has read.
	Outdated bool
}

func (e Launch) apply(s *stepper) {
	state, _ := s.scriptState(s.w)
	switch {
	case !s.w.custom() || e.Hash != s.w.Hash || state != boot.StatePending || s.awaitsInspection(s.w):
		s.out.Refusal, s.out.Retry = "its own script is no longer due", true
	case !s.w.profileStable() || e.Outdated:
		s.out.Refusal, s.out.Retry = profileChanging, true
	case s.Ordered():
		givenUp := s.plan(s.w).Disks
		s.endOrder("spent")
		s.Reusable, s.KeepEmpty = "", false
		s.Number++
		s.Inventory = afterScript(*s.Inventory)
		s.finish(Install{Identity: s.w.fixedIdentity(), ClusterID: s.w.ClusterID, Custom: true})
		if s.w.Profile.BootAlways {
			// Each disk is listed twice: with what it held, and with the unknown contents
			// that afterScript has given it.
			s.Unguarded, s.GivenUp = true, slices.Concat(givenUp, s.plan(s.w).Disks)
		}
		s.record(timeline.KindInstalled, "got its own script, and counts as installed")
	case s.Pins.SSH != Pin{}:
		// Each run of a script with `boot: always` may make a new host key.
		s.Pins.SSH, s.out.Changed = Pin{}, true
	}
}

// afterScript marks the contents of every disk as unknown, as the script may write any.
func afterScript(inv inventory.Inventory) *inventory.Inventory {
	inv.Disks = slices.Clone(inv.Disks)
	for i := range inv.Disks {
		rewrite(&inv.Disks[i], inventory.Unknown, nil)
	}
	return &inv
}

// scriptState gives the state of a host with its own script, if the host is not
// installed or may be overwritten.
func (h Host) scriptState(w World) (boot.State, []condition.Condition) {
	holds := slices.Concat(h.eraseHolds(), w.Holds, h.tpmHolds(w))
	var due condition.Condition
	switch {
	case h.Ordered():
		holds = append(holds, h.beyondOrder(h.plan(w))...)
		due = condition.New(condition.Ordered, "its order lets it get its own script once, "+h.whenLaunched(w), h.cancelCure())
	case h.alwaysRunsScript(w):
		for _, d := range h.protectedInstalls(w) {
			old := h.oldInstall(d, w)
			old.Cause = "its own script has no guard, and " + old.Cause
			holds = append(holds, old)
		}
		due = condition.New(condition.ScriptDue, "gets its own script at every network boot, starting "+h.whenLaunched(w),
			"to stop that, remove `boot: always` from "+w.Profile.File)
	default:
		holds = append(holds, condition.New(condition.ScriptUnguarded,
			"its own script has no guard, so it waits for discovery to find all disks of a new host empty",
			fmt.Sprintf("run `bootd reinstall %s` to serve it anyway, or set `role: ignore` to start from its disk", h.MACs[0])))
	}
	if len(holds) > 0 {
		return boot.StateHeld, holds
	}
	return boot.StatePending, []condition.Condition{due}
}

func (h Host) whenLaunched(w World) string {
	if h.awaitsInspection(w) {
		return "after discovery has checked its disks"
	}
	return "at the next network boot"
}
