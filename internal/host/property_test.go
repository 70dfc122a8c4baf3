package host

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// TestNoDiskIsLostAndNoHostLoops runs two machines, their operator and bootd
// through random histories. NICs and disks move between the machines, disks are
// renamed, cloned and lost, and profiles change under open orders. rule_test.go
// has the rule that each write is held to.
func TestNoDiskIsLostAndNoHostLoops(t *testing.T) {
	reached := map[string]int{}
	for seed := range uint64(600) {
		s := newSimulation(t, seed, reached)
		for range 250 {
			s.anything()
		}
		for _, m := range s.machines {
			s.comeToRest(m)
		}
	}
	for _, situation := range []string{
		"write to an empty disk", "mirror", "order with no inventory", "script at every boot",
		"ordered write by the installer", "ordered write by the guard", "ordered write by Ignition", "ordered write by a script",
		"overwrite by the installer", "overwrite by Ignition",
		"NIC moved under an order", "disk moved under an order", "disk cloned under an order", "disk lost under an order", "edit under an order",
		"failed write after an order", "power lost in mid-write", "power lost before the stamp",
		"rollback to an order that has ended", "lost state with an install",
		"ordered write by an erase", "erase refused", "power lost in an erase", "disk recorded as erased", "erase stopped", "kept empty",
		"rest: installed", "rest: held", "rest: failed", "rest: disputed",
	} {
		if reached[situation] < 5 {
			t.Errorf("the histories reached %q only %d times", situation, reached[situation])
		}
	}
}

const placeholder = "To be filled by O.E.M."

type simulation struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	reached map[string]int
	story   []func() string
	serial  int

	machines []*simMachine
	hosts    []*simHost
	now      time.Time
	blocked  string
	backups  [][]Host
	// key stands for the key that signs install URLs.
	key  int
	sent []message

	// erased has each boot ID and device whose erase has really ended.
	erased map[[2]string]bool
	// readings are by boot ID, and leave by install ID or the ID of a boot that erases.
	readings map[string]reading
	leave    map[string]leave
}

// simHost is all that goes with one NIC.
type simHost struct {
	name string
	mac  boot.MAC
	// stored changes only when a step says so, as the real store does.
	stored  Host
	profile *profiles.Profile
	hash    Hash
	changed time.Time
	// formats is the device that its config formats, if any.
	formats string
	// order is the one that the operator has given and not ended.
	order *simOrder
	// rebuilt is true if its machine was worked on since discovery last saw it.
	rebuilt bool
}

type message struct {
	host  *simHost
	key   int
	event Event
}

func newSimulation(t *testing.T, seed uint64, reached map[string]int) *simulation {
	s := &simulation{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), reached: reached, now: epoch,
		readings: map[string]reading{}, leave: map[string]leave{}, erased: map[[2]string]bool{},
	}
	for i, name := range []string{"A", "B"} {
		mac := boot.MAC{2, 0, 0, 0, 0, byte(i)}
		h := &simHost{name: strings.ToLower(name), mac: mac, stored: New(mac)}
		m := &simMachine{name: name, serial: pick(s, name, name, placeholder), host: h}
		for range pick(s, 1, 2, 2, 3) {
			m.disks = append(m.disks, s.newDisk())
		}
		s.hosts, s.machines = append(s.hosts, h), append(s.machines, m)
		s.editProfile(m)
	}
	return s
}

func (s *simulation) newDisk() *simDisk {
	d := &simDisk{load: nothing, needsDriver: s.chance(10)}
	if s.chance(80) {
		d.serial = s.unique("S")
	}
	if s.chance(40) {
		s.fill(d)
	}
	return d
}

