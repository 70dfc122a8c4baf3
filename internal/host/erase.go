package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// An order to erase gets one go-ahead. An erase that is refused or cut short is not
// tried again, so the machine cannot loop: it comes to rest in discovery.

const (
	// maxErasures is how many a host remembers.
	maxErasures = 20
	// eraseHeartbeat is how often a report that has no news is stored.
	eraseHeartbeat = time.Minute
)

// EraseTicket gives the ticket for the boot that carries out an order to erase. No
// install has the number 0, so every other route takes it for one that is over.
func EraseTicket(orderID string) Ticket {
	sum := sha256.Sum256([]byte(orderID))
	return Ticket{Hash: Hash(sum[:])}
}

// Erase places an order to erase, in place of any order that is open.
type Erase struct {
	OrderID string
	// Plan is the one that the operator has agreed to.
	Plan Plan
}

func (e Erase) apply(s *stepper) {
	s.out.Refusal = s.EraseRefusal(e.Plan, s.w)
	if s.out.Refusal != "" {
		return
	}
	s.Order = &Order{ID: e.OrderID, Placed: s.w.Now, Plan: e.Plan, Known: s.knownInstalls()}
	s.record(timeline.KindOrder, "%s erase ordered", e.Plan.Erase)
	s.noteLosses(e.Plan)
}

// StopErase withdraws an order to erase, or ends the erase that it has started. The
// machine learns that from the answer to its next report.
type StopErase struct {
	OrderID string
}

func (e StopErase) apply(s *stepper) {
	switch {
	case s.Order != nil && s.Order.ID == e.OrderID:
		s.endOrder("cancelled")
	case s.Erasing() && s.LastErasure().ID == e.OrderID:
		s.interruptErase("the erase was cancelled")
	}
}

// EraseGuard is a machine's request for permission to erase.
type EraseGuard struct {
	Ticket    Ticket
	From      Client
	Inventory *inventory.Inventory
}

// AwaitsEraseGuard reports whether a ticket is that of the open order, or of the erase under way.
func (h Host) AwaitsEraseGuard(t Ticket) bool {
	return h.EraseOrdered() && t == EraseTicket(h.Order.ID) || h.Erasing() && t == EraseTicket(h.LastErasure().ID)
}

func (e EraseGuard) apply(s *stepper) {
	switch {
	case !s.AwaitsEraseGuard(e.Ticket):
		s.out.Refusal = "the order for this erase is no longer in force"
		return
	case s.Erasing():
		s.repeatEraseGoAhead(e)
		return
	case s.refuseOtherMachine(e.Inventory):
		return
	}
	s.storeInventory(e.Inventory, true)
	s.reconcile()
	if !s.EraseOrdered() {
		s.out.Refusal = "a disk holds an install that was made after the order"
		return
	}
	found, kept, refusal := s.Order.Plan.match(e.Inventory)
	if refusal != "" {
		s.out.Refusal = "the order does not cover the machine as it is now: " + refusal
		s.suspendErase(s.out.Refusal)
		return
	}
	s.startErase(e, found, kept)
}

// EraseDenied tells that the guard of an erase was refused for its address, or for its proof of the TPM.
type EraseDenied struct {
	Ticket Ticket
	Why    string
}

func (e EraseDenied) apply(s *stepper) {
	if s.EraseOrdered() && e.Ticket == EraseTicket(s.Order.ID) {
		s.suspendErase(e.Why)
	}
}

// suspendErase takes an order out of force after a refusal, which each new boot would only repeat.
func (s *stepper) suspendErase(why string) {
	order := *s.Order
	order.Unconfirmed, order.OtherMachine = true, why
	s.Order = &order
	s.record(timeline.KindGuard, "refused: %s", why)
}

func (s *stepper) startErase(e EraseGuard, found []DiskChange, kept []inventory.Disk) {
	erasure := Erasure{
		ID: s.Order.ID, Machine: machineOf(e.Inventory), Depth: s.Order.Plan.Erase,
		Started: s.w.Now, Heard: s.w.Now, Kept: mapped(kept, describeDisk),
	}
	for _, change := range found {
		erasure.Disks = append(erasure.Disks, ErasedDisk{DiskID: change.DiskID, Name: change.Name, Model: change.Model, Result: DiskErasing})
	}
	s.endOrder("spent")
	// No install URL that was given out before works any more.
	s.Number++
	s.Write, s.Attempts, s.Rejection, s.Reusable = nil, nil, nil, ""
	s.KeepEmpty = true
	s.Eraser = &Eraser{BootID: e.Inventory.BootID, Address: e.From.Address, TPM: e.Inventory.TPMFingerprint(), Number: s.Number}
	s.Erasures = slices.Concat(s.Erasures[max(0, len(s.Erasures)+1-maxErasures):], []Erasure{erasure})
	s.out.Erase = erasure.goAhead()
	s.record(timeline.KindErase, "may erase %s", strings.Join(mapped(found, DiskChange.describe), ", "))
}

func (e Erasure) goAhead() *inventory.EraseGoAhead {
	return &inventory.EraseGoAhead{Disks: mapped(e.Disks, ErasedDisk.device), Quick: e.Depth == Quick}
}

