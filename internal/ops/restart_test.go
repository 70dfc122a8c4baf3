package ops_test

import (
	"slices"
	"testing"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
)

// startUnrecorded starts an operation on w0, and loses the record of the step that restarts it.
func (r *nodeRig) startUnrecorded(erase bool) (op ops.Progress) {
	r.Helper()
	const restart = "restart the machine"
	if erase {
		plan, err := r.Ops.PreviewErase(r.Context(), "w0", host.EraseRequest{}, ops.Terms{})
		r.Must(err)
		failFrom(r.Site, 1+slices.Index(plan.Proposal.Steps, restart))
		op, err = r.Ops.Erase(r.Context(), "w0", host.EraseRequest{}, ops.Terms{})
		r.Must(err)
		return op
	}
	plan, err := r.Ops.PreviewReinstall(r.Context(), "w0", ops.Terms{})
	r.Must(err)
	failFrom(r.Site, 1+slices.Index(plan.Proposal.Steps, restart))
	return r.reinstall("w0", ops.Terms{})
}

func TestARestartThatWasNotRecordedIsNeitherRepeatedNorCalledFailed(t *testing.T) {
	for name, erase := range map[string]bool{"reinstall": false, "erase": true} {
		t.Run(name, func(t *testing.T) {
			r := newNodeRig(t)
			w0 := r.nodes["w0"]
			r.Must(w0.Discover())
			op := r.startUnrecorded(erase)
			if !w0.ran("systemctl reboot") {
				t.Fatalf("it was not restarted: %s", story(op))
			}
			w0.mu.Lock()
			w0.commands = nil
			w0.mu.Unlock()
			r.Ops.TakeSteps(t.Context())
			if w0.ran("systemctl reboot") {
				t.Error("it is restarted again and again while the disk is full")
			}
			r.Must(w0.sshd.Close())
			r.Crash()
			r.watch()
			if step := r.until(op, "may be restarting already").Restart(); step.State != ops.Skipped {
				t.Errorf("the step is %+v", step)
			}
		})
	}
}