// fill puts on a disk what someone other than bootd might.
func (s *simulation) fill(d *simDisk) {
	d.load = load{id: s.unique("found"), format: "ntfs"}
	d.contents = pick(s, inventory.Data, inventory.Data, inventory.Data, inventory.CoreOS, inventory.Unknown, inventory.Empty)
	if d.contents == inventory.CoreOS && s.chance(50) {
		d.stamp = &inventory.Stamp{InstallID: d.id, Role: "worker", ClusterID: "theirs"}
	}
	s.tell("%q now holds %s %s (stamp %v)", d.serial, d.contents, d.id, d.stamp)
}

func (s *simulation) chance(percent int) bool { return s.rand.IntN(100) < percent }

func pick[T any](s *simulation, from ...T) T { return from[s.rand.IntN(len(from))] }

func (s *simulation) unique(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

// tell adds to the story, which is worded only if the history fails.
func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, func() string { return fmt.Sprintf(format, args...) })
}

func (s *simulation) fail(format string, args ...any) {
	s.t.Helper()
	var story strings.Builder
	for _, line := range s.story {
		fmt.Fprintln(&story, line())
	}
	s.t.Fatalf("seed %d: %s, after:\n%s", s.seed, fmt.Sprintf(format, args...), &story)
}

func (s *simulation) anything() {
	s.now = s.now.Add(time.Second)
	m := pick(s, s.machines...)
	switch n := s.rand.IntN(100); {
	case n < 68:
		s.advance(m, faults{lostRequests: 10, lostReplies: 10, failedWrites: 20})
	case n < 74:
		s.powerCycle(m)
	case n < 78:
		s.editProfile(m)
	case n < 80:
		s.orderErase(m)
	case n < 85:
		s.order(m.host)
	case n < 89:
		s.workOnHardware(m)
	case n < 94:
		s.operate(m.host)
	default:
		s.upset()
	}
}

// operate is the operator's rarer doings.
func (s *simulation) operate(h *simHost) {
	switch s.rand.IntN(8) {
	case 7:
		s.tell("the erase of %s is stopped", h.name)
		s.step(h, StopErase{OrderID: h.stored.LastErasure().ID})
	case 0:
		s.tell("the profile of %s is deleted", h.name)
		h.profile = nil
	case 1:
		s.blocked = pick(s, "", "", "", "no image")
		s.tell("blocked: %q", s.blocked)
	case 2, 3:
		s.tell("the order of %s is cancelled", h.name)
		s.step(h, Cancel{})
		h.order = nil
	case 4:
		s.tell("%s is forgotten", h.name)
		h.stored, h.order = Host{ID: h.stored.ID, MACs: h.stored.MACs, Number: h.stored.Number}, nil
	default:
		s.tell("%s is to be rediscovered", h.name)
		s.step(h, Rediscover{})
	}
}

// upset is what befalls bootd and its network.
func (s *simulation) upset() {
	switch n := s.rand.IntN(12); {
	case n == 0:
		s.tell("a day passes")
		s.now = s.now.Add(OrderLifetime)
	case n < 4 && len(s.sent) > 0:
		s.deliverLate(pick(s, s.sent...))
	case n < 8:
		s.tell("bootd restarts, and backup %d is taken", len(s.backups))
		var backup []Host
		for _, h := range s.hosts {
			h.stored = s.throughStore(h.stored)
			backup = append(backup, h.stored)
		}
		s.backups = append(s.backups, backup)
	case n < 11 && len(s.backups) > 0:
		s.rollBack(s.rand.IntN(len(s.backups)))
	case n == 11:
		s.tell("state lost")
		for _, h := range s.hosts {
			if h.stored.Installed != nil {
				s.reached["lost state with an install"]++
			}
			h.stored, h.order = New(h.mac), nil
		}
		s.backups = nil
		s.key++
	}
}

// deliverLate spares a host with its own script an old inventory: bootd fetches
// each one itself, and gives up on it long before the script could be served.
func (s *simulation) deliverLate(m message) {
	if _, scraped := m.event.(Scraped); scraped && m.host.profile != nil && m.host.profile.Script != "" {
		return
	}
	if _, launch := m.event.(Launch); !launch {
		s.tell("a late %T for %s arrives", m.event, m.host.name)
		s.deliver(m)
	}
}

