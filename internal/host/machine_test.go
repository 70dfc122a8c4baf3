package host

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// The property test's machine does what firmware, the agent, the installer and
// Ignition do, one interruptible stage at a time.
type stage int

const (
	stageFirmware stage = iota
	stageScrape
	stageAnnounce
	stageScript
	stageGuard
	stageClear
	stageWrite
	stageStamp
	stageReport
	stageFirstBoot
	stageEraseGuard
	stageErase
	stageEraseReport
	stageDisk
)

type simMachine struct {
	name string
	// serial is its SMBIOS serial, or a placeholder.
	serial string
	// host is bootd's record of the NIC that is in the machine now.
	host  *simHost
	disks []*simDisk
	stage stage
	boots int
	// shift renames the disks from boot to boot, as happens to sdX.
	shift  int
	ticket Ticket
	key    int
	answer inventory.GoAhead
	result inventory.Result
	// erase is how far it has come with each disk of its go-ahead to erase.
	erase []inventory.DiskProgress
}

type simDisk struct {
	serial string
	// load is what the disk holds.
	load
	// needsDriver hides the disk from discovery.
	needsDriver bool
}

// load is one thing that can be lost. A clone has the same id.
type load struct {
	id       string
	contents inventory.Contents
	stamp    *inventory.Stamp
	// format is the type of the filesystem on a data disk.
	format string
	// madeIn is the boot whose go-ahead led to it, if one did.
	madeIn string
}

var nothing = load{contents: inventory.Empty}

func (l load) isInstall() bool { return l.contents == inventory.CoreOS }

// faults are chances in a hundred.
type faults struct {
	lostRequests, lostReplies, failedWrites, powerCuts int
}

func (m *simMachine) bootID() string { return fmt.Sprint(m.name, "-boot", m.boots) }

func (m *simMachine) kernelName(i int) string {
	return fmt.Sprintf("sd%c", 'a'+(i+m.shift)%len(m.disks))
}

func portLink(i int) string { return fmt.Sprint("/dev/disk/by-path/pci-0-ata-", i) }

func (m *simMachine) links(i int) []string {
	if serial := m.disks[i].serial; serial != "" {
		return []string{"/dev/disk/by-id/ata-" + serial, portLink(i)}
	}
	return []string{portLink(i)}
}

// disk gives the disk that has a path in this boot, or nil.
func (m *simMachine) disk(path string) *simDisk {
	for i, d := range m.disks {
		if path == "/dev/"+m.kernelName(i) || slices.Contains(m.links(i), path) {
			return d
		}
	}
	return nil
}

// label is how a person would tell a disk: by its serial, or else by its bay.
func (m *simMachine) label(d *simDisk) string {
	if d.serial != "" {
		return d.serial
	}
	return fmt.Sprint("bay ", slices.Index(m.disks, d))
}

func (s *simulation) inventory(m *simMachine, discovery bool) *inventory.Inventory {
	inv := hardware(m.bootID())
	inv.System.Serial = m.serial
	read := reading{machine: m, disks: map[string]sight{}}
	for i, d := range m.disks {
		if discovery && d.needsDriver {
			continue
		}
		disk := inventory.Disk{Name: m.kernelName(i), Serial: d.serial, SizeBytes: 2 * minDisk, Links: m.links(i), Contents: d.contents, Stamp: d.stamp}
		if d.contents == inventory.Data {
			disk.Filesystem = inventory.Filesystem{Type: d.format, UUID: d.id}
		}
		if d.contents == inventory.CoreOS {
			disk.TableID = d.id
		}
		inv.Disks = append(inv.Disks, disk)
		read.disks[disk.Name] = sight{m.label(d), d.load}
	}
	s.readings[inv.BootID] = read
	return inv
}

func (s *simulation) powerCycle(m *simMachine) {
	switch m.stage {
	case stageWrite:
		s.reached["power lost in mid-write"]++
	case stageErase:
		s.reached["power lost in an erase"]++
	case stageStamp:
		s.reached["power lost before the stamp"]++
	}
	s.tell("%s: power cycle", m.name)
	m.stage = stageFirmware
}

// ask sends a request, and gives false when no final answer came back.
func (s *simulation) ask(m *simMachine, e Event, f faults) (Outcome, bool) {
	msg := message{m.host, m.key, e}
	s.sent = append(s.sent, msg)
	if s.chance(f.lostRequests) {
		return Outcome{}, false
	}
	out, final := s.deliver(msg)
	if _, scraped := e.(Scraped); !scraped || out.Changed {
		s.tell("%T in %s as %s: go-ahead %v, refusal %q", e, m.bootID(), m.host.name, out.GoAhead, out.Refusal)
	}
	return out, final && !s.chance(f.lostReplies)
}

