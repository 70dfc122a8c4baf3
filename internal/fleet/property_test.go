package fleet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/memstore"
	"github.com/bootd/bootd/profiles"
)

// TestNamesAndRefusalsUnderAFailingStore lets a few machines compete for fewer
// names and addresses, while a store fails at random. After every action, no two
// machines share a name or an address, and what was refused has not happened.
func TestNamesAndRefusalsUnderAFailingStore(t *testing.T) {
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Run("seeds", func(t *testing.T) {
		for seed := range uint64(24) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				story := newStory(t, seed)
				for range 80 {
					outcome := story.step()
					mu.Lock()
					outcomes[outcome]++
					mu.Unlock()
				}
			})
		}
	})
	for _, action := range []string{"install", "discover", "forget", "order", "replace", "assign", "lease"} {
		for _, end := range []string{" done", " not stored"} {
			if outcomes[action+end] == 0 && action+end != "assign not stored" {
				t.Errorf("no story has %q: %v", action+end, outcomes)
			}
		}
	}
}

// TestRequestsThatShareAFailingCommit has all machines ask at once, so that one
// failure takes back several changes that were built on each other.
func TestRequestsThatShareAFailingCommit(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s, luck := newStory(t, seed), rand.New(rand.NewPCG(seed, 12))
			for range 15 {
				s.meddle(s.anyMachine())
				s.Disk.Decide(func(store.Records) memstore.Outcome { return memstore.Outcome(max(0, luck.IntN(5)-2)) })
				var machines sync.WaitGroup
				for _, m := range s.machines {
					choices := s.random.Perm(5)
					machines.Go(func() {
						for _, choice := range choices {
							_ = []func() error{
								m.Install, m.Discover, s.Flush, func() error { return s.Fleet.Forget(t.Context(), m.MAC) },
								func() error { _, err := m.Lease(); return err },
							}[choice]()
						}
					})
				}
				machines.Wait()
				s.Disk.Decide(nil)
				s.Must(s.Flush())
				s.checkOwners()
				s.Files.Refresh()
				s.Must(errors.Join(s.Fleet.Review(t.Context()), s.Flush()))
				inMemory := s.decisions()
				s.Crash()
				s.unchanged(inMemory)
			}
		})
	}
}

type story struct {
	*coretest.Site
	random   *rand.Rand
	machines []*coretest.Machine
	told     []string
	nics     byte
}

func newStory(t *testing.T, seed uint64) *story {
	s := &story{Site: coretest.New(t, coretest.Server), random: rand.New(rand.NewPCG(seed, 11))}
	s.Write("profiles/groups/pool.yaml", "role: worker\nhostname: w{n}\nip: 198.18.0.21-198.18.0.23\n")
	for n := range byte(5) {
		s.machines = append(s.machines, s.Machine(n+1))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(s.told, "\n"))
		}
	})
	return s
}

func (s *story) anyMachine() *coretest.Machine { return s.machines[s.random.IntN(len(s.machines))] }
func (s *story) anyName() string               { return fmt.Sprint("w", 1+s.random.IntN(3)) }

// anyAddress may also give the gateway, or one from DHCP's range.
func (s *story) anyAddress() netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, 0, []byte{21, 22, 23, 100, 101, 254}[s.random.IntN(6)]})
}

// step does one thing, and says what and how it ended.
func (s *story) step() string {
	m := s.anyMachine()
	if s.random.IntN(3) == 0 {
		s.told = append(s.told, m.MAC.String()+" "+s.meddle(m))
		s.checkOwners()
		return "meddle"
	}
	name, request := s.request(m)
	s.Files.Refresh()
	s.Must(s.Fleet.Review(s.Context()))
	s.Must(s.Flush())
	before := s.decisions()
	// One of the next few commits may fail, on its way to the disk or after it.
	failing, failure := s.random.IntN(5), memstore.Lost+memstore.Outcome(s.random.IntN(2))
	s.Disk.Decide(func(change store.Records) memstore.Outcome {
		if len(change) == 0 {
			return memstore.Stored
		}
		failing--
		if failing == -1 {
			return failure
		}
		return memstore.Stored
	})
	err := request()
	s.Disk.Decide(nil)
	s.told = append(s.told, fmt.Sprint(m.MAC, " ", name, ": ", err))
	s.checkOwners()
	s.Must(s.Flush())

	_, refused := errors.AsType[*fleet.RefusedError](err)
	switch {
	case err == nil:
		return name + " done"
	case strings.Contains(err.Error(), "goes on by itself"):
		s.Background(s.Ops.Run)
		s.Eventually("the operation ends", func() bool { return len(s.Ops.Problems()) == 0 })
		s.Restart()
		return name + " resumed"
	case name == "install" && refused:
		return name + " refused" // The guard's inventory is kept, and may have shown a stamp.
	}
	s.unchanged(before)
	s.Crash()
	s.unchanged(before)
	if errors.Is(err, memstore.ErrFull) {
		return name + " not stored"
	}
	return name + " refused"
}

