package host

import (
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// allowBootstrap answers an early guard that has passed every check. It spends
// neither an order nor an attempt, and allows no write.
func (s *stepper) allowBootstrap(e Guard, p planned) {
	if s.BootstrapBoot == e.Inventory.BootID && s.Recipient != nil && s.Recipient.Address == e.From.Address {
		return
	}
	s.BootstrapBoot = e.Inventory.BootID
	s.recordRecipient(e)
	s.record(timeline.KindBootstrap, "may bootstrap in memory, and asks again before it writes %s", describeDisk(p.chosen[0]))
}

// Bootstrapping reports whether the host's latest boot has passed the early guard,
// and has had no go-ahead yet.
func (h Host) Bootstrapping() bool {
	return h.BootstrapBoot != "" && h.FromGuard && h.Inventory.BootID == h.BootstrapBoot
}

// ProgressText gives the line for the timeline, or false if the progress is not that
// of the boot that bootstraps.
func (h Host) ProgressText(p inventory.Progress) (string, bool) {
	return oneLine(p.Text), h.Bootstrapping() && p.BootID == h.BootstrapBoot
}
