package fleet_test

import (
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/memstore"
	"github.com/bootd/bootd/profiles"
)

const w1 = "role: worker\nhostname: w1\nip: 198.18.0.21\n"

var addr = netip.MustParseAddr

// withW1 gives a site in which machine 1 is installed as w1.
func withW1(t *testing.T) (*coretest.Site, *coretest.Machine) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	m := s.Machine(1)
	m.SetProfile(w1)
	s.Must(m.Install())
	m.Is("installed worker w1 198.18.0.21")
	return s, m
}

func leases(s *coretest.Site, m *coretest.Machine, address, hostname string) {
	s.Helper()
	got, err := m.Lease()
	if err != nil || got.Address != addr(address) || got.Hostname != hostname {
		s.Fatalf("%s leases %+v (%v), want %s as %q", m.MAC, got, err, address, hostname)
	}
}

func workers(s *coretest.Site) []netip.Addr {
	return s.IPAM.Directory().Members(boot.RoleWorker, func(ipam.Membership) bool { return true })
}

func TestACopyOfADiskGetsNeitherItsNameNorItsAddress(t *testing.T) {
	s, m := withW1(t)
	clone := s.Machine(2)
	clone.CopyDisk(m)
	s.Must(clone.Discover())
	for _, interrupt := range []func(){func() {}, s.Crash, s.LoseDatabase} {
		interrupt()
		s.Must(s.Fleet.Review(t.Context()))
		m.Is("installed worker w1 198.18.0.21")
		clone.Is("installed - - -", "its disk has the hostname w1, but 02:00:00:00:00:01 is installed with", "the address 198.18.0.21")
		leases(s, clone, "198.18.0.100", "")
		leases(s, m, "198.18.0.21", "w1")
	}
	if found, err := s.Fleet.Find("w1"); err != nil || found.MAC() != m.MAC {
		t.Errorf("w1 is %v: %v", found.MACs, err)
	}

	// Forgetting the copy retires nothing, and a new install retires the old one.
	s.Must(s.Fleet.Forget(t.Context(), clone.MAC))
	m.SetProfile("role: worker\nhostname: w2\nip: 198.18.0.22\n")
	err := s.Order("w1")
	s.Must(err)
	s.Must(m.Install())
	err = s.Order("w2")
	s.Must(err)
	s.Must(m.Install())
	s.Must(clone.Discover())
	clone.Is("installed - - -", "retired")
}

func TestAStampDoesNotTakeWhatAProfileHasReserved(t *testing.T) {
	s, m := withW1(t)
	clone := s.Machine(2)
	clone.CopyDisk(m)
	s.LoseState()
	s.Must(clone.Discover())
	clone.Is("installed - - -", "02:00:00:00:00:01 has a profile with the hostname w1")
	clone.SetProfile("role: worker\nhostname: spare\n")
	s.Must(s.Fleet.Review(t.Context()))
	clone.Is("installed - - -", "has a profile with the hostname w1")
	leases(s, m, "198.18.0.21", "w1")
}

func TestAClonedVMIsNotTakenForItsOriginalAfterTheDatabaseIsLost(t *testing.T) {
	s, m := withW1(t)
	clone := s.Machine(2)
	clone.Hardware.Disks = m.Hardware.Disks
	s.LoseDatabase()
	s.Must(clone.Discover())
	clone.Is("installed - - -", "is installed with the hostname w1")
}

func TestTheUpgradeGivesANameThatTwoHostsHadToTheProfile(t *testing.T) {
	s, m := withW1(t)
	clone := s.Machine(2)
	clone.CopyDisk(m)
	s.Must(clone.Discover())
	// The hosts are loaded in no order.
	for range 10 {
		s.Restart()
		format1, _, _ := s.Disk.Load()
		delete(format1, store.Allocations)
		s.Disk = &memstore.Backend{}
		s.Must(s.Disk.Commit(format1))
		s.Restart()
		s.Must(s.Fleet.Review(t.Context()))
		m.Is("installed worker w1 198.18.0.21")
		clone.Is("installed - - -", "its disk has the hostname w1")
	}
}

func TestNoSettingTakesARunningNodesAddress(t *testing.T) {
	s, m := withW1(t)
	s.Write("bootd.yaml", coretest.Server+"cluster: {name: okd, base_domain: example.com, ingress_address: 198.18.0.21}\n")
	s.Restart()
	leases(s, m, "198.18.0.21", "w1")
}