// repeatEraseGoAhead answers a boot that has lost the answer, if its disks are still the same.
func (s *stepper) repeatEraseGoAhead(e EraseGuard) {
	s.out.Refusal = "this order has had its go-ahead"
	if s.Eraser.BootID != e.Inventory.BootID || s.Eraser.Address != e.From.Address || s.Eraser.TPM != e.Inventory.TPMFingerprint() {
		return
	}
	erasure := s.LastErasure()
	moved := slices.ContainsFunc(erasure.Disks, func(judged ErasedDisk) bool {
		return !slices.ContainsFunc(e.Inventory.Disks, func(d inventory.Disk) bool { return d.Name == judged.Name && judged.is(d) })
	})
	switch {
	case s.Eraser.Reported:
		s.interruptErase("the agent started again")
	case moved:
		s.interruptErase("the disks changed before the erase began")
	default:
		s.out.Refusal, s.out.Erase = "", erasure.goAhead()
	}
}

// EraseProgress is a report of the boot that erases.
type EraseProgress struct {
	Ticket Ticket
	Report inventory.EraseReport
}

func (e EraseProgress) apply(s *stepper) {
	before := s.LastErasure()
	if !s.Erasing() || e.Ticket != EraseTicket(before.ID) || e.Report.BootID != s.Eraser.BootID {
		s.out.Refusal = "this erase is over"
		return
	}
	reported := map[string]inventory.DiskProgress{}
	for _, progress := range e.Report.Disks {
		reported[progress.Device] = progress
	}
	disks := mapped(before.Disks, func(d ErasedDisk) ErasedDisk {
		progress, found := reported[d.device()]
		if !found || d.Result != DiskErasing {
			return d
		}
		d.Method, d.Percent = inventory.EraseMethod(oneLine(string(progress.Method))), min(max(progress.Percent, 0), 100)
		d.Error, d.Note = oneLine(progress.Error), oneLine(progress.Note)
		switch {
		case progress.Error != "":
			d.Result = DiskFailed
		case progress.Verified && d.Method == inventory.Signatures:
			d.Result = DiskCleared
		case progress.Verified:
			d.Result = DiskErased
		}
		return d
	})
	if s.Eraser.Reported && slices.EqualFunc(disks, before.Disks, sameProgress) && age(before.Heard, s.w.Now) < eraseHeartbeat {
		return
	}
	eraser := *s.Eraser
	eraser.Reported, s.Eraser = true, &eraser
	before.Heard = s.w.Now
	s.updateErasure(before, disks)
}

func sameProgress(a, b ErasedDisk) bool {
	return a.Method == b.Method && a.Percent == b.Percent && a.Result == b.Result
}

// interruptErase gives up each disk that is not finished.
func (s *stepper) interruptErase(why string) {
	erasure := s.LastErasure()
	s.updateErasure(erasure, mapped(erasure.Disks, func(d ErasedDisk) ErasedDisk {
		if d.Result != DiskErasing {
			return d
		}
		d.Result, d.Error = DiskFailed, why
		if d.Method == inventory.ATASecureErase {
			d.Error += fmt.Sprintf(", so it may be locked with the password %q until the next erase", inventory.ATAPassword)
		}
		return d
	}))
}

// updateErasure stores the erase that is under way with new disks, and ends it once all have a result.
func (s *stepper) updateErasure(erasure Erasure, disks []ErasedDisk) {
	for i, d := range disks {
		if d.Result != DiskErasing && d.Ended.IsZero() {
			disks[i].Ended = s.w.Now
			s.note(timeline.KindErase, "%s", d)
		}
	}
	erasure.Disks = disks
	if erasure.Describe(DiskErasing) == "" {
		erasure.Ended = s.w.Now
		s.afterErase(disks)
	}
	s.Erasures = slices.Concat(s.Erasures[:len(s.Erasures)-1], []Erasure{erasure})
	s.out.Changed = true
}

// afterErase makes the guard's inventory say what the disks hold now, and drops an
// install that is gone from all of its disks.
func (s *stepper) afterErase(disks []ErasedDisk) {
	results := map[string]EraseResult{}
	for _, d := range disks {
		results[d.Name] = d.Result
	}
	inv := *s.Inventory
	inv.Disks = slices.Clone(inv.Disks)
	var wiped, survives bool
	for _, lun := range groupPaths(inv.Disks) {
		var result EraseResult
		for _, i := range lun {
			result = cmp.Or(result, results[inv.Disks[i].Name])
		}
		for _, i := range lun {
			d := &inv.Disks[i]
			switch result {
			case DiskErased, DiskCleared:
				wiped = wiped || s.hasInstall(*d)
				rewrite(d, inventory.Empty, nil)
			case DiskFailed:
				survives = survives || s.hasInstall(*d)
				rewrite(d, inventory.Unknown, nil)
			default:
				survives = survives || s.hasInstall(*d)
			}
		}
	}
	s.Inventory = &inv
	if s.Installed != nil && (wiped && !survives || s.installGone()) {
		s.Installed, s.Target, s.Mirror, s.Pins.SSH = nil, DiskID{}, DiskID{}, Pin{}
	}
}
