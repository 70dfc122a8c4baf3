package fleet_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const withCluster = "network: {gateway: 198.18.0.254}\ndhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\n" +
	"cluster: {name: okd, base_domain: example.com, control_planes: 1}\n"

func TestAHostThatOnlyAProfileTellsOfGoesWithIt(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	quiet, noted := s.Machine(1), s.Machine(2)
	quiet.SetProfile(w1)
	noted.SetProfile("role: discovery\n")
	quiet.Is("pending worker w1 198.18.0.21")
	s.Fleet.NoteAt(addr("198.18.0.99"), timeline.KindKernel, "nobody is there")
	s.Fleet.Note(noted.MAC, timeline.KindGuard, "a"+strings.Repeat("é", inventory.MaxBytes/2))
	quiet.SetProfile("")
	noted.SetProfile("")
	s.Restart()
	hosts := s.Fleet.Hosts()
	if len(hosts) != 1 || hosts[0].MAC() != noted.MAC || len(s.Fleet.HostsWithRoles()) != 0 {
		t.Fatalf("the hosts are %+v", hosts)
	}
	if text := hosts[0].Timeline[0].Text; len(text) > 4100 || !utf8.ValidString(text) {
		t.Errorf("the entry has %d bytes, and ends in %q", len(text), text[len(text)-8:])
	}
}

func TestFind(t *testing.T) {
	s, m := withW1(t)
	for _, name := range []string{"W1", "198.18.0.21", m.MAC.String(), m.MAC.Dashes()} {
		if v, err := s.Fleet.Find(name); err != nil || v.MAC() != m.MAC {
			t.Errorf("%s is %v: %v", name, v.MACs, err)
		}
	}
	if _, err := s.Fleet.Find("w2"); !errors.Is(err, fleet.ErrNoHost) {
		t.Errorf("w2 gave %v", err)
	}
	m.SetProfile("")
	rival := s.Machine(2)
	rival.SetProfile(w1)
	rival.Is("held worker w1 198.18.0.21", "is installed with the hostname w1", "is installed with the address 198.18.0.21")
	if _, err := s.Fleet.Find("w1"); err == nil || !strings.Contains(err.Error(), "name the host by its MAC") {
		t.Errorf("an ambiguous name gave %v", err)
	}
	s.Must(s.Fleet.Forget(t.Context(), m.MAC))
	rival.Is("pending worker w1 198.18.0.21")
	leases(s, rival, "198.18.0.21", "w1")
}

func TestTheNICsOfOneMachineAreOneHost(t *testing.T) {
	s, m := withW1(t)
	first, second := m.Hardware.Interfaces[0], s.Machine(2)
	second.SetProfile("role: discovery\n")
	m.FitNIC(second.MAC)
	m.Hardware.Interfaces = append(m.Hardware.Interfaces, first, inventory.Interface{MAC: "02:00:00:00:00:03"})
	s.Must(m.Discover())
	if hosts := s.Fleet.Hosts(); len(hosts) != 1 || len(hosts[0].MACs) != 3 {
		t.Fatalf("the hosts are %+v", hosts)
	}
	err := s.Order("w1")
	s.Must(err)
	m.Is("held worker w1 198.18.0.21", "name two NICs of this one machine")
}

func TestTheClustersFactsDecideWhoseTurnItIs(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, withCluster)
	bootstrap, cp, worker := s.Machine(1), s.Machine(2), s.Machine(3)
	bootstrap.SetProfile("role: bootstrap\nhostname: b\nip: 198.18.0.10\nthen: worker\n")
	worker.SetProfile(w1)
	bootstrap.Is("held bootstrap b 198.18.0.10", "0 of 1 hosts have the role control-plane")
	cp.SetProfile("role: control-plane\nhostname: cp\nip: 198.18.0.11\n")
	worker.Is("held worker w1 198.18.0.21", "workers wait until bootstrap is complete")
	s.Must(bootstrap.Install())
	s.Must(cp.Install())

	s.Must(s.Clusters.Record(t.Context(), s.Fleet.Site().Cluster, cluster.BootstrapComplete))
	worker.Is("pending worker w1 198.18.0.21")
	s.Background(s.Fleet.Run)
	s.Eventually("the bootstrap host has its order", func() bool { return bootstrap.View().Host.Ordered() })
	s.Must(bootstrap.Install())
	bootstrap.Is("installed worker b 198.18.0.10")
}

func TestAnOrderLapsesAndARestartForItIsRemembered(t *testing.T) {
	s, m := withW1(t)
	err := s.Order("w1")
	s.Must(err)
	s.Fleet.Restarted(m.View())
	s.Must(s.Flush())
	s.Crash()
	if order := m.View().Host.Order; order == nil || !order.Restarted {
		t.Fatalf("the order is %+v", order)
	}
	s.Pass(host.OrderLifetime + time.Second)
	s.Must(s.Fleet.Review(t.Context()))
	s.Pass(-host.OrderLifetime)
	m.Is("installed worker w1 198.18.0.21")
}

func TestAnOrderWithoutItsMarkerWaits(t *testing.T) {
	s, m := withW1(t)
	err := s.Order("w1")
	s.Must(err)
	s.RuntimeDir += "/after-a-reboot"
	s.Restart()
	m.Is("installed worker w1 198.18.0.21", "waits to be confirmed")
	if entries := m.View().Timeline; !strings.Contains(entries[len(entries)-1].Text, "waits to be confirmed") {
		t.Errorf("the timeline is %+v", entries)
	}
}

func TestCancellingWorksWhileTheStoreIsDown(t *testing.T) {
	s, m := withW1(t)
	if _, refused := errors.AsType[*fleet.RefusedError](s.Fleet.Cancel(t.Context(), m.MAC)); !refused {
		t.Error("an order that was never placed was cancelled")
	}
	err := s.Order("w1")
	s.Must(err)
	s.Disk.Fill()
	if err := s.Fleet.Cancel(t.Context(), m.MAC); !errors.Is(err, memstore.ErrFull) || !strings.Contains(err.Error(), "is withdrawn") {
		t.Errorf("cancelling gave %v", err)
	}
	m.Is("installed worker w1 198.18.0.21", "gets no boot file: disk full")
	s.Crash()
	m.Is("installed worker w1 198.18.0.21", "waits to be confirmed")
}

func TestPlanningCoversAnInstalledHost(t *testing.T) {
	s, m := withW1(t)
	plan, err := s.Ops.Plan("w1")
	s.Must(err)
	if len(plan.Disks) != 1 || !plan.Destroys() {
		t.Errorf("the plan is %+v", plan.Plan)
	}
	other := s.Machine(2)
	other.Hardware.Disks[0].Contents = inventory.Data
	s.Must(other.Discover())
	m.SetProfile(w1 + "overwrite: true\n")
	if _, endangered := s.Fleet.Preview(m.View().Site, m.View().Profile, other.View()); !endangered {
		t.Error("`overwrite` does not endanger data")
	}
}

func TestJoiningIsNotedOnce(t *testing.T) {
	s, m := withW1(t)
	s.Fleet.UseFacts(fleet.ClusterFacts{Ready: map[string]bool{"w1": true, "unknown": true}})
	for range 2 {
		s.Must(s.Fleet.Review(t.Context()))
	}
	v, err := s.Fleet.Host(m.MAC)
	s.Must(err)
	notes := slices.DeleteFunc(slices.Clone(v.Timeline), func(e timeline.Entry) bool { return e.Kind != timeline.KindJoined })
	if v.State != boot.StateJoined || len(notes) != 1 || notes[0].Repeats > 0 {
		t.Errorf("it is %s, with %+v", v.State, notes)
	}
}
