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

// TestNoDiskIsLostAndNoHostLoops runs one machine, its operator and bootd
// through random histories. The simulation keeps its own account of what the
// operator allowed, and checks every write against that and not the store.
func TestNoDiskIsLostAndNoHostLoops(t *testing.T) {
	reached := map[string]int{}
	for seed := range uint64(1500) {
		s := newSimulation(t, seed, reached)
		for range 150 {
			s.anything()
		}
		s.comeToRest()
	}
	for _, situation := range []string{
		"first install", "write over an install", "write over data", "wipe of another disk",
		"failed write after an order", "power lost in mid-write", "power lost before the stamp",
		"restore with an order open", "rollback with an order open", "lost state with an install",
		"rest: installed", "rest: held", "rest: failed", "rest: disputed",
	} {
		if reached[situation] < 5 {
			t.Errorf("the histories reached %q only %d times", situation, reached[situation])
		}
	}
}

type simulation struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	reached map[string]int
	story   []string
	serial  int

	machine simMachine
	world   World
	// stored changes only when a step says so, as the real store does.
	stored  Host
	backups []Host
	// key stands for the key that signs install URLs.
	key  int
	sent []message

	// The account of what the operator allowed.
	orderPlaced time.Time
	// revived is true while the order is one that a rollback brought back.
	revived bool
	leave   map[string]leave
	// confused is true once bootd has had reason to believe outdated things.
	confused bool
}

// leave is what stood when a go-ahead was given.
type leave struct {
	ordered   time.Time
	revived   bool
	overwrite bool
	serial    string
}

type message struct {
	key   int
	event Event
}

func newSimulation(t *testing.T, seed uint64, reached map[string]int) *simulation {
	s := &simulation{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), reached: reached,
		stored: New(testMAC), leave: map[string]leave{}, world: World{Now: epoch, ClusterID: "ours"},
	}
	for i := range 1 + s.rand.IntN(3) {
		d := &simDisk{serial: fmt.Sprint("S", i), contents: inventory.Empty, needsDriver: s.chance(12)}
		if s.chance(35) {
			s.fill(d)
		}
		s.machine.disks = append(s.machine.disks, d)
	}
	return s
}

func (s *simulation) chance(percent int) bool { return s.rand.IntN(100) < percent }

func pick[T any](s *simulation, from ...T) T { return from[s.rand.IntN(len(from))] }

func (s *simulation) unique(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *simulation) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("seed %d: %s, after:\n%s", s.seed, fmt.Sprintf(format, args...), strings.Join(s.story, "\n"))
}