func TestAnEditedNameIsNotInDNSUntilItIsInstalled(t *testing.T) {
	s, m := withW1(t)
	m.SetProfile("role: worker\nhostname: w2\nip: 198.18.0.22\n")
	if names := s.IPAM.Directory().Addresses; len(names) != 1 || names["w1"] != addr("198.18.0.21") {
		t.Errorf("DNS has %v", names)
	}
}

func TestAStampDoesNotTakeAnAddressThatNoHostCanHave(t *testing.T) {
	s, m := withW1(t)
	for i, c := range []struct{ ip, why string }{
		{"198.18.0.254", "is the gateway"}, {"198.18.0.1", "is bootd's own address"}, {"198.18.0.255", "is the network or broadcast address"},
	} {
		liar, stamp := s.Machine(byte(2+i)), *m.Hardware.Disks[0].Stamp
		stamp.InstallID, stamp.Hostname, stamp.IP = c.ip, "liar"+string(rune('a'+i)), c.ip
		liar.Hardware.Disks[0].Contents, liar.Hardware.Disks[0].Stamp = inventory.CoreOS, &stamp
		s.Must(liar.Discover())
		liar.Is("installed worker "+stamp.Hostname+" -", c.why)
		if got, err := liar.Lease(); err != nil || got.Address == addr(c.ip) {
			t.Errorf("it leases %v: %v", got, err)
		}
	}
}

func TestAReplacedMachineThatWasForgottenDoesNotComeBack(t *testing.T) {
	for name, installNew := range map[string]bool{"before the new one is installed": false, "afterwards": true} {
		t.Run(name, func(t *testing.T) {
			s, old := withW1(t)
			next := s.Machine(2)
			_, err := s.Ops.Replace(t.Context(), "w1", next.MAC.String(), ops.Terms{})
			s.Must(err)
			if installNew {
				s.Must(next.Install())
			}
			s.Must(s.Fleet.Forget(t.Context(), old.MAC))
			s.Crash()
			s.Must(old.Discover())
			old.Is("installed - - -", "its disk has the hostname w1, but 02:00:00:00:00:02")
			// Nor does a profile of its own give it the old name.
			old.SetProfile("role: worker\nhostname: spare\n")
			s.Must(s.Fleet.Review(t.Context()))
			old.Is("installed - - -", "its disk has the hostname w1")
			leases(s, next, "198.18.0.21", "w1")
		})
	}
}

func TestARemovedWorkerDoesNotComeBackAsAMember(t *testing.T) {
	s, m := withW1(t)
	m.SetProfile("")
	m.Is("installed worker w1 198.18.0.21")
	s.Must(s.Fleet.Forget(t.Context(), m.MAC))
	s.LoseDatabase()
	s.Must(m.Discover())
	m.Is("installed - - -", "retired when its host was forgotten", "bootd assign")
	if got := workers(s); len(got) > 0 || len(s.IPAM.Directory().Addresses) > 0 {
		t.Errorf("the balancer has %v, and DNS %v", got, s.IPAM.Directory().Addresses)
	}

	_, err := s.Ops.Assign(t.Context(), m.MAC.String(), profiles.Change{Role: boot.RoleWorker, Hostname: "w1", IP: addr("198.18.0.21")}, "")
	s.Must(err)
	m.Is("installed worker w1 198.18.0.21")
}

func TestANameIsOneNameWithOrWithoutTheClustersDomain(t *testing.T) {
	for first, second := range map[string]string{"w1": "w1.okd.lab.test", "w1.okd.lab.test": "w1"} {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			s := coretest.New(t, coretest.Server+"cluster: {name: okd, base_domain: lab.test}\n")
			owner, other, pooled := s.Machine(2), s.Machine(1), s.Machine(3)
			owner.SetProfile("role: worker\nip: 198.18.0.21\nhostname: " + first)
			_, err := s.Ops.Assign(t.Context(), other.MAC.String(), profiles.Change{Role: boot.RoleWorker, Hostname: second}, "")
			if err == nil {
				t.Error("assign wrote the duplicate")
			}
			other.SetProfile("role: worker\nip: 198.18.0.30\nhostname: " + second)
			other.Is("held worker "+second+" 198.18.0.30", "belongs to "+owner.File())

			s.Write("profiles/groups/rack.yaml", "role: worker\nhostname: w{n}\n")
			pooled.SetProfile("group: rack\n")
			if got := pooled.View().Hostname; got != "w2" {
				t.Errorf("the pool gave %q", got)
			}

			owner.Hardware.Disks[0].Contents = inventory.CoreOS
			owner.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: "a", Role: "worker", Hostname: first, IP: "198.18.0.21"}
			s.Must(owner.Discover())
			owner.SetProfile("")
			other.Is("held worker "+second+" 198.18.0.30", "is installed with the hostname")
			if got := s.IPAM.Directory().Addresses; !maps.Equal(got, map[string]netip.Addr{first: addr("198.18.0.21")}) {
				t.Errorf("DNS has %v", got)
			}
		})
	}
}

