package ops_test

import (
	"errors"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
)

func TestAHostIsInOneOperationAtATime(t *testing.T) {
	s, _ := withWorker(t)
	s.Write("profiles/w.yaml", "mac: 02:00:00:00:00:05\nrole: worker\nhostname: w\n")
	failFrom(s, 1)
	if _, err := s.Ops.Replace(t.Context(), "w", "02:00:00:00:00:06", ops.Terms{}); err == nil {
		t.Fatal("the full disk stopped nothing")
	}
	s.Disk.Decide(nil)
	s.Must(s.Flush())
	op := s.Ops.Operations()[0]
	if op.State != ops.Stuck || op.Steps[0].State != ops.Stuck || op.Steps[1].State != ops.Pending {
		t.Errorf("the operation is %+v", op)
	}
	_, err := s.Ops.Replace(t.Context(), "w", "02:00:00:00:00:07", ops.Terms{})
	if _, refused := errors.AsType[*fleet.RefusedError](err); !refused || len(s.Ops.Operations()) != 1 {
		t.Errorf("a second replacement gave %v", err)
	}
	if _, err := s.Ops.Cancel(t.Context(), op.ID); err == nil {
		t.Error("it was cancelled with its files half changed")
	}
}

func TestAnEndedOperationIsKeptForAWeek(t *testing.T) {
	s, _ := withWorker(t)
	_, err := s.Ops.Reset(t.Context(), "", agree)
	s.Must(err)
	s.Crash()
	if all := s.Ops.Operations(); len(all) != 1 || all[0].State != ops.Done {
		t.Fatalf("after a restart there are %+v", all)
	}
	s.Pass(7*24*time.Hour + time.Second)
	s.Background(s.Ops.Run)
	s.Eventually("it is dropped", func() bool { return len(s.Ops.Operations()) == 0 })
}
