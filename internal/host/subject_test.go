package host

import (
	"slices"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// This file does for the property test what the fleet, the store and the prompt
// do around the lifecycle.

var profileMirror = mirrorOn(MirrorDevices...)

func (s *simulation) worldOf(h *simHost) World {
	w := World{Now: s.now, ClusterID: "ours", Profile: h.profile, Hash: h.hash, Changed: h.changed, Holds: siteLacks(s.blocked)}
	if h.profile != nil && h.profile.Disk.Mirror {
		w.Storage = profileMirror
	}
	if h.formats != "" {
		w.Storage.Filesystems = []types.Filesystem{{Device: h.formats, Format: new("xfs"), WipeFilesystem: new(true)}}
	}
	return w
}

func (s *simulation) bootPlan(h *simHost) boot.Plan {
	status := Describe(h.stored, s.worldOf(h))
	return boot.Decide(boot.Facts{
		State: status.State, OwnScript: h.profile != nil && h.profile.Script != "",
		Rediscover: status.Inspect || h.stored.Rediscover || h.stored.Erasing(), Erase: h.stored.EraseOrdered(),
	})
}

func (s *simulation) guard(h *simHost, ticket Ticket, inv *inventory.Inventory) Guard {
	config := Config{JSON: []byte("{}"), Hash: h.hash, Mirror: MirrorPaths(h.stored, inv, s.worldOf(h))}
	return Guard{Ticket: ticket, Inventory: inv, InstallID: s.unique("install"), Config: config}
}

// prompt gives an order, and the names of the disks that the operator is told of.
func (s *simulation) prompt(h *simHost) (order Reinstall, lost []string, blind bool) {
	plan := MakePlan(h.stored, s.worldOf(h))
	for _, change := range plan.Disks {
		if change.Destroys {
			lost = append(lost, change.Name)
		}
	}
	return Reinstall{OrderID: s.unique("order"), Plan: plan}, lost, plan.Blind
}

// rolledBack gives an older record as the store loads it beside today's markers.
func rolledBack(old, today Host) Host {
	for _, id := range old.Consents() {
		if !slices.Contains(today.Consents(), id) {
			old = old.Doubt(id)
		}
	}
	return old
}
