package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/store"
)

// idLength keeps an ID short enough to type.
const idLength = 8

// ErrNoOperation is the error for an ID that names none.
var ErrNoOperation = errors.New("no such operation")

func noOperation(id string) error {
	return fmt.Errorf("%w: %q; `bootd operations` lists them", ErrNoOperation, id)
}

// Terms are what an operator has said beside a command's hosts.
type Terms struct {
	// Plan is the ID of the plan that was agreed to, or "" for the plan as it stands.
	Plan string
	// Force goes past the refusals that protect a cluster.
	Force bool
	// After is the ID of an operation that must be done first, or "".
	After string
}

func (t Terms) operation() Operation { return Operation{Force: t.Force, After: t.After} }

// start stores a new operation together with what prepare changes, which may be nil.
// It then takes the steps that need no waiting, even if the caller goes away. An
// error beside a progress with an ID comes from a step. The caller must not hold r.editing.
func (r *Runner) start(ctx context.Context, op Operation, prepare func(*store.Tx) error) (Progress, error) {
	ctx = context.WithoutCancel(ctx)
	op = r.identify(op)
	driver := r.driver(op.ID)
	driver.Lock()
	defer driver.Unlock()
	if err := r.add(ctx, op, prepare); err != nil {
		return Progress{}, err
	}
	op = r.advance(ctx, op)
	if op.Error != "" {
		return r.progress(op), fleet.Refuse("%s", op.Error)
	}
	return r.progress(op), r.fault(op)
}

// enqueue stores a new operation, and leaves all of its steps to [Runner.Run].
func (r *Runner) enqueue(ctx context.Context, op Operation) (Progress, error) {
	op = r.identify(op)
	driver := r.driver(op.ID)
	driver.Lock()
	defer driver.Unlock()
	if err := r.add(context.WithoutCancel(ctx), op, nil); err != nil {
		return Progress{}, err
	}
	return r.progress(op), nil
}

func (r *Runner) identify(op Operation) Operation {
	op.ID = strings.ToLower(rand.Text()[:idLength])
	op.Started = r.opts.Now()
	op.Reached = op.Started
	return op
}

func (r *Runner) add(ctx context.Context, op Operation, prepare func(*store.Tx) error) error {
	err := r.opts.Store.Update(ctx, func(tx *store.Tx) error {
		if err := r.admit(op); err != nil {
			return err
		}
		r.save(tx, op)
		if prepare == nil {
			return nil
		}
		return prepare(tx)
	})
	if err == nil {
		r.opts.Log.Info().Str("operation", op.ID).Msg(op.work().subject().Title + " has begun")
	}
	return err
}

// admit refuses an operation that would get in the way of one that is open.
func (r *Runner) admit(op Operation) error {
	before := map[string]bool{}
	for id := op.After; id != ""; {
		earlier, found := r.get(id)
		if !found {
			return InvalidError{noOperation(id)}
		}
		before[id] = true
		id = ""
		if earlier.open() {
			id = earlier.After
		}
	}
	own := op.work().subject()
	for _, other := range r.where(Operation.open) {
		theirs := other.work().subject()
		cure := fmt.Sprintf("wait for it with `bootd operations %s --watch`, or add --cancel to end it", other.ID)
		sameHost := slices.ContainsFunc(own.Hosts, func(mac boot.MAC) bool { return slices.Contains(theirs.Hosts, mac) })
		if sameHost || own.wholeCluster != "" && own.wholeCluster == theirs.wholeCluster {
			return fleet.Refuse("nothing was done, as %s is under way: %s", theirs.Title, cure)
		}
		if own.controlPlane != "" && own.controlPlane == theirs.controlPlane && !before[other.ID] && !op.Force {
			return fleet.Refuse("nothing was done, as %s is under way, and etcd can spare only one control-plane node at a time: %s", theirs.Title, cure)
		}
	}
	return nil
}

// Cancel ends an operation before its next step, and has it clean up. Cancelling
// it again gives up a cleanup that cannot finish.
func (r *Runner) Cancel(ctx context.Context, id string) (Progress, error) {
	if _, found := r.get(id); !found {
		return Progress{}, noOperation(id)
	}
	driver := r.driver(id)
	driver.Lock()
	defer driver.Unlock()
	op, found := r.get(id)
	if !found {
		return Progress{}, noOperation(id)
	}
	title := op.work().subject().Title
	switch {
	case !op.open():
		return Progress{}, fleet.Refuse("%s has ended already", title)
	case op.Error != "":
		op.Error += "; bootd did not " + op.work().cleanup(r, op).name
		op.Ended = r.opts.Now()
	case op.halfEdited(r):
		return Progress{}, fleet.Refuse("%s is changing the site's files, and cannot stop halfway: it ends once those can be written", title)
	default:
		op.Error, op.Cancelled = title+" was cancelled", true
	}
	op.stopped = nil
	err := r.opts.Store.Update(ctx, func(tx *store.Tx) error {
		r.save(tx, op)
		return nil
	})
	if err != nil {
		return Progress{}, err
	}
	return r.progress(r.advance(context.WithoutCancel(ctx), op)), nil
}

// halfEdited reports whether an open operation may have left files half changed.
func (op Operation) halfEdited(r *Runner) bool {
	steps := op.work().steps(r, op)
	return steps[op.Done].edits && (op.After == "" || op.Done > 0)
}
