package host

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// OrderLifetime is how long an unspent order stands.
const OrderLifetime = 24 * time.Hour

// Order is the operator's consent to one plan on one machine.
type Order struct {
	ID     string    `json:"id"`
	Placed time.Time `json:"placed"`
	// Plan is what was agreed to. A blind one covers the host's own install.
	Plan Plan `json:"plan"`
	// Known has the IDs of the installs that bootd knew of at that time.
	Known []string `json:"known,omitempty"`
	// Hostname and ClusterID say which stamp is the host's own if Known is empty.
	Hostname  string `json:"hostname,omitempty"`
	ClusterID string `json:"cluster_id,omitempty"`
	// Reuse is true for the order of `then`.
	Reuse bool `json:"reuse,omitempty"`
	// Bare is true for the order that bootd places itself when discovery finds all
	// disks empty. It allows only the profile's own script.
	Bare bool `json:"bare,omitempty"`
	// Inspected is when discovery last showed a machine that the plan covers. A
	// profile's own script has no other guard.
	Inspected time.Time `json:"inspected,omitzero"`
	// Restarted is true once the machine has been restarted, switched or seen to
	// boot since the order was placed. bootd then restarts it no more by itself.
	Restarted bool `json:"restarted,omitempty"`
	// Supervised is true if an operation restarts the machine, once that is safe.
	Supervised bool `json:"supervised,omitempty"`
	// Unconfirmed is true when the order allows nothing until it is placed again.
	// OtherMachine then describes the machine that booted with this host's MAC, or why an
	// erase was refused. If it is empty, the order is in doubt because the store may be an old copy.
	Unconfirmed  bool   `json:"unconfirmed,omitempty"`
	OtherMachine string `json:"stranger,omitempty"`
}

// Ordered reports whether the host has an order to install that is in force.
func (h Host) Ordered() bool { return h.Order != nil && !h.Order.erases() && !h.Order.Unconfirmed }

// orderInForce is like Ordered, and is also false for a lapsed order that no step has dropped yet.
func (h Host) orderInForce(w World) bool { return h.Ordered() && !h.Order.lapsed(w.Now) }

func (o *Order) lapsed(now time.Time) bool { return age(o.Placed, now) >= OrderLifetime }

// age gives the time between then and now in either direction, so that setting the
// clock back extends nothing. It uses the wall clock too, as the monotonic clock
// stands still while a box is suspended.
func age(then, now time.Time) time.Duration {
	return max(now.Sub(then).Abs(), now.Round(0).Sub(then))
}

// precedes reports whether a stamp is of an install that was made after the order.
func (o *Order) precedes(stamp inventory.Stamp) bool {
	return !slices.Contains(o.Known, stamp.InstallID) && !stamp.Issued.Before(o.Placed)
}

// owns reports whether a stamp is of an install that the order was given to replace.
func (o *Order) owns(stamp inventory.Stamp) bool {
	if len(o.Known) > 0 {
		return slices.Contains(o.Known, stamp.InstallID)
	}
	return o.Hostname != "" && stamp.Hostname == o.Hostname && stamp.ClusterID == o.ClusterID
}

// Reinstall places an order, in place of any that is open.
type Reinstall struct {
	OrderID string
	// Plan is the one that the operator has agreed to.
	Plan Plan
	// Unconfirmed places an order that allows nothing until it is placed again.
	Unconfirmed bool
	// Supervised is as in [Order].
	Supervised bool
}

func (e Reinstall) apply(s *stepper) {
	if !s.w.installs() && !s.w.custom() {
		s.out.Refusal = fmt.Sprintf("%[1]s has no role to install: give it one, as with `bootd assign %[1]s worker`", s.MACs[0])
		return
	}
	if s.Erasing() {
		s.out.Refusal = s.erasingRefusal()
		return
	}
	order := &Order{ID: e.OrderID, Placed: s.w.Now, Plan: e.Plan, Hostname: s.w.Profile.Hostname, ClusterID: s.w.ClusterID, Unconfirmed: e.Unconfirmed}
	order.Known, order.Supervised = s.knownInstalls(), e.Supervised
	s.Order, s.Rejection = order, nil
	s.record(timeline.KindOrder, "reinstall ordered")
	s.noteLosses(e.Plan)
}

