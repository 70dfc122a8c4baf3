package host

import (
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// `then` orders one reinstall of the bootstrap host. Nobody confirms
// that order, so it covers only a disk that has this cluster's bootstrap stamp.

func (w World) isBootstrap(d inventory.Disk) bool {
	return d.Stamp != nil && d.Stamp.Role == string(boot.RoleBootstrap) && d.Stamp.ClusterID == w.ClusterID
}

// reconcileReuse places the order of `then` when it is due, and drops it
// when it no longer applies.
func (s *stepper) reconcileReuse() {
	install := s.Installed
	switch {
	case s.Order != nil && s.Order.Reuse && !s.w.Reuse && s.w.Profile != nil && len(s.w.Holds) == 0:
		s.endOrder("dropped: the profile no longer has `then`")
	case s.Order != nil && s.Order.Reuse && !slices.ContainsFunc(disksOf(s.Inventory), s.w.isBootstrap):
		s.endOrder("dropped: no disk has this cluster's bootstrap stamp")
	case s.Order == nil && !s.KeepEmpty && s.w.Reuse && install != nil && install.Role == boot.RoleBootstrap && install.ClusterID == s.w.ClusterID && !s.reused(install.ID):
		s.ReusedInstall = install.ID
		s.Order = &Order{
			ID: reuseID(install.ID), Placed: s.w.Now, Known: []string{install.ID}, Reuse: true,
			Plan:        Plan{Machine: machineOf(s.Inventory), Blind: true, Disks: []DiskChange{}},
			Unconfirmed: s.Reusable != install.ID,
		}
		s.Reusable = ""
		s.record(timeline.KindOrder, "bootstrap is complete, so a reinstall with the role %s is ordered", s.w.Profile.Role)
	}
}

// reused reports whether an install has had its one order. One that bootd did
// not make gets none.
func (h Host) reused(installID string) bool { return installID == "" || h.ReusedInstall == installID }
