package host

import (
	"cmp"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Guard is the installer's request for permission to write.
type Guard struct {
	Ticket    Ticket
	From      Client
	Inventory *inventory.Inventory
	// Early asks only for leave to bootstrap in place. It passes the same checks.
	Early bool
	// InstallID and Config are used if the answer is a go-ahead.
	InstallID string
	Config    Config
}

// Config is a host's Ignition config. Merging it is slow, so that is done ahead
// of the step, which makes sure that it is still the right one.
type Config struct {
	JSON []byte
	// SSHKey is the fingerprint of the host key that bootd has put in it, if any.
	SSHKey string
	// Err says why there is none.
	Err error
	// Hash is that of the profile that it was made from, and Mirror has the
	// devices that [MirrorPaths] gave.
	Hash   Hash
	Mirror []string
	// Outdated is true when the files on disk are no longer those that bootd has read.
	Outdated bool
}

// isFor reports whether the config was made from the profile and the plan that are in force.
func (c Config) isFor(hash Hash, p planned) bool {
	return !c.Outdated && c.Hash == hash && slices.Equal(c.Mirror, p.mirrorPaths())
}

// MirrorPaths gives the two devices that the config of a host with `mirror: true`
// must name if the guard sends inv, or nil.
func MirrorPaths(h Host, inv *inventory.Inventory, w World) []string {
	s := stepper{Host: h, w: w}
	s.storeInventory(inv, true)
	s.reconcile()
	p := s.plan(w)
	return p.mirrorPaths()
}

func (e Guard) apply(s *stepper) {
	bootID := e.Inventory.BootID
	switch {
	case s.Finished(e.Ticket):
		s.out.Refusal = "this install is over; another needs `bootd reinstall`"
		return
	case e.Early && !s.w.InPlace:
		s.out.Refusal = "this host does not bootstrap in place"
		return
	case !e.Early && s.writing() && s.Write.BootID == bootID && e.Ticket == (Ticket{s.Number, s.Write.Hash}) && s.Write.IsAt(e.From.Address) &&
		s.Write.TPM == e.Inventory.TPMFingerprint():
		s.repeatGoAhead(e.Inventory)
		return
	case slices.Contains(s.Attempts, bootID):
		s.out.Refusal = "this boot has had its go-ahead; the next boot asks again"
		return
	case s.refuseOtherMachine(e.Inventory):
		return
	}

	before := s.Host
	s.storeInventory(e.Inventory, true)
	s.reconcile()
	if refusal := s.writeRefusal(e.Ticket); refusal != "" {
		s.out.Refusal = refusal
		s.note(timeline.KindGuard, "refused: %s", refusal)
		return
	}
	verdict := s.judge(s.w)
	switch {
	case len(verdict.holds) > 0:
		s.out.Refusal = condition.Join(verdict.holds)
		s.countRejection(before, s.out.Refusal)
		s.note(timeline.KindGuard, "refused: %s", s.out.Refusal)
	case !s.w.profileStable() || !e.Config.isFor(s.w.Hash, verdict.plan):
		s.out.Refusal, s.out.Retry = profileChanging, true
	case e.Config.Err != nil:
		s.Rejection = &Rejection{Reason: "its Ignition config cannot be made: " + oneLine(e.Config.Err.Error()), Hash: s.w.Hash, BadConfig: true}
		s.out.Refusal = condition.Join(s.rejectionHolds(s.w))
		s.record(timeline.KindGuard, "refused: %s", s.out.Refusal)
	case e.Early:
		s.allowBootstrap(e, verdict.plan)
	default:
		s.goAhead(e, verdict.plan)
	}
}

// repeatGoAhead gives a boot its go-ahead again, unless a disk that it names has been
// swapped for one that was never judged.
func (s *stepper) repeatGoAhead(inv *inventory.Inventory) {
	answer := &s.Write.GoAhead
	erased, present := map[string]bool{}, map[string]inventory.Disk{}
	for _, path := range erasedBy(*answer) {
		erased[path] = true
	}
	for _, d := range inv.Disks {
		present[d.Name] = d
	}
	for _, judged := range s.Inventory.Disks {
		d, found := present[judged.Name]
		if erased[judged.Path()] && (!found || !diskNames(nil).identify(judged).is(d)) {
			s.endWrite(judged.Path() + " is no longer the disk that the go-ahead was for")
			s.out.Refusal = s.Write.Error
			return
		}
	}
	s.out.GoAhead = answer
}

func erasedBy(answer inventory.GoAhead) []string {
	return slices.Concat([]string{answer.Disk}, answer.Mirrors, answer.Wipe)
}

// writeRefusal says why this boot may write no disk, whatever the checks say, or gives "".
func (s *stepper) writeRefusal(t Ticket) string {
	switch {
	case !s.Ordered() && s.Installed != nil:
		return "the host is installed already; another install needs `bootd reinstall`"
	case !s.w.installs():
		return "the host no longer has a role to install"
	case !s.Ordered() && s.failed():
		return s.failure().String()
	case t != s.NextTicket(s.w):
		return "the profile or the order changed after this boot began; the next boot uses the new one"
	}
	return ""
}

// countRejection records a refusal of the guard if the host had passed the same
// checks with discovery's inventory.
func (s *stepper) countRejection(before Host, reason string) {
	if before.Inventory == nil || before.FromGuard || len(before.judge(s.w).holds) > 0 {
		return
	}
	next := Rejection{Count: 1, Reason: reason, Hash: s.w.Hash, Disks: summarizeDisks(before.Inventory)}
	if s.Rejection != nil && s.Rejection.Hash == next.Hash {
		next.Count += s.Rejection.Count
	}
	s.Rejection = &next
}

func (s *stepper) goAhead(e Guard, p planned) {
	if e.Ticket.Number != s.Number {
		s.Number, s.Attempts = e.Ticket.Number, nil
	}
	if s.Ordered() {
		s.record(timeline.KindOrder, "order spent")
	}
	s.Order, s.Unguarded, s.KeepEmpty = nil, false, false
	id := s.w.fixedIdentity()
	stamp := inventory.Stamp{
		InstallID: e.InstallID, Role: string(id.Role), ClusterID: s.w.ClusterID,
		Hostname: id.Hostname, Issued: s.w.Now.UTC(),
	}
	if id.IP.IsValid() {
		stamp.IP = id.IP.String()
	}
	disk, mirrors := p.chosen[0], p.disksFor(ActionMirror)
	answer := inventory.GoAhead{Disk: disk.Path(), Stamp: stamp, Wipe: paths(p.disksFor(ActionWipe)), Mirrors: paths(mirrors), Starts: p.starts}
	s.Installed, s.Rejection = nil, nil
	s.Target, s.Mirror = p.names.identify(disk), DiskID{}
	if len(mirrors) > 0 {
		s.Mirror = p.names.identify(mirrors[0])
	}
	s.Reusable = ""
	if id.Role == boot.RoleBootstrap {
		s.Reusable = e.InstallID
	}
	s.Attempts = append(slices.Clone(s.Attempts), e.Inventory.BootID)
	s.Write = &Write{BootID: e.Inventory.BootID, Hash: e.Ticket.Hash, GoAhead: answer, Written: p.written, Config: e.Config.JSON}
	s.Write.Address, s.Write.TPM = e.From.Address, e.Inventory.TPMFingerprint()
	s.Write.SSHKey = e.Config.SSHKey
	s.BootstrapBoot = ""
	s.recordRecipient(e)
	s.out.GoAhead = &answer
	s.record(timeline.KindGoAhead, "attempt %d of %d may write %s", len(s.Attempts), MaxAttempts, describeDisk(disk))
	for _, change := range p.Disks[1:] {
		s.note(timeline.KindGoAhead, "and %s, which holds %s: %s", change.describe(), change.Holds, change.Effect)
	}
}

// recordRecipient notes which machine gets the host's secrets.
func (s *stepper) recordRecipient(e Guard) {
	role := s.w.Profile.Role
	if s.w.InPlace {
		role = boot.RoleBootstrap // It gets all that a bootstrap host does.
	}
	recipient := &Recipient{
		Hardware: hardwareOf(e.Inventory), TPM: e.Inventory.TPMFingerprint(), Address: e.From.Address, Role: role, Time: s.w.Now,
		Netbooted: s.Netbooted, FirmwareUUID: s.FirmwareUUID,
	}
	if s.Claimant == "" {
		s.Recipient = recipient
	} else {
		s.NextRecipient = recipient
	}
}

func paths(disks []inventory.Disk) []string { return mapped(disks, inventory.Disk.Path) }

// Report is the result of a write.
type Report struct {
	Ticket Ticket
	Result inventory.Result
	// TPM is the fingerprint of the key that has proven it, if any.
	TPM string
}

func (e Report) apply(s *stepper) {
	switch {
	case s.Finished(e.Ticket):
	case e.Ticket.Number != s.Number:
		s.out.Refusal = "this install has had no go-ahead"
	case e.Ticket.Hash != s.Write.Hash || e.Result.BootID != "" && e.Result.BootID != s.Write.BootID:
		// It is about an earlier attempt.
	case e.TPM != s.Write.TPM:
		s.out.Refusal = "the go-ahead went to a machine with another TPM"
	case s.Write.Reported:
	case e.Result.OK:
		s.succeed()
		if e.Result.Error != "" {
			s.note(timeline.KindResult, "but %s", oneLine(e.Result.Error))
		}
	case s.writing():
		s.endWrite(cmp.Or(oneLine(e.Result.Error), "the installer gave no reason"))
		s.Write.Reported = true
	}
}

func (s *stepper) succeed() {
	answer := s.Write.GoAhead
	if s.freshInventory() == nil {
		s.Inventory = afterWrite(*s.Inventory, *s.Write)
	}
	s.finish(Install{Identity: stampedIdentity(answer.Stamp), ID: answer.Stamp.InstallID, ClusterID: answer.Stamp.ClusterID})
	s.record(timeline.KindInstalled, "installed to %s", answer.Disk)
}

// afterWrite gives the guard's inventory as the write and the first boot leave
// the disks, so that the plan of a later reinstall says what is there by then.
func afterWrite(inv inventory.Inventory, write Write) *inventory.Inventory {
	judged, answer := inv.Disks, write.GoAhead
	inv.Disks = slices.Clone(judged)
	// pathsOf has, for each path, the indexes of all paths of its LUN.
	pathsOf := map[string][]int{}
	for _, lun := range groupPaths(judged) {
		for _, i := range lun {
			pathsOf[judged[i].Path()] = lun
		}
	}
	for _, path := range answer.Wipe {
		for _, i := range pathsOf[path] {
			rewrite(&inv.Disks[i], inventory.Empty, nil)
		}
	}
	for _, written := range write.Written {
		for _, i := range pathsOf[written.Path()] {
			disk := &inv.Disks[i]
			rewrite(disk, written.Contents, nil)
			disk.Partitions, disk.Filesystem = written.Partitions, written.Filesystem
		}
	}
	for _, path := range append([]string{answer.Disk}, answer.Mirrors...) {
		for _, i := range pathsOf[path] {
			rewrite(&inv.Disks[i], inventory.CoreOS, &answer.Stamp)
		}
	}
	return &inv
}

func rewrite(d *inventory.Disk, contents inventory.Contents, stamp *inventory.Stamp) {
	d.Contents, d.Stamp = contents, stamp
	d.TableID, d.Partitions, d.Filesystem = "", nil, inventory.Filesystem{}
}