// request chooses something that bootd may refuse.
func (s *story) request(m *coretest.Machine) (string, func() error) {
	ctx, mac := s.Context(), m.MAC.String()
	discard := func(_ any, err error) error { return err }
	switch s.random.IntN(10) {
	case 0:
		return "forget", func() error { return s.Fleet.Forget(ctx, m.MAC) }
	case 1:
		return "order", func() error { return s.Order(mac) }
	case 2:
		by := s.anyMachine().MAC.String()
		return "replace", func() error { return discard(s.Ops.Replace(ctx, mac, by, ops.Terms{})) }
	case 3:
		change := profiles.Change{Role: boot.RoleWorker, Hostname: s.anyName(), IP: s.anyAddress()}
		return "assign", func() error { return discard(s.Ops.Assign(ctx, mac, change, "")) }
	case 4, 5:
		return "lease", func() error { return s.lease(m) }
	case 6, 7:
		return "discover", m.Discover
	}
	return "install", func() error {
		report, err := m.Begin()
		if err == nil && s.random.IntN(4) > 0 {
			s.Disk.Decide(nil)
			_, _ = s.Fleet.Send(ctx, m.MAC, report)
		}
		return err
	}
}

// lease also finds that the machine is not told what is another's.
func (s *story) lease(m *coretest.Machine) error {
	got, err := m.Lease()
	if err != nil {
		return err
	}
	h, _ := s.Fleet.Brief(m.MAC)
	if conflicts := s.IPAM.Conflicts(h.MACs, got.Hostname, got.Address); len(conflicts) > 0 || got.Address == addr("198.18.0.254") {
		s.Fatalf("%s leases %+v, though %v", m.MAC, got, conflicts)
	}
	return nil
}

// meddle does something that bootd has no say in.
func (s *story) meddle(m *coretest.Machine) string {
	switch s.random.IntN(10) {
	case 0:
		other := s.anyMachine()
		m.CopyDisk(other)
		return "gets a copy of the disk of " + other.MAC.String()
	case 1:
		s.nics++
		m.FitNIC(boot.MAC{2, 0, 0, 0, 1, s.nics})
		return "is the new NIC of a machine"
	case 2:
		stamp := inventory.Stamp{InstallID: fmt.Sprint(s.random.Int()), Role: "worker", ClusterID: s.Fleet.Site().Cluster.ID, Hostname: s.anyName(), IP: s.anyAddress().String()}
		m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Stamp = inventory.CoreOS, &stamp
		return fmt.Sprintf("forges %+v", stamp)
	case 3:
		s.Crash()
		return "sees a crash"
	case 4:
		s.LoseDatabase()
		return "sees the database lost"
	}
	text := []string{
		"", "group: pool\n", "group: pool\n", "role: worker\nhostname: " + s.anyName() + "\n",
		fmt.Sprintf("role: worker\nhostname: %s\nip: %s\nwaive: [hostname, address]\n", s.anyName(), s.anyAddress()),
	}[s.random.IntN(5)]
	m.SetProfile(text)
	return fmt.Sprintf("gets the profile %q", text)
}

// checkOwners looks at what the host list and DNS say, and not at the table itself.
func (s *story) checkOwners() {
	s.Helper()
	owners, directory := map[string]boot.MAC{"198.18.0.254": {}, "198.18.0.1": {}}, s.IPAM.Directory()
	own := func(v fleet.View, value string) {
		if other, taken := owners[value]; taken && other != v.MAC() {
			s.Fatalf("%s and %s both have %s", other, v.MAC(), value)
		}
		if value != "" && value != (netip.Addr{}).String() {
			owners[value] = v.MAC()
		}
	}
	for _, v := range s.Fleet.Hosts() {
		// A host that waits for an install shows what its profile wishes for.
		if v.State == boot.StateInstalled || v.State == boot.StateInstalling && !v.Host.Write.Ended {
			own(v, v.Hostname)
			own(v, v.IP.String())
		}
		own(v, v.Owned.Hostname)
		own(v, v.Owned.IP.String())
		name := directory.Hostname(v.MACs)
		own(v, name)
		own(v, directory.Addresses[name].String())
		if v.Owned.Hostname != "" && v.Owned.IP.IsValid() && directory.Addresses[v.Owned.Hostname] != v.Owned.IP {
			s.Fatalf("DNS has %s at %s, and it is installed at %s", v.Owned.Hostname, directory.Addresses[v.Owned.Hostname], v.Owned.IP)
		}
	}
}

// decisions gives all that bootd has decided about each machine. A machine that
// has only been seen counts as none.
func (s *story) decisions() (lines []string) {
	for _, v := range s.Fleet.Hosts() {
		h := v.Host
		if v.Profile == nil && h.Inventory == nil && h.Installed == nil {
			continue
		}
		profile := ""
		if v.Profile != nil {
			profile = fmt.Sprint(v.Profile.File, v.Profile.Hostname, v.Profile.IP)
		}
		record, _ := json.Marshal(h)
		lines = append(lines, fmt.Sprint(string(record), v.Owned, profile))
	}
	for _, m := range s.machines {
		leased, _ := s.IPAM.Whereabouts([]boot.MAC{m.MAC})
		lines = append(lines, fmt.Sprint(m.MAC, leased))
	}
	return lines
}

func (s *story) unchanged(before []string) {
	s.Helper()
	after := s.decisions()
	only := func(these, others []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) })
	}
	if !slices.Equal(before, after) {
		s.Fatalf("a request that failed has changed\n%s\ninto\n%s", only(before, after), only(after, before))
	}
}
