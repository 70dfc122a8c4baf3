package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/store"
)

const (
	retryInterval = time.Second
	// retention is how long an operation is kept after its end.
	retention = 7 * 24 * time.Hour
)

var errSuperseded = errors.New("another box has had the operation meanwhile")

// Run goes on with each open operation, and drops the old ones, until ctx ends.
func (r *Runner) Run(ctx context.Context) error {
	defer r.running.Wait()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if r.opts.Store.Passive() {
			// The active box prepares the cluster afresh, with other credentials.
			if run := r.preparing.Swap(nil); run != nil {
				run.stop()
			}
			return
		}
		for _, op := range r.where(Operation.open) {
			driver := r.driver(op.ID)
			if !driver.TryLock() {
				continue
			}
			r.running.Go(func() {
				defer driver.Unlock()
				if latest, found := r.get(op.ID); found {
					r.advance(ctx, latest)
				}
			})
		}
		r.dropOld()
	}, retryInterval)
	return nil
}

func (r *Runner) dropOld() {
	now := r.opts.Now()
	for _, op := range r.where(func(op Operation) bool { return !op.open() && now.Sub(op.Ended) > retention }) {
		r.opts.Store.Queue(func(tx *store.Tx) { r.drop(tx, op.ID) })
	}
}

// advance takes steps until one has to wait or fails, and gives the operation as it
// is then. The caller holds its driver lock.
func (r *Runner) advance(ctx context.Context, op Operation) Operation {
	for op.open() {
		next, err := r.next(ctx, op)
		if _, refused := errors.AsType[*fleet.RefusedError](err); refused && op.Error == "" {
			next = op
			next.Error, next.stopped = err.Error(), nil
			err = r.commit(ctx, next, nil)
		}
		if err != nil {
			return r.stop(op, err)
		}
		op = next
		if !op.open() {
			r.logEnd(op)
		}
	}
	return op
}

// stop notes why an operation has not moved on, unless that is known.
func (r *Runner) stop(op Operation, why error) Operation {
	known := op.stopped != nil && op.stopped.Error() == why.Error()
	op.stopped = why
	if !known && !r.superseded(op) {
		r.remember(op)
	}
	return op
}

// next takes one step, or cleans up, and gives the operation as it has stored it.
func (r *Runner) next(ctx context.Context, op Operation) (Operation, error) {
	op.stopped = nil
	if op.Error != "" {
		cleanup := op.work().cleanup(r, op)
		op.Ended, op.CleanedUp = r.opts.Now(), true
		return r.take(ctx, cleanup, op, op.Done)
	}
	// Its earlier steps may have changed files that this box has not got.
	if hold := r.opts.Fleet.Hold(); hold.Code != "" && op.resumed {
		return op, waitf("%s", hold)
	}
	if err := r.awaitTurn(op); err != nil {
		return op, err
	}
	steps := op.work().steps(r, op)
	index := op.Done
	if steps[index].harmful && op.outdated(r.opts.Now()) {
		return op, op.refuseOutdated(steps[index])
	}
	op.Done++
	if op.Done == len(steps) {
		op.Ended = r.opts.Now()
	}
	return r.take(ctx, steps[index], op, index)
}

// take does a step, and then stores after, with the step's note at index.
func (r *Runner) take(ctx context.Context, s step, after Operation, index int) (Operation, error) {
	if s.edits {
		r.editing.Lock()
		defer r.editing.Unlock()
	}
	if s.do != nil {
		if err := r.opts.Store.Fence(ctx); err != nil {
			return after, err
		}
		if r.superseded(after) {
			return after, errSuperseded
		}
		note, err := s.do(ctx)
		if pass, passed := errors.AsType[passError](err); passed {
			states := map[int]State{index: pass.state}
			maps.Copy(states, after.Passed)
			after.Passed, note, err = states, pass.Error(), nil
			after.Overridden = after.Overridden || pass.overrides
		}
		if err != nil {
			return after, err
		}
		if note != "" {
			notes := map[int]string{index: note}
			maps.Copy(notes, after.Notes)
			after.Notes = notes
		}
	}
	after.Reached, after.resumed = r.opts.Now(), false
	return after, r.commit(ctx, after, s.record)
}

// commit stores an operation together with what record changes, which may be nil.
// It waits for the outcome even when bootd is stopping, so that memory and store agree.
func (r *Runner) commit(ctx context.Context, op Operation, record func(*store.Tx) error) error {
	return r.opts.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if r.superseded(op) {
			return errSuperseded
		}
		r.save(tx, op)
		if record == nil {
			return nil
		}
		return record(tx)
	})
}

// awaitTurn gives nil once the operation that comes before is done.
func (r *Runner) awaitTurn(op Operation) error {
	earlier, found := r.get(op.After)
	switch {
	// An erase may take days, and needs nothing of the cluster.
	case !found || op.Done > 0 || earlier.hasOrderedErase(r):
		return nil
	case earlier.Error != "":
		return fleet.Refuse("nothing was done, as %s did not finish", earlier.work().subject().Title)
	case earlier.open():
		return waitf("%s comes first", earlier.work().subject().Title)
	}
	return nil
}

// fault says what has stopped an operation, unless that is only waiting.
func (r *Runner) fault(op Operation) error {
	if _, waits := errors.AsType[waitError](op.stopped); waits || op.stopped == nil {
		return nil
	}
	due := op.work().cleanup(r, op)
	if op.Error == "" {
		due = op.work().steps(r, op)[op.Done]
	}
	return fmt.Errorf("%s has begun, and bootd has yet to %s (%w): mend that, and it goes on by itself", op.work().subject().Title, due.name, op.stopped)
}

func (r *Runner) logEnd(op Operation) {
	title := op.work().subject().Title
	if op.Error == "" {
		r.opts.Log.Info().Str("operation", op.ID).Msg(title + " is done")
		return
	}
	r.opts.Log.Warn().Str("operation", op.ID).Str("error", op.Error).Msg(title + " has ended unfinished")
}
