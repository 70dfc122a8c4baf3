package ops_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/coretest"
)

func inGroup(t *testing.T) (*coretest.Site, *coretest.Machine) {
	s, m := withWorker(t)
	s.Box = netip.MustParseAddr("198.18.0.2")
	s.Restart()
	return s, m
}

func takeOverWithOtherFiles(s *coretest.Site) {
	s.Disk.Fill()
	s.Write("profiles/only-here.yaml", "mac: 02:00:00:00:00:05\nrole: worker\n")
	s.Box = s.Box.Next()
	s.Crash()
}

func orderErase(s *coretest.Site, m *coretest.Machine) {
	_, err := s.Ops.Erase(s.Context(), "w-2", host.EraseRequest{}, ops.Terms{Force: true})
	s.Must(err)
	s.Background(s.Ops.Run)
	s.Eventually("the erase is ordered", func() bool { return m.View().Host.EraseOrdered() && s.Flush() == nil })
}

func TestAnotherBoxGoesOnWithAnOperationOnlyWithTheSameFiles(t *testing.T) {
	s, _ := inGroup(t)
	next := s.Machine(2)
	failFrom(s, 1)
	if _, err := s.Ops.Replace(t.Context(), "w-2", next.MAC.String(), ops.Terms{}); err == nil {
		t.Fatal("the full disk stopped nothing")
	}
	takeOverWithOtherFiles(s)
	s.Background(s.Ops.Run)
	s.Eventually("it waits", func() bool {
		return strings.Contains(fmt.Sprint(s.Ops.Operations()), "files differ from the last active box's")
	})
	s.Must(s.Group.Files.Accept(t.Context()))
	finish(s)
	next.Is("pending worker w-2 198.18.0.22")
}

func TestACancelTakesEffectOnABoxWhoseFilesDiffer(t *testing.T) {
	s, m := inGroup(t)
	orderErase(s, m)
	takeOverWithOtherFiles(s)
	_, err := s.Ops.CancelErase(t.Context(), m.MAC.String())
	s.Must(err)
	if s.Fleet.Hold().Code == "" || m.View().Host.Ordered() {
		t.Errorf("the hold is %q, and the order %+v", s.Fleet.Hold(), m.View().Host.Order)
	}
}

func TestABoxThatIsActiveAgainKnowsWhichOperationsHaveEnded(t *testing.T) {
	s, m := inGroup(t)
	orderErase(s, m)
	s.Shared.Standby.Store(true)
	s.Eventually("it is a standby", s.Store.Passive)
	op := s.Ops.Operations()[0]
	if m.View().Operation.ID != op.ID {
		t.Fatalf("the host is in %+v", m.View().Operation)
	}
	s.Must(s.Disk.Commit(store.Records{store.Operations: {op.ID: nil}}))
	s.Shared.Standby.Store(false)
	s.Eventually("the host is in no operation", func() bool { return m.View().Operation.ID == "" })
}

func TestABoxThatWakesInARoundRevivesNoOperation(t *testing.T) {
	s, _ := inGroup(t)
	failFrom(s, 1)
	if _, err := s.Ops.Replace(t.Context(), "w-2", s.Machine(2).MAC.String(), ops.Terms{}); err == nil {
		t.Fatal("the full disk stopped nothing")
	}
	op, resume := s.Ops.Operations()[0], s.Ops.BeginRound()

	s.Shared.Standby.Store(true)
	s.Eventually("it is a standby", s.Store.Passive)
	s.Disk.Decide(nil)
	s.Must(s.Disk.Commit(store.Records{store.Operations: {op.ID: nil}}))
	s.Shared.Standby.Store(false)
	s.Eventually("it is active again", func() bool { return !s.Store.Passive() })

	resume(t.Context())
	if left := s.Ops.Operations(); len(left) > 0 {
		t.Errorf("it has brought back %+v", left)
	}
}

func TestAStandbyWhoseFilesCatchUpHasThePoolsNumbers(t *testing.T) {
	s, _ := inGroup(t)
	pooled, before := s.Machine(9), s.IPAM.Revision()
	s.Shared.Standby.Store(true)
	s.Shared.News.Store(true)
	s.Eventually("it has followed the store", func() bool { return s.IPAM.Revision() != before })
	pooled.SetProfile("role: worker\nhostname: old\n")
	pooled.SetProfile("role: worker\n")
	pooled.Is("pending worker w-1 198.18.0.21")
}
