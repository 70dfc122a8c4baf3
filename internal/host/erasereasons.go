package host

import (
	"fmt"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
)

// eraseSilence is how long an erase may go without a report before it counts as stuck.
const eraseSilence = 5 * time.Minute

func (h Host) erasingRefusal() string {
	return fmt.Sprintf("%[1]s is being erased: wait for that, or stop it with `bootd erase %[1]s --cancel`", h.MACs[0])
}

// eraseReasons tells of an erase that is ordered or under way.
func (h Host) eraseReasons() []condition.Condition {
	cancel := fmt.Sprintf("`bootd erase %s --cancel` ", h.MACs[0])
	switch {
	case h.Erasing():
		return []condition.Condition{condition.New(condition.Erasing, "erasing "+h.LastErasure().Describe(DiskErasing), "keep it switched on; "+cancel+"stops it")}
	case h.EraseOrdered():
		return []condition.Condition{condition.New(condition.EraseOrdered, "an erase is ordered, and starts at the next network boot", cancel+"withdraws the order")}
	case h.Order != nil && h.Order.erases():
		return []condition.Condition{h.unconfirmedOrder()}
	}
	return nil
}

// eraseHolds gives what keeps a host from being installed before, during and after an erase.
func (h Host) eraseHolds() []condition.Condition {
	holds := h.eraseReasons()
	if holds == nil && h.KeepEmpty && !h.Ordered() {
		holds = append(holds, condition.New(condition.KeptEmpty, "it was erased while its profile asked for an install, and is not installed again unasked",
			fmt.Sprintf("`bootd reinstall %s` installs it", h.MACs[0])))
	}
	return holds
}

// addErase puts an erase first among the reasons, and a failed one until the next install.
func (s *Status) addErase(h Host) {
	reasons := h.eraseReasons()
	failures := h.LastErasure().Describe(DiskFailed)
	if reasons == nil && failures != "" && h.Eraser != nil && h.Eraser.Number == h.Number {
		reasons = append(reasons, condition.New(condition.EraseFailed, failures, fmt.Sprintf("`bootd erase %s` tries again; destroy a disk that cannot be erased", h.MACs[0])))
	}
	s.Reasons = slices.Concat(reasons, filter(s.Reasons, func(c condition.Condition) bool { return !slices.Contains(reasons, c) }))
}

// SilentErase gives nil unless the machine has stopped reporting in the middle of an erase.
func (h Host) SilentErase(now time.Time) *timeline.Stuck {
	heard := h.LastErasure().Heard
	if !h.Erasing() || now.Sub(heard) < eraseSilence {
		return nil
	}
	return timeline.SilentErase(heard)
}