// workOnHardware switches both machines off, and takes half an hour.
func (s *simulation) workOnHardware(m *simMachine) {
	other := s.machines[1-slices.Index(s.machines, m)]
	s.now = s.now.Add(30 * time.Minute)
	for _, machine := range s.machines {
		s.powerCycle(machine)
		machine.host.rebuilt = true
	}
	i, j := s.rand.IntN(len(m.disks)), s.rand.IntN(len(other.disks))
	work := pick(s, "NIC moved", "disk moved", "disk cloned", "disk lost", "disk filled")
	if m.host.order != nil {
		s.reached[work+" under an order"]++
	}
	s.tell("%s: bay %d of %s, bay %d of %s", work, i, m.name, j, other.name)
	switch work {
	case "NIC moved":
		m.host, other.host = other.host, m.host
	case "disk moved":
		m.disks[i], other.disks[j] = other.disks[j], m.disks[i]
	case "disk cloned":
		pick(s, slices.Concat(m.disks, other.disks)...).load = m.disks[i].load
	case "disk lost":
		m.disks = slices.Delete(m.disks, i, i+1)
		if len(m.disks) == 0 || s.chance(30) {
			m.disks = append(m.disks, s.newDisk())
		}
	default:
		s.fill(m.disks[i])
	}
}

func (s *simulation) throughStore(h Host) (back Host) {
	data, err := json.Marshal(h)
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil {
		s.fail("%v", err)
	}
	return back
}

// rollBack brings back an older store. The operator's open order lasts only if
// that store has it too.
func (s *simulation) rollBack(backup int) {
	s.tell("rolled back to backup %d", backup)
	for i, h := range s.hosts {
		old := s.backups[backup][i]
		same := old.Order != nil && h.stored.Order != nil && old.Order.ID == h.stored.Order.ID
		if !same {
			h.order = nil
		}
		if !same && old.Order != nil {
			s.reached["rollback to an order that has ended"]++
		}
		h.stored = rolledBack(old, h.stored)
	}
}

func (s *simulation) editProfile(m *simMachine) {
	h := m.host
	p := &profiles.Profile{
		File: "profiles/x.yaml", Hostname: h.name + pick(s, "0", "1"), Overwrite: s.chance(45), Adopt: s.chance(10),
		Role: pick(s, boot.RoleWorker, boot.RoleWorker, boot.RoleWorker, boot.RoleControlPlane, boot.RoleBootstrap, boot.RoleDiscovery),
	}
	bay := s.rand.IntN(len(m.disks))
	p.Disk = pick(s,
		profiles.Disk{}, profiles.Disk{Auto: true}, profiles.Disk{MinSizeGiB: 100}, profiles.Disk{Mirror: true}, profiles.Disk{Path: "/dev/sda"},
		profiles.Disk{Path: portLink(bay)}, profiles.Disk{Serial: m.disks[bay].serial}, profiles.Disk{Serial: m.disks[bay].serial})
	if s.chance(10) {
		p.Waived = []profiles.Check{profiles.CheckOldInstall}
	}
	h.formats = ""
	switch n := s.rand.IntN(100); {
	case n < 15:
		p.Script, p.BootAlways = "#!ipxe\n", s.chance(50)
	case n < 55 && !p.Disk.Mirror:
		h.formats = pick(s, append(m.links((bay+1)%len(m.disks)), "/dev/sdb")...)
		p.Ignition = []profiles.Fragment{{File: h.formats}}
	}
	if h.order != nil {
		s.reached["edit under an order"]++
	}
	s.tell("profile of %s: disk %+v, role %s, overwrite %v, adopt %v, waived %v, script %q, always %v, formats %q",
		h.name, p.Disk, p.Role, p.Overwrite, p.Adopt, p.Waived, p.Script, p.BootAlways, h.formats)
	h.profile, h.changed, h.hash = p, s.now, hashOf(p)
}

