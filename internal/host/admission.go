package host

import (
	"net/netip"

	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Tie is how bootd knows that a request in a host's name comes from its machine.
type Tie string

// The ties.
const (
	// ByLease and ByReservation mean that the address is the host's.
	ByLease       Tie = "lease"
	ByReservation Tie = "reservation"
	// ByNeighbour means that the address is at one of the host's MACs on bootd's link.
	ByNeighbour Tie = "neighbour"
	// ByHardware means that the address proves nothing, so the machine's inventory
	// must match the one that discovery read first.
	ByHardware Tie = "hardware"
)

// Client is who makes a request in a host's name.
type Client struct {
	Address netip.Addr
	Tie     Tie
}

// Tied reports whether the client's address alone shows that it is the host's machine.
// It is false for [ByHardware].
func (c Client) Tied() bool { return c.Tie != "" && c.Tie != ByHardware }

// Arrival is a machine's inventory, before anything is made of it. It is refused
// unless the machine is the host's, and only then may the inventory be sent as
// [Scraped], [Guard] or [EraseGuard].
type Arrival struct {
	From      Client
	Inventory *inventory.Inventory
	FromGuard bool
}

func (e Arrival) apply(s *stepper) {
	s.noticeClaimant(e)
	if !e.From.Tied() {
		s.matchHardware(e)
	}
	if s.out.Refusal == "" {
		s.matchTPM(e)
	}
	if s.out.Refusal != "" && e.FromGuard && s.EraseOrdered() {
		s.suspendErase(s.out.Refusal)
	}
	if s.out.Refusal == "" && s.Tie != e.From.Tie {
		s.Tie, s.out.Changed = e.From.Tie, true
	}
}

// matchHardware keeps what is known of the machine out of its refusal, which an
// impostor reads.
func (s *stepper) matchHardware(e Arrival) {
	if e.FromGuard && s.Inventory == nil {
		s.Rediscover, s.out.Refusal = true, "bootd cannot tell by its address which machine this is, so it goes through discovery first"
		s.record(timeline.KindDenied, "the guard at %s was refused: %s", e.From.Address, s.out.Refusal)
		return
	}
	known := s.hardware()
	// A rediscovery takes new hardware, or a move off bootd's link. Both at once would
	// leave nothing to know the machine by.
	moved := s.Tie == ByNeighbour
	if known.isZero() || s.Rediscover && !e.FromGuard && !moved {
		return
	}
	command := "rediscover"
	if moved && s.Rediscover {
		command = "forget"
	}
	if how := known.differs(hardwareOf(e.Inventory)); how != "" {
		s.out.Refusal = "this is not the machine that bootd knows by this MAC"
		if e.FromGuard {
			// Without this step, its boots would look like those of a kernel that crashes.
			s.note(timeline.KindGuard, "refused: %s", s.out.Refusal)
		}
		s.note(timeline.KindDenied, "the machine at %s is not this host (%s); if it is now, run `bootd %s %s`", e.From.Address, how, command, s.MACs[0])
	}
}

// Identified says what showed last that the machine is the host's: "tpm", a [Tie],
// or "" if it has never been read.
func (h Host) Identified() string {
	if h.Inventory != nil && h.FromGuard && h.Inventory.TPMKey != nil {
		return string(SubjectTPM)
	}
	return string(h.Tie)
}