// advance takes the machine one stage on, and gives false when it is at rest.
func (s *simulation) advance(m *simMachine, f faults) bool {
	h := m.host
	switch m.stage {
	case stageFirmware:
		plan := s.bootPlan(h)
		m.boots++
		m.shift = s.rand.IntN(len(m.disks))
		m.ticket, m.key = h.stored.NextTicket(s.worldOf(h)), s.key
		m.stage = map[boot.Plan]stage{boot.Disk: stageDisk, boot.Discovery: stageScrape, boot.Install: stageGuard, boot.Custom: stageScript, boot.Erase: stageEraseGuard}[plan]
		if plan == boot.Erase {
			m.ticket = EraseTicket(h.stored.Order.ID)
		}
		s.tell("%s as %s: %s", m.bootID(), h.name, plan)
	case stageScrape, stageAnnounce:
		if m.stage == stageAnnounce && s.bootPlan(h) != boot.Discovery {
			m.stage = stageFirmware
			break
		}
		_, read := s.ask(m, Scraped{Inventory: s.inventory(m, true)}, f)
		if read {
			m.stage, h.rebuilt = stageAnnounce, false
		}
		return !read || s.bootPlan(h) != boot.Discovery
	case stageScript:
		s.runScript(m)
	case stageGuard:
		out, ok := s.ask(m, s.guard(h, m.ticket, s.inventory(m, false)), f)
		switch {
		case ok && out.GoAhead != nil:
			m.answer, m.stage = *out.GoAhead, stageClear
		case ok:
			m.stage = stageFirmware
		}
	case stageEraseGuard, stageErase, stageEraseReport:
		s.erase(m, f)
	case stageDisk:
		return false
	default:
		s.install(m, f)
	}
	return true
}

// runScript is an installer of the operator's own, which takes any disk that
// discovery has a driver for.
func (s *simulation) runScript(m *simMachine) {
	h := m.host
	allowed := s.leaveNow(h, m.bootID())
	if _, final := s.deliver(message{h, s.key, Launch{Hash: m.ticket.Hash}}); !final {
		m.stage = map[bool]stage{true: stageScript, false: stageFirmware}[m.ticket.Hash == h.hash && s.bootPlan(h) == boot.Custom]
		return
	}
	s.tell("%s runs the script of %s", m.bootID(), h.name)
	h.order, m.stage = nil, stageDisk
	for _, d := range m.disks {
		if !d.needsDriver {
			s.destroy(m, d, allowed, byScript)
			d.load = load{id: s.unique("scripted"), contents: inventory.Data, format: "ext4"}
		}
	}
}

func (s *simulation) install(m *simMachine, f faults) {
	target, allowed := m.disk(m.answer.Disk), s.leave[m.answer.Stamp.InstallID]
	switch m.stage {
	case stageClear:
		s.destroy(m, target, allowed, byInstaller)
		for _, path := range slices.Concat(m.answer.Wipe, m.answer.Mirrors) {
			s.destroy(m, m.disk(path), allowed, byGuard)
		}
		m.stage = stageWrite
	case stageWrite:
		// The installer writes the partition table last, so a write that fails
		// or is cut off leaves a disk that reads as empty.
		switch {
		case s.chance(f.powerCuts):
			s.powerCycle(m)
		case s.chance(f.failedWrites):
			if allowed.order != nil {
				s.reached["failed write after an order"]++
			}
			m.result, m.stage = inventory.Result{Error: "I/O error", BootID: m.bootID()}, stageReport
		default:
			target.load, m.stage = load{id: m.answer.Stamp.InstallID, contents: inventory.CoreOS, madeIn: allowed.boot}, stageStamp
		}
	case stageStamp:
		stamp := m.answer.Stamp
		target.stamp, m.result, m.stage = &stamp, inventory.Result{OK: true, BootID: m.bootID()}, stageReport
	case stageReport:
		if _, ok := s.ask(m, Report{Ticket: m.ticket, Result: m.result}, f); ok || s.chance(30) {
			m.stage = map[bool]stage{true: stageFirstBoot, false: stageFirmware}[m.result.OK]
		}
	case stageFirstBoot:
		s.firstBoot(m, target, allowed)
	}
}

// firstBoot is Ignition, in a boot in which the disks may have other names.
func (s *simulation) firstBoot(m *simMachine, target *simDisk, allowed leave) {
	for _, path := range m.answer.Mirrors {
		m.disk(path).load = target.load
		s.reached["mirror"]++
	}
	m.stage, m.shift = stageFirmware, s.rand.IntN(len(m.disks))
	if d := m.disk(allowed.formats); d != nil && d != target {
		s.destroy(m, d, allowed, byIgnition)
		d.load = load{id: s.unique("var"), contents: inventory.Data, format: "xfs", madeIn: allowed.boot}
	}
}
