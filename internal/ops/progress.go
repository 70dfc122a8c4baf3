package ops

import (
	"cmp"
	"errors"
	"time"

	"github.com/bootd/bootd/boot"
)

// State is how far an operation or one of its steps has come.
type State string

// The states. Only a step is pending or skipped.
const (
	Pending State = "pending"
	Running State = "running"
	// Stuck is running, and stopped by a fault that the operator must mend.
	Stuck     State = "stuck"
	Done      State = "done"
	Skipped   State = "skipped"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Progress is what the operator is told of an operation.
type Progress struct {
	ID string `json:"id"`
	Subject
	State   State          `json:"state"`
	Started time.Time      `json:"started_at"`
	Ended   time.Time      `json:"ended_at,omitzero"`
	Steps   []StepProgress `json:"steps"`
	// AwaitsMachine is true from the first step that waits for a machine to install or join.
	AwaitsMachine bool `json:"awaits_machine,omitempty"`
	// Error says why it has ended unfinished, or is about to.
	Error string `json:"error,omitempty"`
}

// StepProgress is one step of an operation.
type StepProgress struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Note is what a finished step had to say, or what keeps the current one from finishing.
	Note string `json:"note,omitempty"`
	// Restarts is true for the step that restarts the machine into its order.
	Restarts bool `json:"restarts,omitempty"`
}

// Open reports whether the operation has yet to end.
func (p Progress) Open() bool { return p.Ended.IsZero() }

// Proposal is what an operation would do, if it were started now.
type Proposal struct {
	Subject
	Steps    []string `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Disrupts is true if a step takes something from a running cluster or a disk.
	Disrupts bool `json:"disrupts,omitempty"`
	// Node is the role that the host of a removal or a reinstall has in its cluster, if it is
	// a node. Peers are then the other nodes of its control plane.
	Node  boot.Role  `json:"node,omitempty"`
	Peers []boot.MAC `json:"peers,omitempty"`
	// Refusal says why it would not start.
	Refusal string `json:"refusal,omitempty"`
}

// propose changes nothing. refusal is that of the kind's own checks, or nil.
func (r *Runner) propose(op Operation, refusal error, warnings ...string) Proposal {
	p := Proposal{Subject: op.work().subject(), Warnings: warnings}
	for _, s := range op.work().steps(r, op) {
		p.Steps = append(p.Steps, s.name)
		p.Disrupts = p.Disrupts || s.harmful
	}
	switch {
	case op.Remove != nil:
		op.Remove.Node.placeIn(r, &p)
	case op.Reinstall != nil:
		op.Reinstall.Node.placeIn(r, &p)
	}
	if err := r.admit(op); err != nil {
		refusal = err
	}
	if refusal != nil {
		p.Refusal = refusal.Error()
	}
	return p
}

// Operations gives those that are open or have ended within a week, the oldest first.
func (r *Runner) Operations() []Progress {
	return r.progressWhere(func(Operation) bool { return true })
}

// Open gives the operations that have yet to end.
func (r *Runner) Open() []Progress { return r.progressWhere(Operation.open) }

// Revision grows with every change to an operation.
func (r *Runner) Revision() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revision
}

// ChangedSince gives the operations that have changed after a revision.
func (r *Runner) ChangedSince(revision uint64) []Progress {
	return r.progressWhere(func(op Operation) bool { return op.revision > revision })
}

func (r *Runner) progressWhere(wanted func(Operation) bool) []Progress {
	all := []Progress{}
	for _, op := range r.where(wanted) {
		all = append(all, r.progress(op))
	}
	return all
}

// Operation gives the one with an ID.
func (r *Runner) Operation(id string) (Progress, error) {
	op, found := r.get(id)
	if !found {
		return Progress{}, noOperation(id)
	}
	return r.progress(op), nil
}

func (r *Runner) progress(op Operation) Progress {
	p := Progress{ID: op.ID, Subject: op.work().subject(), State: op.state(), Started: op.Started, Ended: op.Ended, Error: op.Error}
	current := StepProgress{State: p.State}
	if op.stopped != nil {
		current.Note = op.stopped.Error()
	}
	for i, s := range op.work().steps(r, op) {
		shown := StepProgress{Name: s.name, State: Pending, Restarts: s.restarts}
		switch {
		case i < op.Done:
			shown.State, shown.Note = cmp.Or(op.Passed[i], Done), op.Notes[i]
		case i == op.Done && op.Error != "":
			shown.State = op.outcome()
		case i == op.Done:
			shown.State, shown.Note = current.State, current.Note
		}
		p.Steps = append(p.Steps, shown)
		p.AwaitsMachine = p.AwaitsMachine || s.passive && i <= op.Done
	}
	if op.Error == "" {
		return p
	}
	current.Name = op.work().cleanup(r, op).name
	if op.CleanedUp {
		current.State, current.Note = cmp.Or(op.Passed[op.Done], Done), op.Notes[op.Done]
	}
	if current.Name != "" {
		p.Steps = append(p.Steps, current)
	}
	return p
}

func (op Operation) state() State {
	_, waits := errors.AsType[waitError](op.stopped)
	switch {
	case !op.open():
		return op.outcome()
	case op.stopped != nil && !waits:
		return Stuck
	}
	return Running
}

func (op Operation) outcome() State {
	switch {
	case op.Cancelled:
		return Cancelled
	case op.Error != "":
		return Failed
	}
	return Done
}
