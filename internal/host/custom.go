package host

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// A profile's own script has no guard, so it is served only on an order, and
// the fetch spends that order.

func (w World) custom() bool {
	return w.Profile != nil && w.Profile.Script != "" && w.Profile.Role != boot.RoleIgnore
}

// always leaves a host with SCOS on its disk alone: no edit wipes an install.
func (h Host) always(w World) bool {
	return w.custom() && w.Profile.BootAlways && (h.Installed == nil || h.Installed.Custom)
}

// considerBare lets discovery give the order, and take it back. Only a fresh
// inventory does, since a stored one may be months old.
func (s *stepper) considerBare(inv *inventory.Inventory) {
	bare := len(inv.Disks) > 0 && len(filter(inv.Disks, isEmpty)) == len(inv.Disks)
	switch {
	case s.Order != nil && s.Order.Bare && !bare:
		s.Order = nil
		s.record(KindOrder, "order dropped: its disks are no longer empty")
	case s.Order == nil && bare && s.Number == 0 && s.w.custom() && !s.w.Profile.BootAlways:
		s.Order = &Order{ID: "bare-" + s.ID, Placed: s.w.Now, Bare: true}
		s.record(KindOrder, "its own script is ordered, as all of its disks are empty")
	}
}

// Launch is a fetch of the profile's own script.
type Launch struct {
	// Hash is that of the profile whose script is about to be served.
	Hash Hash
}

func (e Launch) apply(s *stepper) {
	switch {
	case !s.w.custom() || s.w.Blocked != "" || e.Hash != s.w.Hash || s.Order == nil && !s.always(s.w):
		s.out.Refusal, s.out.Retry = "its own script is no longer due", true
	case s.Order == nil:
	case !s.w.settled():
		s.out.Refusal, s.out.Retry = unsettled, true
	default:
		s.Order = nil
		s.Number++
		s.record(KindOrder, "order spent")
		if s.Inventory != nil {
			s.Inventory = afterScript(*s.Inventory)
		}
		s.finish(Install{Identity: s.w.fixedIdentity(), ClusterID: s.w.ClusterID, Custom: true})
		s.record(KindInstalled, "got its own script, and counts as installed")
	}
}

// afterScript forgets what was on the disks, as the script may write any.
func afterScript(inv inventory.Inventory) *inventory.Inventory {
	inv.Disks = slices.Clone(inv.Disks)
	for i := range inv.Disks {
		rewrite(&inv.Disks[i], inventory.Unknown, nil)
	}
	return &inv
}

// customProspects is for a host that is not installed, or may be overwritten.
func (h Host) customProspects(w World) (boot.State, string) {
	switch {
	case w.Blocked != "":
		return boot.StateHeld, w.Blocked
	case h.Order != nil:
		return boot.StatePending, "gets its own script at the next network boot, once"
	case h.always(w):
		return boot.StatePending, "gets its own script at every network boot"
	}
	return boot.StateHeld, fmt.Sprintf("its own script has no guard, so it waits for discovery to find all disks of a new host empty: run `bootd reinstall %s` to serve it anyway, or set `role: ignore` to start from its disk", h.MACs[0])
}
