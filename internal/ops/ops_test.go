package ops_test

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/memstore"
	"github.com/bootd/bootd/profiles"
)

// withWorker gives a site in which machine 1 is installed as w-2, from a pool and with a Butane file.
func withWorker(t *testing.T) (*coretest.Site, *coretest.Machine) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	s.Write("profiles/groups/worker.yaml", "hostname: w-{n}\nip: 198.18.0.21-198.18.0.29\n")
	s.Machine(9).SetProfile("role: worker\n")
	m := s.Machine(1)
	s.Write("profiles/02-00-00-00-00-01.bu", "variant: fcos\nversion: 1.5.0\n")
	m.SetProfile("role: worker\n")
	s.Must(m.Install())
	m.Is("installed worker w-2 198.18.0.22")
	return s, m
}

// failFrom lets the store take n records of operations, and nothing from the next on.
func failFrom(s *coretest.Site, n int) {
	s.Disk.Decide(func(change store.Records) memstore.Outcome {
		if len(change[store.Operations]) > 0 {
			n--
		}
		if n < 0 {
			return memstore.Lost
		}
		return memstore.Stored
	})
}

// finish lets bootd go on with its operations, until each has ended.
func finish(s *coretest.Site) {
	s.Helper()
	s.Background(s.Ops.Run)
	s.Eventually("no operation is left", func() bool {
		return !slices.ContainsFunc(s.Ops.Operations(), ops.Progress.Open) && s.Flush() == nil
	})
}

func has(s *coretest.Site, file string) bool {
	_, err := os.Stat(s.Path(file))
	return err == nil
}

func TestAReplacementGoesOnFromAnyStep(t *testing.T) {
	for name, stored := range map[string]int{"first step": 1, "second step": 2} {
		for how, interrupt := range map[string]func(*coretest.Site){
			"crash": (*coretest.Site).Crash, "full disk": func(s *coretest.Site) { s.Disk.Decide(nil) },
		} {
			t.Run(name+", "+how, func(t *testing.T) {
				s, old := withWorker(t)
				next := s.Machine(2)
				failFrom(s, stored)
				_, err := s.Ops.Replace(t.Context(), "w-2", next.MAC.String(), ops.Terms{})
				if !errors.Is(err, memstore.ErrFull) || !strings.Contains(err.Error(), "goes on by itself") || len(s.Ops.Problems()) != 1 {
					t.Fatalf("got %v, and the problems %v", err, s.Ops.Problems())
				}
				interrupt(s)
				finish(s)
				next.Is("pending worker w-2 198.18.0.22")
				old.Is("installed - - -", "replaced")
				if has(s, old.File()) || has(s, "profiles/02-00-00-00-00-01.bu") || len(next.View().Profile.Ignition) != 1 || len(s.Ops.Problems()) > 0 {
					t.Errorf("the old files are left, or the new profile lacks its Butane: %v", s.Ops.Problems())
				}
			})
		}
	}
}

func TestAReplacementThatCannotBeginChangesNothing(t *testing.T) {
	s, old := withWorker(t)
	next := s.Machine(2)
	failFrom(s, 0)
	if _, err := s.Ops.Replace(t.Context(), "w-2", next.MAC.String(), ops.Terms{}); !errors.Is(err, memstore.ErrFull) {
		t.Errorf("on a full disk: %v", err)
	}
	s.Disk.Decide(nil)
	s.Must(s.Flush())
	s.Write("profiles/02-00-00-00-00-02.ign", `{"ignition":{"version":"3.2.0"}}`)
	if _, err := s.Ops.Replace(t.Context(), "w-2", next.MAC.String(), ops.Terms{}); err == nil || !strings.Contains(err.Error(), "is in the way") {
		t.Errorf("with a file in the way: %v", err)
	}
	finish(s)
	old.Is("installed worker w-2 198.18.0.22")
	if has(s, next.File()) || has(s, "profiles/02-00-00-00-00-02.bu") {
		t.Error("the new machine has files")
	}
	old.SetProfile("")
	next.SetProfile("role: worker\n")
	next.Is("pending worker w-3 198.18.0.23")
}

func agree(ops.ResetPlan) bool { return true }

func TestAResetGoesOnAfterACrash(t *testing.T) {
	for name, stored := range map[string]int{"first step": 1, "second step": 2} {
		t.Run(name, func(t *testing.T) {
			s, m := withWorker(t)
			failFrom(s, stored)
			if _, err := s.Ops.Reset(t.Context(), "", agree); !errors.Is(err, memstore.ErrFull) || m.View().Host.Order != nil {
				t.Fatalf("got %v, and the order %+v", err, m.View().Host.Order)
			}
			s.Crash()
			finish(s)
			// A failed commit that would have ended the operation has taken its marker.
			if order := m.View().Host.Order; order == nil || has(s, "cluster/worker.ign") || order.Unconfirmed && stored == 1 {
				t.Errorf("the order is %+v", order)
			}
		})
	}
}

func TestAResetFromAnOldCopyOfTheStoreGivesUpNoDisk(t *testing.T) {
	for name, archived := range map[string]bool{"before the archive": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			s, m := withWorker(t)
			failFrom(s, 1)
			plan, err := s.Ops.Reset(t.Context(), "", agree)
			if !errors.Is(err, memstore.ErrFull) {
				t.Fatal(err)
			}
			if !archived {
				s.Must(errors.Join(os.Remove(s.Path("cluster")), os.Rename(s.Path(plan.Archive), s.Path("cluster"))))
			}
			s.RuntimeDir += "/after-a-reboot"
			s.Crash()
			finish(s)
			if h := m.View().Host; h.Ordered() || (h.Order != nil) != archived || has(s, "cluster/worker.ign") == archived {
				t.Errorf("the order is %+v, and cluster/ has files: %v", h.Order, has(s, "cluster/worker.ign"))
			}
		})
	}
}

func TestAssignRefusesWhatIsAnothers(t *testing.T) {
	s, _ := withWorker(t)
	m := s.Machine(2)
	for want, change := range map[string]profiles.Change{
		"02:00:00:00:00:01 is installed with the hostname w-2":         {Hostname: "W-2"},
		"02:00:00:00:00:09 has a profile with the hostname w-1":        {Hostname: "w-1"},
		"02:00:00:00:00:09 has a profile with the address 198.18.0.21": {IP: netip.MustParseAddr("198.18.0.21")},
		"198.18.0.254 is the gateway":                                  {IP: netip.MustParseAddr("198.18.0.254")},
	} {
		change.Role = boot.RoleWorker
		_, err := s.Ops.Assign(t.Context(), m.MAC.String(), change, "")
		if _, refused := errors.AsType[*fleet.RefusedError](err); !refused || !strings.Contains(err.Error(), want) || has(s, m.File()) {
			t.Errorf("%+v gave %v", change, err)
		}
	}
	_, err := s.Ops.Assign(t.Context(), "w-2", profiles.Change{Hostname: "w-2"}, "")
	s.Must(err)
}