func (h Host) knownInstalls() (ids []string) {
	if h.Installed != nil {
		ids = append(ids, h.Installed.ID)
	}
	if h.Write != nil {
		ids = append(ids, h.Write.GoAhead.Stamp.InstallID)
	}
	for _, stamp := range stamps(disksOf(h.freshInventory())) {
		ids = append(ids, stamp.InstallID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Cancel withdraws the open order.
type Cancel struct{}

func (Cancel) apply(s *stepper) {
	if s.Order == nil {
		s.out.Refusal = fmt.Sprintf("%s has no open order: it was spent, has lapsed or was never placed", s.MACs[0])
		return
	}
	s.endOrder("cancelled")
}

// endOrder removes the order, and notes how it has ended.
func (s *stepper) endOrder(how string) {
	s.Order = nil
	s.record(timeline.KindOrder, "order %s", how)
}

func (h Host) cancelCure() string {
	return fmt.Sprintf("`bootd reinstall %s --cancel` withdraws the order", h.MACs[0])
}

// unconfirmedOrder gives the condition of an order that waits to be confirmed.
func (h Host) unconfirmedOrder() condition.Condition {
	why := cmp.Or(h.Order.OtherMachine, "it may be out of date (this box has restarted, or its files were restored or copied)")
	command := "reinstall"
	if h.Order.erases() {
		command = "erase"
	}
	return condition.New(condition.OrderUnconfirmed, fmt.Sprintf("an order to %s waits to be confirmed, as %s", command, why),
		fmt.Sprintf("run `bootd %s %s` to confirm it, or add --cancel", command, h.MACs[0]))
}

// refuseOtherMachine handles another installed machine that boots with this host's
// MAC, as when a NIC has moved. The order is suspended, so that the machine goes
// back to its own disk. Its inventory is not taken for this host's: the next
// order would then agree to wipe it.
// It reports whether it has refused.
func (s *stepper) refuseOtherMachine(inv *inventory.Inventory) bool {
	found := stamps(inv.Disks)
	if s.Order == nil || s.Installed == nil || s.Inventory == nil || len(found) == 0 || slices.ContainsFunc(found, s.Order.owns) {
		return false
	}
	how := machineOf(s.Inventory).differs(machineOf(inv))
	if how == "" && !shareADisk(s.Inventory.Disks, inv.Disks) {
		how = "it has none of this host's disks"
	}
	if how == "" {
		return false
	}
	order := *s.Order
	order.Unconfirmed = true
	order.OtherMachine = fmt.Sprintf("another machine, installed as %q, booted with this host's MAC (%s; if it is this host now, run `bootd rediscover %s` first)",
		stampedIdentity(found[0]).Hostname, how, s.MACs[0])
	s.out.Refusal = order.OtherMachine
	if order.OtherMachine != s.Order.OtherMachine || s.Unguarded {
		s.Order, s.Unguarded = &order, false
		s.record(timeline.KindGuard, "refused: %s", order.OtherMachine)
	}
	return true
}

// shareADisk goes by the rules of [DiskID.is].
func shareADisk(these, those []inventory.Disk) bool {
	type place struct {
		port      string
		sizeBytes uint64
	}
	names, nameless := countNames(those), map[place]bool{}
	for _, d := range filter(those, func(d inventory.Disk) bool { return d.Serial == "" }) {
		for _, port := range portsOf(d) {
			nameless[place{port, d.SizeBytes}] = true
		}
	}
	return slices.ContainsFunc(these, func(d inventory.Disk) bool {
		if d.Serial+wwnOf(d) != "" {
			return names[diskKey{serial: d.Serial, wwn: wwnOf(d)}] > 0
		}
		return slices.ContainsFunc(portsOf(d), func(port string) bool { return nameless[place{port, d.SizeBytes}] })
	})
}