func (s *simulation) anything() {
	s.world.Now = s.world.Now.Add(time.Second)
	switch n := s.rand.IntN(100); {
	case n < 66:
		s.advance(faults{lostRequests: 10, lostReplies: 10, failedWrites: 30})
	case n < 72:
		s.powerCycle()
	case n < 78:
		s.editProfile()
	case n < 79:
		s.tell("profile deleted")
		s.world.Profile = nil
	case n < 80:
		s.world.Blocked = pick(s, "", "", "no image")
		s.tell("blocked: %q", s.world.Blocked)
	case n < 85:
		s.order()
	case n < 86:
		s.tell("order cancelled")
		s.step(Cancel{})
		s.orderPlaced = time.Time{}
	case n < 87:
		s.tell("a day passes")
		s.world.Now = s.world.Now.Add(OrderLifetime)
	case n < 88 && s.machine.stage != stageWrite:
		s.powerCycle()
		s.fill(pick(s, s.machine.disks...))
		s.confused = true
	case n < 91 && len(s.sent) > 0:
		m := pick(s, s.sent...)
		s.tell("a late %T arrives", m.event)
		s.confused = true
		s.deliver(m)
	case n < 93:
		s.tell("bootd crashes")
		s.stored = s.throughStore(s.stored)
	case n < 96:
		s.tell("backup %d taken", len(s.backups))
		s.backups = append(s.backups, s.throughStore(s.stored))
	case n < 99 && len(s.backups) > 0:
		s.restore(s.rand.IntN(len(s.backups)), s.chance(50))
	case n == 99:
		s.tell("state lost")
		if s.stored.Installed != nil {
			s.reached["lost state with an install"]++
		}
		s.stored, s.orderPlaced, s.backups = New(testMAC), time.Time{}, nil
		s.key++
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

// restore brings back an older store. The store package drops the orders of a
// copy, but cannot tell when the whole filesystem was rolled back.
func (s *simulation) restore(backup int, rollback bool) {
	s.tell("backup %d restored (rollback: %v)", backup, rollback)
	s.stored, s.orderPlaced, s.confused = s.backups[backup], time.Time{}, true
	switch {
	case s.stored.Order == nil:
	case rollback:
		s.reached["rollback with an order open"]++
		s.orderPlaced, s.revived = s.stored.Order.Placed, true
	default:
		s.reached["restore with an order open"]++
		s.stored.Order = nil
	}
}

func (s *simulation) editProfile() {
	p := &profiles.Profile{
		File: "profiles/x.yaml", Hostname: pick(s, "a", "b"), Overwrite: s.chance(25), Adopt: s.chance(10),
		Role: pick(s, boot.RoleWorker, boot.RoleWorker, boot.RoleControlPlane, boot.RoleBootstrap, boot.RoleDiscovery),
	}
	if s.chance(75) {
		p.Disk.Serial = pick(s, s.machine.disks...).serial
	} else {
		p.Disk.Auto = s.chance(70)
	}
	if s.chance(15) {
		p.Waived = []profiles.Check{profiles.CheckOldInstall}
	}
	s.tell("profile: %+v", *p)
	s.world.Profile, s.world.Changed, s.world.Hash = p, s.world.Now, hashOf(p)
}

func (s *simulation) order() {
	if s.step(Reinstall{OrderID: s.unique("order")}).Refusal == "" {
		s.tell("order placed")
		s.orderPlaced, s.revived = s.world.Now, false
	}
}

func (s *simulation) step(e Event) Outcome {
	next, out := Step(s.stored, e, s.world)
	if out.Changed {
		s.stored = next
	}
	if answer := out.GoAhead; answer != nil {
		s.account(*answer, e.(Guard))
	}
	if s.stored.Installed != nil && !s.confused && !slices.ContainsFunc(s.machine.disks, (*simDisk).mayBoot) {
		s.fail("the host is installed and no disk can boot")
	}
	return out
}

func (s *simulation) account(answer inventory.GoAhead, asked Guard) {
	if _, repeated := s.leave[answer.Stamp.InstallID]; repeated {
		return
	}
	if s.world.Now.Sub(s.world.Changed) < SettleTime || asked.Ticket.Hash != s.world.Hash {
		s.fail("a go-ahead under a profile that is not the settled one of this boot")
	}
	l := leave{overwrite: s.world.Profile.Overwrite, serial: s.world.Profile.Disk.Serial, revived: s.revived}
	if s.world.Now.Sub(s.orderPlaced) < OrderLifetime {
		l.ordered = s.orderPlaced
	}
	s.leave[answer.Stamp.InstallID], s.orderPlaced = l, time.Time{}
}

// destroy is the first property.
func (s *simulation) destroy(d *simDisk, answer inventory.GoAhead, target bool) {
	l := s.leave[answer.Stamp.InstallID]
	ordered, install := !l.ordered.IsZero(), d.stamp != nil || d.contents == inventory.CoreOS
	s.tell("%s (%s, stamp %v) is cleared", d.serial, d.contents, d.stamp)
	switch {
	case target && l.serial != "" && l.serial != d.serial:
		s.fail("a write to %s, when the profile named %s", d.serial, l.serial)
	case !target && !install:
		s.fail("a wipe of another disk that holds no install")
	case (install || d.contents == inventory.Unknown) && !ordered:
		s.fail("an install was destroyed without an order")
	case d.stamp != nil && l.revived && d.stamp.Issued.After(l.ordered):
		s.fail("an order from a rollback destroyed an install that was made after it")
	case d.contents == inventory.Data && !ordered && !l.overwrite:
		s.fail("data was destroyed without an order or overwrite")
	case !target:
		s.reached["wipe of another disk"]++
	case install:
		s.reached["write over an install"]++
	case d.contents == inventory.Data:
		s.reached["write over data"]++
	default:
		s.reached["first install"]++
	}
	d.contents, d.stamp = inventory.Empty, nil
}

func (s *simulation) deliver(m message) (Outcome, bool) {
	if _, open := m.event.(Scraped); !open && m.key != s.key {
		return Outcome{Refusal: "bad signature"}, true
	}
	out := s.step(m.event)
	return out, !out.Retry
}

// comeToRest is the second property: left alone, and however its writes go,
// the machine soon stops rebooting.
func (s *simulation) comeToRest() {
	f := pick(s, faults{}, faults{failedWrites: 100}, faults{powerCuts: 100})
	s.tell("left alone with %+v", f)
	s.powerCycle()
	limit := s.machine.boots + 2*(MaxAttempts+maxDisputes) + 2
	for steps := 0; s.advance(f); steps++ {
		s.world.Now = s.world.Now.Add(time.Second)
		if s.machine.boots > limit || steps > 200 {
			s.fail("the machine loops")
		}
	}
	status := Describe(s.stored, s.world)
	s.reached["rest: "+string(status.State)]++
	if status.State == boot.StateHeld && s.stored.Dispute != nil {
		s.reached["rest: disputed"]++
	}
	if (status.State == boot.StateHeld || status.State == boot.StateFailed) && status.Reason == "" {
		s.fail("the host is %s without a reason", status.State)
	}
}
