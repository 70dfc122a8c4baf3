package host

import (
	"cmp"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Guard asks for leave to write.
type Guard struct {
	Ticket    Ticket
	Inventory *inventory.Inventory
	// InstallID and Config are used if the answer is a go-ahead.
	InstallID string
	Config    []byte
}

func (e Guard) apply(s *stepper) {
	bootID := e.Inventory.BootID
	switch {
	case s.Finished(e.Ticket):
		s.out.Refusal = "this install is over; another needs `bootd reinstall`"
		return
	case s.writing() && s.Write.BootID == bootID && e.Ticket == (Ticket{s.Number, s.Write.Hash}):
		s.repeat(e.Inventory)
		return
	case e.Ticket.Number == s.Number && slices.Contains(s.Attempts, bootID):
		s.out.Refusal = "this boot has had its go-ahead; the next boot asks again"
		return
	}

	before := s.Host
	s.take(e.Inventory, true)
	s.settle()
	if s.out.Refusal = s.barred(e.Ticket); s.out.Refusal != "" {
		s.note(KindGuard, "refused: %s", s.out.Refusal)
		return
	}
	verdict := s.assess(s.w)
	switch {
	case verdict.hold != "":
		s.dispute(before, verdict.hold)
		s.out.Refusal = verdict.hold
		s.note(KindGuard, "refused: %s", verdict.hold)
	case !s.w.settled():
		s.out.Refusal, s.out.Retry = unsettled, true
	default:
		s.goAhead(e, verdict)
	}
}

// repeat gives a boot its go-ahead again, unless a disk that it names has been
// swapped for one that was never judged.
func (s *stepper) repeat(inv *inventory.Inventory) {
	answer := &s.Write.GoAhead
	for _, judged := range s.Inventory.Disks {
		same := func(d inventory.Disk) bool {
			return d.Name == judged.Name && d.Serial == judged.Serial && d.SizeBytes == judged.SizeBytes
		}
		if (judged.Path() == answer.Disk || slices.Contains(answer.Wipe, judged.Path())) && !slices.ContainsFunc(inv.Disks, same) {
			s.endWrite(judged.Path() + " is no longer the disk that the go-ahead was for")
			s.out.Refusal = s.Write.Error
			return
		}
	}
	s.out.GoAhead = answer
}

// barred says why no disk of this host may be written in this boot.
func (s *stepper) barred(t Ticket) string {
	switch {
	case !s.ordered(s.w) && s.Installed != nil:
		return "the host is installed already; another install needs `bootd reinstall`"
	case !s.w.installs():
		return "the host no longer has a role to install"
	case s.Order == nil && s.failed():
		return s.failure()
	case t != s.NextTicket(s.w):
		return "the profile or the order changed after this boot began; the next boot uses the new one"
	}
	return ""
}

func (s *stepper) dispute(before Host, reason string) {
	if before.Inventory == nil || before.FromGuard || before.assess(s.w).hold != "" {
		return
	}
	next := Dispute{Count: 1, Reason: reason, Hash: s.w.Hash, Disks: sumUpDisks(before.Inventory)}
	if s.Dispute != nil && s.Dispute.Hash == next.Hash {
		next.Count += s.Dispute.Count
	}
	s.Dispute = &next
}

func (s *stepper) goAhead(e Guard, v verdict) {
	if e.Ticket.Number != s.Number {
		s.Number, s.Attempts = e.Ticket.Number, nil
	}
	if s.Order != nil {
		s.Order = nil
		s.record(KindOrder, "order spent")
	}
	id := s.w.fixedIdentity()
	stamp := inventory.Stamp{
		InstallID: e.InstallID, Role: string(id.Role), ClusterID: s.w.ClusterID,
		Hostname: id.Hostname, Issued: s.w.Now.UTC(),
	}
	if id.IP.IsValid() {
		stamp.IP = id.IP.String()
	}
	answer := inventory.GoAhead{Disk: v.disk.Path(), Stamp: stamp, Wipe: []string{}}
	for _, disk := range v.wipe {
		answer.Wipe = append(answer.Wipe, disk.Path())
	}
	s.Installed, s.Dispute, s.Target = nil, nil, targetOf(v.disk)
	s.Reusable = ""
	if id.Role == boot.RoleBootstrap {
		s.Reusable = e.InstallID
	}
	s.Attempts = append(slices.Clone(s.Attempts), e.Inventory.BootID)
	s.Write = &Write{BootID: e.Inventory.BootID, Hash: e.Ticket.Hash, GoAhead: answer, Config: e.Config}
	s.out.GoAhead = &answer
	s.record(KindGoAhead, "attempt %d of %d may write %s", len(s.Attempts), MaxAttempts, describeDisk(v.disk))
	if len(v.wipe) > 0 {
		s.note(KindGoAhead, "and wipes the old install on %s", listDisks(v.wipe))
	}
}

// Report is the result of a write.
type Report struct {
	Ticket Ticket
	Result inventory.Result
}

func (e Report) apply(s *stepper) {
	switch {
	case s.Finished(e.Ticket):
	case e.Ticket.Number != s.Number:
		s.out.Refusal = "this install has had no go-ahead"
	case e.Ticket.Hash != s.Write.Hash || e.Result.BootID != "" && e.Result.BootID != s.Write.BootID:
		// It is about an earlier attempt.
	case s.Write.Reported:
	case e.Result.OK:
		s.succeed()
		if e.Result.Error != "" {
			s.note(KindResult, "but %s", oneLine(e.Result.Error))
		}
	case s.writing():
		s.endWrite(cmp.Or(oneLine(e.Result.Error), "the installer gave no reason"))
		s.Write.Reported = true
	}
}

func (s *stepper) succeed() {
	answer := s.Write.GoAhead
	if s.current() == nil {
		s.Inventory = afterWrite(*s.Inventory, answer)
	}
	s.finish(Install{Identity: stampedIdentity(answer.Stamp), ID: answer.Stamp.InstallID, ClusterID: answer.Stamp.ClusterID})
	s.record(KindInstalled, "installed to %s", answer.Disk)
}

// afterWrite gives the guard's inventory as the write has left the disks.
func afterWrite(inv inventory.Inventory, answer inventory.GoAhead) *inventory.Inventory {
	inv.Disks = slices.Clone(inv.Disks)
	for i := range inv.Disks {
		switch disk := &inv.Disks[i]; {
		case disk.Path() == answer.Disk:
			rewrite(disk, inventory.CoreOS, &answer.Stamp)
		case slices.Contains(answer.Wipe, disk.Path()):
			rewrite(disk, inventory.Empty, nil)
		}
	}
	return &inv
}

func rewrite(d *inventory.Disk, contents inventory.Contents, stamp *inventory.Stamp) {
	d.Contents, d.Stamp, d.Partitions, d.Filesystem = contents, stamp, nil, inventory.Filesystem{}
}
