package fleet_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/memstore"
)

func unknown(n int) boot.MAC { return boot.MAC{4, 0, 0, 0, byte(n >> 8), byte(n)} }

func meet(s *coretest.Site, mac boot.MAC) fleet.View {
	s.Helper()
	v, err := s.Fleet.Meet(mac, boot.AMD64)
	s.Must(err)
	return v
}

func listed(s *coretest.Site, want bool, macs ...boot.MAC) {
	s.Helper()
	for _, mac := range macs {
		if _, got := s.Fleet.Brief(mac); got != want {
			s.Fatalf("%s is listed: %v, want %v", mac, got, want)
		}
	}
}

// run lets time pass while bootd runs.
func run(s *coretest.Site, d time.Duration) {
	for range d / fleet.MaxClockStep {
		s.Pass(fleet.MaxClockStep)
		s.Fleet.Expire()
	}
}

func TestAFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	read, announcing, assigned, leased := s.Machine(1), s.Machine(2), s.Machine(3), s.Machine(4)
	s.Must(read.Discover())
	agent := meet(s, announcing.MAC)
	meet(s, assigned.MAC)
	assigned.SetProfile("role: discovery\n")
	meet(s, leased.MAC)
	lease, err := leased.Lease()
	s.Must(err)
	for n := range fleet.MaxHosts + 100 {
		if n%1000 == 0 {
			s.Fleet.Announced(agent)
		}
		meet(s, unknown(n))
	}
	listed(s, true, read.MAC, announcing.MAC, assigned.MAC, unknown(fleet.MaxHosts+99), unknown(200))
	listed(s, false, leased.MAC, unknown(0), unknown(99))
	if at, _ := s.IPAM.At(lease.Address); at != leased.MAC {
		t.Error("an address that is in use is free")
	}

	// Once no bare MAC can give way, a silent machine does. Then nobody can.
	all := s.Fleet.Hosts()
	if len(all) != fleet.MaxHosts+1 {
		t.Fatalf("there are %d hosts", len(all))
	}
	for _, v := range all {
		if v.MAC() != read.MAC {
			s.Fleet.Announced(v)
		}
	}
	s.Fleet.Announced(meet(s, unknown(0)))
	listed(s, false, read.MAC)
	if _, err := s.Fleet.Meet(unknown(1), ""); !errors.Is(err, fleet.ErrFull) {
		t.Errorf("one host too many got %v", err)
	}
	m := s.Machine(5)
	m.SetProfile("role: discovery\n")
	meet(s, m.MAC)
}

func TestLargeInventoriesPushOutOnlyEachOther(t *testing.T) {
	t.Parallel()
	for _, stamped := range []bool{false, true} {
		s := coretest.New(t, coretest.Server)
		rack := s.Machine(1)
		s.Must(rack.Discover())
		refused := 0
		for n := range byte(20) {
			m := s.Machine(10 + n)
			m.Hardware.GPUs = make([]inventory.GPU, 0, 100_000)
			if stamped {
				m.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: fmt.Sprint(n)}
			}
			if m.Discover() == nil {
				continue
			}
			refused++
			if entries := m.View().Timeline; !strings.Contains(entries[len(entries)-1].Text, "all the room") {
				t.Errorf("the timeline is %+v", entries)
			}
		}
		total := 0
		for _, v := range s.Fleet.Hosts() {
			total += v.Host.Inventory.Footprint()
		}
		if total > fleet.ClassBytes || refused > 0 != stamped {
			t.Errorf("with stamps %v, they take %d bytes, and %d were refused", stamped, total, refused)
		}
		listed(s, true, rack.MAC)
		listed(s, stamped, s.Machine(10).MAC)
		s.Must(s.Machine(2).Discover())
	}
}

func TestAStrangersTimelineIsShort(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	known := s.Machine(1)
	known.SetProfile("role: discovery\n")
	for mac, want := range map[boot.MAC]int{known.MAC: 100, unknown(1): fleet.TimelineBytes / 1100} {
		meet(s, mac)
		for n := range 100 {
			s.Fleet.Note(mac, timeline.KindDenied, fmt.Sprintf("%1000d", n))
		}
		if entries := meet(s, mac).Timeline; len(entries) != want || !strings.HasSuffix(entries[want-1].Text, "99") {
			t.Errorf("%s has %d entries, want the last %d", mac, len(entries), want)
		}
	}
}

