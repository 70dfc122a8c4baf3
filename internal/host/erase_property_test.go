package host

import (
	"slices"

	"github.com/bootd/bootd/inventory"
)

// This file is the property test's erase: the operator's order, the agent, and the
// rule that the record never says more than has happened.

func (s *simulation) orderErase(m *simMachine) {
	h := m.host
	request := EraseRequest{Quick: s.chance(30)}
	if s.chance(40) {
		bay := s.rand.IntN(len(m.disks))
		request.Disks = []string{pick(s, m.disks[bay].serial, portLink(bay))}
	}
	plan := MakeErasePlan(h.stored, request)
	if s.step(h, Erase{OrderID: s.unique("erase"), Plan: plan}).Refusal != "" {
		return
	}
	s.recordOrder(h, &simOrder{placed: s.now, erases: true}, mapped(plan.Disks, func(c DiskChange) string { return c.Name }))
}

// erase goes on to discovery in the same boot, as the agent does.
func (s *simulation) erase(m *simMachine, f faults) {
	due := slices.IndexFunc(m.erase, func(d inventory.DiskProgress) bool { return !d.Verified && d.Error == "" })
	switch m.stage {
	case stageEraseGuard:
		out, ok := s.ask(m, EraseGuard{Ticket: m.ticket, Inventory: s.inventory(m, true)}, f)
		switch {
		case ok && out.Erase != nil:
			m.erase = mapped(out.Erase.Disks, func(device string) inventory.DiskProgress { return inventory.DiskProgress{Device: device} })
			m.stage = stageErase
		case ok:
			s.reached["erase refused"]++
			m.stage = stageScrape
		}
	case stageErase:
		progress := &m.erase[due]
		switch {
		case s.chance(f.powerCuts):
			s.powerCycle(m)
			return
		case s.chance(f.failedWrites):
			progress.Error = "I/O error"
		default:
			s.destroy(m, m.disk(progress.Device), s.leave[m.bootID()], byErase)
			progress.Verified, s.erased[[2]string{m.bootID(), progress.Device}] = true, true
		}
		m.stage = stageEraseReport
	default:
		out, ok := s.ask(m, EraseProgress{Ticket: m.ticket, Report: inventory.EraseReport{BootID: m.bootID(), Disks: slices.Clone(m.erase)}}, f)
		switch {
		case ok && out.Refusal != "":
			s.reached["erase stopped"]++
			m.stage = stageScrape
		case due >= 0:
			m.stage = stageErase
		case ok:
			m.stage = stageScrape
		}
	}
}

func (s *simulation) checkErasures(before, after Host, out Outcome) {
	if out.GoAhead != nil && (before.Erasing() && after.Erasing() || before.KeepEmpty && after.KeepEmpty) {
		s.fail("a go-ahead to install a host that is being erased, or is to stay empty")
	}
	if after.KeepEmpty {
		s.reached["kept empty"]++
	}
	if len(after.Erasures) < len(before.Erasures) {
		s.fail("the record of an erase is lost")
	}
	for _, d := range filter(after.LastErasure().Disks, func(d ErasedDisk) bool { return d.Result == DiskErased }) {
		if !s.erased[[2]string{after.Eraser.BootID, d.device()}] {
			s.fail("%s, which it is not", d)
		}
		s.reached["disk recorded as erased"]++
	}
}
