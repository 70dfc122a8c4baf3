package host

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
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

// Tied reports whether the client's address shows that it is the host's machine.
func (c Client) Tied() bool { return c.Tie != "" && c.Tie != ByHardware }

// noTPM stands for the key of a machine that shows none.
const noTPM = "none"

// Arrival is a machine's inventory, before anything is made of it. It is refused
// unless the machine is the host's, and only then may the inventory be sent as
// [Scraped] or [Guard].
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
	if s.out.Refusal == "" && s.Tie != e.From.Tie {
		s.Tie, s.out.Changed = e.From.Tie, true
	}
}

// matchHardware keeps what is known of the machine out of its refusal, which a
// stranger reads.
func (s *stepper) matchHardware(e Arrival) {
	if e.FromGuard && s.Inventory == nil {
		s.Rediscover, s.out.Refusal = true, "bootd cannot tie this address to the host, so the machine goes through discovery first"
		s.record(timeline.KindDenied, "the guard at %s was refused: %s", e.From.Address, s.out.Refusal)
		return
	}
	known := s.hardware()
	if known.isZero() || s.Rediscover && !e.FromGuard {
		return
	}
	if how := known.differs(hardwareOf(e.Inventory)); how != "" {
		s.out.Refusal = "this is not the machine that bootd knows by this MAC"
		s.note(timeline.KindDenied, "the machine at %s is not this host (%s); if it is now, run `bootd rediscover %s`", e.From.Address, how, s.MACs[0])
	}
}

// matchTPM pins the first key that a machine shows. The guard has proven its key.
// Discovery has not, but nobody else gains from a key that they cannot use.
func (s *stepper) matchTPM(e Arrival) {
	expected, shown := s.expectedTPM(s.w), e.Inventory.TPMFingerprint()
	if expected != "" {
		before := s.Host
		s.compareKey(SubjectTPM, expected, cmp.Or(shown, noTPM))
		if s.out.Refusal != "" && e.FromGuard && s.w.installs() {
			s.countRejection(before, s.out.Refusal)
		}
	}
	if s.out.Refusal == "" && shown != "" && shown != s.Pins.TPM.Known {
		s.Pins.TPM = Pin{Known: shown}
		s.record(timeline.KindIdentity, "%s is %s, and is pinned", keyNames[SubjectTPM], shown)
	}
}

func (w World) pinnedTPM() string {
	if w.Profile == nil {
		return ""
	}
	return w.Profile.TPMKey
}

// expectedTPM gives the key that the machine must show, or "" for any or none.
func (h Host) expectedTPM(w World) string {
	if w.Profile != nil && w.waives(profiles.CheckTPM) {
		return w.pinnedTPM()
	}
	return cmp.Or(w.pinnedTPM(), h.Pins.TPM.Known)
}

// tpmHolds gives a condition while the last machine to boot as the host had another TPM.
func (h Host) tpmHolds(w World) []condition.Condition {
	changes := h.Changes(w)
	if len(changes) == 0 || changes[0].Subject != SubjectTPM {
		return nil
	}
	return []condition.Condition{h.reasonFor(changes[0], w)}
}

func (v *verdict) checkTPM(h Host) {
	v.hold(profiles.CheckTPM, h.tpmHolds(v.world)...)
	switch inv := h.Inventory; {
	case inv == nil:
	case inv.TPMError != "":
		v.fail(profiles.CheckTPM, "does not work ("+oneLine(inv.TPMError)+"), so its config cannot be sealed", "clear the TPM in the firmware")
	case inv.TPMKey != nil:
		v.pass(profiles.CheckTPM)
	}
}

// Hardware is what tells a machine from one that only has its MAC.
type Hardware struct {
	Machine
	Disks []DiskID `json:"disks,omitempty"`
}

func hardwareOf(inv *inventory.Inventory) Hardware {
	hardware := Hardware{Machine: machineOf(inv)}
	for _, d := range inv.Disks {
		hardware.Disks = append(hardware.Disks, DiskID{Serial: d.Serial, SizeBytes: d.SizeBytes, WWN: wwnOf(d)})
	}
	return hardware
}

// hardware is zero for a host that has never been read.
func (h Host) hardware() Hardware {
	if h.Inventory != nil {
		return hardwareOf(h.Inventory)
	}
	return Hardware{Machine: h.Recovered}
}

func (h Hardware) isZero() bool { return !h.hasSerial() && len(h.Disks) == 0 }

func (m Machine) hasSerial() bool { return m.Serial+m.BoardSerial+m.UUID != "" }

// differs says how another machine shows that it is not this one, or gives "". A
// serial that it leaves out counts, or a stranger would only have to say nothing.
// Disks come and go, so they count only where SMBIOS has no serial.
func (h Hardware) differs(other Hardware) string {
	// An update of the firmware may rename the product.
	h.Product, other.Product = "", ""
	switch {
	case h.Machine != other.Machine:
		return cmp.Or(h.Machine.differs(other.Machine), "it does not have the same serials")
	case !h.hasSerial() && len(h.Disks) > 0 && !h.sharesDisk(other):
		return "it has none of the same disks"
	}
	return ""
}

func (h Hardware) sharesDisk(other Hardware) bool {
	own := make(map[diskKey]bool, len(h.Disks))
	for _, d := range h.Disks {
		own[diskKey{d.Serial, d.WWN, d.SizeBytes}] = true
	}
	return slices.ContainsFunc(other.Disks, func(d DiskID) bool { return own[diskKey{d.Serial, d.WWN, d.SizeBytes}] })
}

// MayBe reports whether a machine that lists one of the host's MACs can be taken
// for it. Anyone can list a MAC. So the hardware must be the known one. Where none
// is known, a profile goes only to a machine that has booted as firmware does.
func (h Host) MayBe(machine Host, inv *inventory.Inventory, hasProfile bool) bool {
	if known := h.hardware(); !known.isZero() {
		return known.differs(hardwareOf(inv)) == ""
	}
	return machine.Netbooted || !hasProfile
}

// Identified says what showed last that the machine is the host's: "tpm", a [Tie],
// or "" if it has never been read.
func (h Host) Identified() string {
	if h.Inventory != nil && h.FromGuard && h.Inventory.TPMKey != nil {
		return string(SubjectTPM)
	}
	return string(h.Tie)
}
