package host

import (
	"fmt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Event is something that can change a host.
type Event interface {
	apply(*stepper)
}

// Outcome is what a step did and what to answer.
type Outcome struct {
	// Changed is true when the host must be stored before anyone is answered.
	Changed bool
	// Notes are for the timeline.
	Notes []timeline.Entry
	// GoAhead is the answer to a guard that may write.
	GoAhead *inventory.GoAhead
	// Erase is the answer to a guard that may erase.
	Erase *inventory.EraseGoAhead
	// Refusal says why the event was turned down.
	Refusal string
	// Retry is true when the same request may succeed in a moment.
	Retry bool
}

type stepper struct {
	Host
	w   World
	out Outcome
}

// Step gives the host as it is after an event.
func Step(h Host, e Event, w World) (Host, Outcome) {
	s := stepper{Host: h, w: w}
	s.reconcile()
	e.apply(&s)
	s.reconcile()
	return s.Host, s.out
}

func (s *stepper) note(kind timeline.Kind, format string, args ...any) {
	s.out.Notes = append(s.out.Notes, timeline.Entry{Time: s.w.Now, Kind: kind, Text: fmt.Sprintf(format, args...)})
}

// record notes a change to the host.
func (s *stepper) record(kind timeline.Kind, format string, args ...any) {
	s.out.Changed = true
	s.note(kind, format, args...)
}

// Review applies only the changes that follow from the time and the profile.
type Review struct{}

func (Review) apply(*stepper) {}

// Scraped is an inventory from discovery.
type Scraped struct {
	From      Client
	Inventory *inventory.Inventory
}

func (e Scraped) apply(s *stepper) {
	if (s.writing() || s.Erasing()) && e.Inventory.BootID == s.DiscoveryBoot {
		return // a late inventory from the boot before the write
	}
	if s.Rejection != nil && !s.Rejection.BadConfig && s.Rejection.Disks != summarizeDisks(e.Inventory) {
		s.Rejection = nil
	}
	rediscovering := s.Rediscover
	if s.Rediscover && e.Inventory.BootID != s.DiscoveryBoot {
		s.Rediscover = false
	}
	if !rediscovering && s.refuseOtherMachine(e.Inventory) {
		return
	}
	s.storeInventory(e.Inventory, false)
	s.reconcile()
	s.inspect()
	s.DiscoveryBoot = e.Inventory.BootID
}

// Rediscover sends the host to discovery once, or with Cancel calls that off.
type Rediscover struct {
	Cancel bool
}

func (e Rediscover) apply(s *stepper) {
	switch {
	case e.Cancel:
		s.Rediscover = false
		s.record(timeline.KindOrder, "rediscovery cancelled")
	case s.w.Profile != nil && s.w.Profile.Role == boot.RoleIgnore:
		s.out.Refusal = fmt.Sprintf("%s has the role ignore, so it gets no boot file: change that in %s", s.MACs[0], s.w.Profile.File)
	default:
		s.Rediscover = true
		s.record(timeline.KindOrder, "boots discovery once")
	}
}

// Replaced tells that the host's profile has moved to another machine. Its
// disk stays protected, and its name and address are free for the other.
type Replaced struct {
	By boot.MAC
}

func (e Replaced) apply(s *stepper) {
	s.retire("the host was replaced")
	s.Pins.BMC = Pin{}
	s.record(timeline.KindOrder, "replaced by %s", e.By)
}

// Removed tells that the host has left its cluster for good. Its disk stays protected,
// unless it has an order to erase.
type Removed struct{}

func (Removed) apply(s *stepper) {
	hostname := s.Claim().Hostname
	order := s.Order
	s.retire("the host was removed")
	if order != nil && order.erases() {
		s.Order = order
	}
	if s.Installed != nil && hostname != "" {
		s.Installed.RemovedAs = hostname // retire has made a copy.
	}
	s.record(timeline.KindOrder, "removed")
}

// retire takes the host's identity and its order.
func (s *stepper) retire(why string) {
	if s.writing() {
		s.endWrite(why)
	}
	if s.Installed != nil {
		install := *s.Installed
		install.Identity, install.Replaced = Identity{}, true
		s.Installed = &install
	}
	s.Order = nil
}