func TestSilentStrangersExpire(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	asked, chatty, read, edited, installed, wanted, assigned := s.Machine(1), s.Machine(2), s.Machine(3), s.Machine(4), s.Machine(5), s.Machine(6), s.Machine(7)
	meet(s, asked.MAC)
	meet(s, chatty.MAC)
	lease, err := asked.Lease()
	s.Must(err)
	installed.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: "i"}
	for _, m := range []*coretest.Machine{read, edited, installed, wanted, assigned} {
		s.Must(m.Discover())
	}
	_, err = s.Fleet.Send(t.Context(), wanted.MAC, host.Rediscover{})
	s.Must(err)
	s.Fleet.Expire()
	assigned.SetProfile("role: discovery\n")

	run(s, fleet.BareLifetime-time.Hour)
	meet(s, chatty.MAC)
	run(s, time.Hour/2)
	// Neither a month without power nor a clock that jumps is silence.
	s.Must(s.Flush())
	s.Pass(40 * 24 * time.Hour)
	s.Crash()
	for _, jump := range []time.Duration{0, 1000 * time.Hour, -2000 * time.Hour} {
		s.Pass(jump)
		s.Fleet.Expire()
	}
	listed(s, true, asked.MAC)
	run(s, 2*time.Hour)
	listed(s, false, asked.MAC)
	listed(s, true, chatty.MAC)
	if _, taken := s.IPAM.At(lease.Address); taken || s.Timelines.Of(asked.MAC) != nil {
		t.Error("its address or its timeline stays")
	}

	draft := func(m *coretest.Machine) string { return "discovered/" + m.MAC.Dashes() + ".yaml" }
	exists := func(m *coretest.Machine) bool { _, err := os.Stat(s.Path(draft(m))); return err == nil }
	s.Background(s.Agents.Run)
	s.Eventually("there are drafts", func() bool { return exists(read) && exists(edited) })
	s.Write(draft(edited), "role: worker\n")
	run(s, fleet.DiscoveredLifetime-2*fleet.BareLifetime)
	listed(s, true, read.MAC)
	run(s, 2*fleet.BareLifetime)
	listed(s, false, chatty.MAC, read.MAC, edited.MAC)
	s.Eventually("the draft is gone", func() bool { return !exists(read) })

	// A host's silence starts when its profile goes.
	assigned.SetProfile("")
	s.Restart()
	run(s, time.Hour)
	listed(s, true, installed.MAC, wanted.MAC, assigned.MAC)
	listed(s, false, read.MAC)
	if !exists(edited) {
		t.Error("the edited draft is gone")
	}
}

func TestHearingAStrangerIsSeldomStored(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	var writes atomic.Int32
	s.Disk.Decide(func(r store.Records) memstore.Outcome {
		writes.Add(int32(len(r[store.Hosts])))
		return memstore.Stored
	})
	for range 60 {
		s.Fleet.Announced(meet(s, unknown(1)))
		s.Pass(time.Minute)
		s.Fleet.Expire()
		s.Must(s.Flush())
	}
	if n := writes.Load(); n == 0 || n > 4 {
		t.Errorf("its record was written %d times in an hour", n)
	}
}

func TestAStoredInventoryOverTheLimitsOpens(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	m := s.Machine(1)
	m.Hardware.GPUs = slices.Repeat([]inventory.GPU{{ID: "10de:20b5"}}, 50_000)
	s.Must(m.Discover())
	s.Restart()
	s.Fleet.Expire()
	if n := len(m.View().Host.Inventory.GPUs); n != 50_000 {
		t.Errorf("it has %d GPUs", n)
	}
}

func TestAnAdoptionIsStoredBeforeAMachineIsLeftToItsDisk(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	m := s.Machine(1)
	m.Hardware.Disks[0].Contents = inventory.CoreOS
	s.Must(m.Discover())
	m.SetProfile(w1 + "adopt: true\n")
	if v := meet(s, m.MAC); v.Plan != boot.Disk {
		t.Fatalf("it boots %s", v.Plan)
	}
	m.SetProfile(w1)
	s.Crash()
	m.Is("installed worker w1 198.18.0.21")
}