func TestAForgottenHostWithAProfileIsFoundAgain(t *testing.T) {
	s, m := withW1(t)
	s.Must(s.Fleet.Forget(t.Context(), m.MAC))
	s.Must(m.Discover())
	m.Is("installed worker w1 198.18.0.21")
}

func TestANewNICMakesNoSecondHost(t *testing.T) {
	for name, prepare := range map[string]func(*coretest.Site, *coretest.Machine){
		"as it is":               func(*coretest.Site, *coretest.Machine) {},
		"with the database lost": func(s *coretest.Site, _ *coretest.Machine) { s.LoseDatabase() },
		"with the profile moved on": func(s *coretest.Site, m *coretest.Machine) {
			s.Write("profiles/w1.yaml", "mac: 02:00:00:00:00:09\n"+w1)
			m.SetProfile("")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, m := withW1(t)
			prepare(s, m)
			m.FitNIC(boot.MAC{2, 0, 0, 0, 0, 9})
			_, err := m.Lease()
			s.Must(err)
			s.Must(m.Discover())
			s.Crash()
			m.Is("installed worker w1 198.18.0.21", "a NIC that it no longer has")
			leases(s, m, "198.18.0.21", "w1")
			if hosts := s.Fleet.Hosts(); len(hosts) != 1 {
				t.Errorf("there are %d hosts", len(hosts))
			}
		})
	}
}

func TestADiskInAnotherMachineTakesOverOnlyByReplace(t *testing.T) {
	s, old := withW1(t)
	next := s.Machine(2)
	next.Hardware.Disks = old.Hardware.Disks
	s.Must(next.Discover())
	next.Is("installed - - -", "bootd replace")
	_, err := s.Ops.Replace(t.Context(), "w1", next.MAC.String(), ops.Terms{})
	s.Must(err)
	next.Is("installed worker w1 198.18.0.21")
	if got := workers(s); !slices.Equal(got, []netip.Addr{addr("198.18.0.21")}) {
		t.Errorf("the workers are %v", got)
	}
}

func TestPoolMembersGetTheirOwnNamesBackAfterAllStateIsLost(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	s.Write("profiles/groups/worker.yaml", "hostname: w-{n}\nip: 198.18.0.21-198.18.0.29\n")
	a, b := s.Machine(1), s.Machine(2)
	for _, m := range []*coretest.Machine{b, a} {
		m.SetProfile("role: worker\n")
		s.Must(m.Install())
	}
	s.LoseState()
	a.Is("pending worker w-1 198.18.0.21")
	s.Must(a.Discover())
	b.Is("held worker w-2 198.18.0.22", "is installed with the hostname w-2")
	s.Must(b.Discover())
	leases(s, a, "198.18.0.22", "w-2")
	leases(s, b, "198.18.0.21", "w-1")
}

func TestAnAddressFromAnotherDHCPServerOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, "dhcp: {mode: off}\n")
	m := s.Machine(1)
	m.SetProfile("role: worker\nhostname: w1\n")
	s.Must(m.Install())
	s.IPAM.Locate([]boot.MAC{m.MAC}, addr("198.18.0.77"))
	s.Restart()
	if v, err := s.Fleet.Find("198.18.0.77"); err != nil || v.Hostname != "w1" || v.Address != addr("198.18.0.77") {
		t.Fatalf("got %s at %s: %v", v.Hostname, v.Address, err)
	}

	other := s.Machine(2)
	s.IPAM.Locate([]boot.MAC{other.MAC}, addr("198.18.0.77"))
	s.Restart()
	if got := m.View().Address; got.IsValid() {
		t.Errorf("it is still at %s, where another machine is", got)
	}
}
