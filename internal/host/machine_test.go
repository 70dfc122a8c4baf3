package host

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// The property test's machine does what firmware, the agent and the installer
// do, one interruptible stage at a time.
type stage int

const (
	stageFirmware stage = iota
	stageScrape
	stageAnnounce
	stageGuard
	stageClear
	stageWrite
	stageStamp
	stageReport
	stageDisk
)

type simMachine struct {
	disks  []*simDisk
	stage  stage
	boots  int
	ticket Ticket
	key    int
	answer inventory.GoAhead
	result inventory.Result
	// ordered is true when this boot's go-ahead spent an order.
	ordered bool
}

type simDisk struct {
	serial   string
	contents inventory.Contents
	stamp    *inventory.Stamp
	// needsDriver hides the disk from discovery.
	needsDriver bool
}

func (d *simDisk) mayBoot() bool {
	return d.contents == inventory.CoreOS || d.contents == inventory.Unknown
}

// faults are chances in a hundred.
type faults struct {
	lostRequests, lostReplies, failedWrites, powerCuts int
}

// fill puts on a disk what someone other than bootd might.
func (s *simulation) fill(d *simDisk) {
	d.contents, d.stamp = pick(s, inventory.Data, inventory.Data, inventory.CoreOS, inventory.Unknown, inventory.Empty), nil
	if d.contents == inventory.CoreOS && s.chance(50) {
		d.stamp = &inventory.Stamp{InstallID: s.unique("foreign"), Role: "worker", ClusterID: "theirs"}
	}
	s.tell("%s now holds %s (stamp %v)", d.serial, d.contents, d.stamp)
}

func (m *simMachine) bootID() string { return fmt.Sprint("boot", m.boots) }

// name changes from boot to boot, as sdX does.
func (m *simMachine) name(i int) string { return fmt.Sprintf("sd%c", 'a'+(i+m.boots)%len(m.disks)) }

func (m *simMachine) disk(path string) *simDisk {
	for i, d := range m.disks {
		if path == "/dev/"+m.name(i) {
			return d
		}
	}
	panic("no disk " + path)
}

func (m *simMachine) inventory(discovery bool) *inventory.Inventory {
	inv := hardware(m.bootID())
	for i, d := range m.disks {
		if !discovery || !d.needsDriver {
			inv.Disks = append(inv.Disks, inventory.Disk{Name: m.name(i), Serial: d.serial, SizeBytes: 2 * minDisk, Contents: d.contents, Stamp: d.stamp})
		}
	}
	return inv
}

func (s *simulation) powerCycle() {
	switch s.machine.stage {
	case stageWrite:
		s.reached["power lost in mid-write"]++
	case stageStamp:
		s.reached["power lost before the stamp"]++
	}
	s.tell("power cycle")
	s.machine.stage = stageFirmware
}

// ask sends a request, and gives false when no final answer came back.
func (s *simulation) ask(e Event, f faults) (Outcome, bool) {
	m := message{s.machine.key, e}
	s.sent = append(s.sent, m)
	if s.chance(f.lostRequests) {
		return Outcome{}, false
	}
	out, final := s.deliver(m)
	s.tell("%T in %s: go-ahead %v, refusal %q", e, s.machine.bootID(), out.GoAhead, out.Refusal)
	return out, final && !s.chance(f.lostReplies)
}

func (s *simulation) plan() boot.Plan {
	return boot.Decide(boot.Facts{State: Describe(s.stored, s.world).State})
}

// advance takes the machine one stage on, and gives false when it is at rest.
func (s *simulation) advance(f faults) bool {
	m := &s.machine
	switch m.stage {
	case stageFirmware:
		plan := s.plan()
		m.boots++
		m.ticket, m.key = s.stored.NextTicket(s.world), s.key
		m.stage = map[boot.Plan]stage{boot.Disk: stageDisk, boot.Discovery: stageScrape, boot.Install: stageGuard}[plan]
		s.tell("%s: %s", m.bootID(), plan)
	case stageScrape:
		if _, ok := s.ask(Scraped{Inventory: m.inventory(true)}, f); ok {
			m.stage = stageAnnounce
		}
	case stageAnnounce:
		if s.plan() == boot.Discovery {
			return false
		}
		m.stage = stageFirmware
	case stageGuard:
		out, ok := s.ask(Guard{Ticket: m.ticket, Inventory: m.inventory(false), InstallID: s.unique("install"), Config: []byte("{}")}, f)
		switch {
		case ok && out.GoAhead != nil:
			m.answer, m.stage = *out.GoAhead, stageClear
			m.ordered = !s.leave[m.answer.Stamp.InstallID].ordered.IsZero()
		case ok:
			m.stage = stageFirmware
		}
	case stageDisk:
		return false
	default:
		s.install(f)
	}
	return true
}

func (s *simulation) install(f faults) {
	m := &s.machine
	target := m.disk(m.answer.Disk)
	switch m.stage {
	case stageClear:
		for _, path := range slices.Concat(m.answer.Wipe, []string{m.answer.Disk}) {
			s.destroy(m.disk(path), m.answer, path == m.answer.Disk)
		}
		m.stage = stageWrite
	case stageWrite:
		// The installer writes the partition table last, so a write that fails
		// or is cut off leaves a disk that reads as empty.
		switch {
		case s.chance(f.powerCuts):
			s.powerCycle()
		case s.chance(f.failedWrites):
			if m.ordered {
				s.reached["failed write after an order"]++
			}
			m.result, m.stage = inventory.Result{Error: "I/O error", BootID: m.bootID()}, stageReport
		default:
			target.contents, m.stage = inventory.CoreOS, stageStamp
		}
	case stageStamp:
		stamp := m.answer.Stamp
		target.stamp, m.result, m.stage = &stamp, inventory.Result{OK: true, BootID: m.bootID()}, stageReport
	case stageReport:
		if _, ok := s.ask(Report{Ticket: m.ticket, Result: m.result}, f); ok || s.chance(30) {
			m.stage = stageFirmware
		}
	}
}
