package discovery_test

import (
	"testing"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
)

// restarts reports whether an announcement is answered with a restart. Its view may
// show what is not stored.
func restarts(s *coretest.Site, m *coretest.Machine) bool {
	return s.Agents.Announce(m.View(), m.MAC, m.Client(), inventory.Announcement{BootID: "one"}).Reboot
}

func TestIgnoreReleasesAMachine(t *testing.T) {
	for settings, want := range map[string]bool{"": true, "install: {reboot: manual}\n": false} {
		s := coretest.New(t, coretest.Server+settings)
		m := s.Machine(1)
		s.Must(m.Discover())
		if restarts(s, m) {
			t.Error("a stranger leaves discovery")
		}
		m.SetProfile("role: ignore\n")
		if got := restarts(s, m); got != want {
			t.Errorf("with %q it restarts: %v", settings, got)
		}
		if !s.Agents.Reboot(m.View()) || !restarts(s, m) {
			t.Errorf("with %q the operator cannot restart it", settings)
		}
	}
}

func TestAStoreThatIsDownRestartsNothing(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	stranger, ignored, wished := s.Machine(1), s.Machine(2), s.Machine(3)
	ignored.SetProfile("role: ignore\n")
	s.Disk.Fill()
	for _, m := range []*coretest.Machine{stranger, ignored, wished} {
		_, err := s.Fleet.Meet(m.MAC, "")
		s.Must(err)
	}
	if s.Flush() == nil {
		t.Fatal("the store works")
	}
	if restarts(s, stranger) || restarts(s, ignored) || restarts(s, wished) || !s.Agents.Reboot(wished.View()) || restarts(s, wished) {
		t.Error("a machine restarts")
	}
	s.Disk.Decide(nil)
	s.Eventually("the store works", func() bool { return s.Flush() == nil })
	if restarts(s, stranger) || !restarts(s, ignored) || !restarts(s, wished) {
		t.Error("the wrong machines restart")
	}
}

func TestAnAdoptionIsStoredBeforeTheRestart(t *testing.T) {
	const worker = "role: worker\nhostname: w1\nip: 198.18.0.21\n"
	s := coretest.New(t, coretest.Server)
	m := s.Machine(1)
	m.Hardware.Disks[0].Contents = inventory.CoreOS
	s.Must(m.Discover())
	m.SetProfile(worker + "adopt: true\n")
	s.Disk.Fill()
	if restarts(s, m) {
		t.Error("it restarts on an adoption that could not be stored")
	}
	s.Disk.Decide(nil)
	s.Eventually("it restarts", func() bool { return restarts(s, m) })
	m.SetProfile(worker)
	s.Crash()
	m.Is("installed worker w1 198.18.0.21")
}