func (s *simulation) order(h *simHost) {
	event, lost, blind := s.prompt(h)
	if s.step(h, event).Refusal != "" {
		return
	}
	s.recordOrder(h, &simOrder{placed: s.now, blind: blind, hostname: h.profile.Hostname}, lost)
}

// recordOrder adds what the operator was shown of the disks that are named.
func (s *simulation) recordOrder(h *simHost, o *simOrder, lost []string) {
	if inv := h.stored.Inventory; inv != nil {
		read := s.readings[inv.BootID]
		o.boot, o.machine = inv.BootID, read.machine
		for _, d := range filter(inv.Disks, func(d inventory.Disk) bool { return slices.Contains(lost, d.Name) }) {
			seen := read.disks[d.Name]
			// After a script, the operator is told that the contents are unknown.
			if d.Contents == inventory.Unknown {
				seen.contents = inventory.Unknown
			}
			o.lost = append(o.lost, seen)
		}
	}
	if h.stored.Installed != nil {
		o.own = append(o.own, h.stored.Installed.ID)
	}
	if h.stored.Write != nil {
		o.own = append(o.own, h.stored.Write.GoAhead.Stamp.InstallID)
	}
	s.tell("%s is ordered, to lose %v of %s (blind: %v)", h.name, lost, o.boot, o.blind)
	h.order = o
}

func (s *simulation) step(h *simHost, e Event) Outcome {
	var allowed leave
	asked, guard := e.(Guard)
	if guard {
		allowed = s.leaveNow(h, asked.Inventory.BootID)
	}
	erasing, eraseGuard := e.(EraseGuard)
	if eraseGuard {
		allowed = s.leaveNow(h, erasing.Inventory.BootID)
	}
	next, out := Step(h.stored, e, s.worldOf(h))
	if _, repeated := s.leave[allowed.boot]; out.Erase != nil && !repeated {
		s.leave[allowed.boot] = allowed
	}
	s.checkErasures(h.stored, next, out)
	if out.Changed {
		h.stored = next
	}
	// However bootd has ended an order, it is over.
	if h.stored.Order == nil || h.stored.Order.Bare {
		h.order = nil
	}
	if out.GoAhead == nil {
		return out
	}
	if _, repeated := s.leave[out.GoAhead.Stamp.InstallID]; repeated {
		return out
	}
	if s.now.Sub(h.changed) < ProfileDebounce || asked.Ticket.Hash != h.hash {
		s.fail("a go-ahead under a profile that is not the settled one of this boot")
	}
	s.leave[out.GoAhead.Stamp.InstallID], h.order = allowed, nil
	return out
}

func (s *simulation) deliver(m message) (Outcome, bool) {
	if _, open := m.event.(Scraped); !open && m.key != s.key {
		return Outcome{Refusal: "bad signature"}, true
	}
	out := s.step(m.host, m.event)
	return out, !out.Retry
}

// comeToRest is the second property: left alone, and however its writes go, a
// machine soon stops rebooting.
func (s *simulation) comeToRest(m *simMachine) {
	f := pick(s, faults{}, faults{failedWrites: 100}, faults{powerCuts: 100})
	s.tell("%s is left alone with %+v", m.name, f)
	s.powerCycle(m)
	limit := m.boots + 2*(MaxAttempts+maxRejections) + 3
	for steps := 0; s.advance(m, f); steps++ {
		s.now = s.now.Add(time.Second)
		if m.boots > limit || steps > 200 {
			s.fail("the machine loops")
		}
	}
	status := Describe(m.host.stored, s.worldOf(m.host))
	s.reached["rest: "+string(status.State)]++
	if status.State == boot.StateHeld && m.host.stored.Rejection != nil {
		s.reached["rest: disputed"]++
	}
	if (status.State == boot.StateHeld || status.State == boot.StateFailed) && status.Reason() == "" {
		s.fail("the host is %s without a reason", status.State)
	}
}
