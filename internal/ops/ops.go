// Package ops carries out what an operator asks of a running bootd, where that
// takes more than one event for one host. Work that changes both files and the
// store is an [Operation]: it is stored with the step that it has reached, and
// goes on after a crash.
package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

const retryInterval = time.Second

// Operation is work that has begun and not ended. Its JSON form is the stored
// format. Exactly one of Replace and Reset is set.
type Operation struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Done counts the steps that are finished.
	Done int `json:"done"`
	// Doubted is true if it may have come back with an old copy of the store. It
	// then gives up no disk unasked.
	Doubted bool `json:"doubted,omitempty"`

	Replace *replacement `json:"replace,omitempty"`
	Reset   *reset       `json:"reset,omitempty"`

	// failure is why its last attempt stopped.
	failure error
}

// step is a part of an operation.
type step struct {
	// name completes "bootd has yet to".
	name string
	// do changes files. It may be called again after it has done part or all of that.
	// A [fleet.RefusedError] says that it has changed nothing, and ends the operation.
	do func() error
	// record runs in the transaction that counts the step as done. It may be nil.
	record func(*store.Tx) error
}

// Options are the surroundings of a [Runner].
type Options struct {
	// Dir is the site directory.
	Dir   string
	Store *store.Store
	Fleet *fleet.Fleet
	IPAM  *ipam.IPAM
	// Files gives the site's watcher, which is opened after the store.
	Files func() *site.Watcher
	Now   func() time.Time
	Log   zerolog.Logger
}

// Runner runs operations, one at a time.
type Runner struct {
	opts  Options
	table *store.Table[Operation]
	// editing is held from reading a site file to its new contents being in force.
	editing sync.Mutex

	mu   sync.Mutex
	open map[string]Operation
}

// New declares the operations in a store that is not open yet.
func New(opts Options) *Runner {
	r := &Runner{opts: opts}
	r.table = store.Declare(opts.Store, store.Table[Operation]{
		Bucket: store.Operations,
		Load: func(_ *store.Tx, stored map[string]Operation) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.open = stored
		},
		Consents: func(op Operation) []string {
			if op.Reset == nil || op.Doubted {
				return nil
			}
			return []string{op.ID}
		},
		Doubt: func(op Operation, _ string) Operation {
			op.Doubted = true
			return op
		},
	})
	return r
}

// Quiesce keeps operations and assignments waiting while do runs.
func (r *Runner) Quiesce(do func()) {
	r.editing.Lock()
	defer r.editing.Unlock()
	do()
}

// Run goes on with each operation that a crash or a fault has stopped, until ctx ends.
func (r *Runner) Run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		r.editing.Lock()
		defer r.editing.Unlock()
		for _, op := range r.list() {
			_ = r.resume(ctx, op) // Problems has the failure.
		}
	}, retryInterval)
	return nil
}

// Problems tells of each operation that has stopped short.
func (r *Runner) Problems() (problems []site.Problem) {
	for _, op := range r.list() {
		if op.failure != nil {
			problems = append(problems, site.Problem{File: "state", Message: op.failure.Error()})
		}
	}
	return problems
}

func (r *Runner) list() []Operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.open), func(a, b Operation) int { return a.Started.Compare(b.Started) })
}

func (r *Runner) stepsOf(op Operation) (title string, steps []step) {
	if op.Replace != nil {
		return fmt.Sprintf("the replacement of %s by %s", op.Replace.Old, op.Replace.New), r.replaceSteps(op)
	}
	return "the reset of the cluster", r.resetSteps(op)
}

// start stores a new operation together with what prepare changes, and runs it.
// The caller holds r.editing. It is not cut short when the caller goes away.
func (r *Runner) start(ctx context.Context, op Operation, prepare func(*store.Tx) error) error {
	ctx = context.WithoutCancel(ctx)
	op.ID, op.Started = rand.Text(), r.opts.Now()
	err := r.opts.Store.Update(ctx, func(tx *store.Tx) error {
		r.save(tx, op, false)
		return prepare(tx)
	})
	if err != nil {
		return err
	}
	return r.resume(ctx, op)
}

func (r *Runner) resume(ctx context.Context, op Operation) error {
	title, steps := r.stepsOf(op)
	for op.Done < len(steps) {
		s := steps[op.Done]
		err := r.runStep(ctx, s, op, op.Done+1 == len(steps))
		if _, refused := errors.AsType[*fleet.RefusedError](err); refused {
			r.opts.Log.Warn().Err(err).Msg(title + " has ended unfinished")
			ended := r.opts.Store.Queue(func(tx *store.Tx) {
				r.save(tx, op, true)
				if op.Replace != nil {
					r.opts.IPAM.Transfer(tx, op.Replace.Old, boot.MAC{})
				}
			})
			_ = ended.Wait(ctx) // It is tried again until it is stored.
			return err
		}
		if err != nil {
			op.failure = fmt.Errorf("%s has begun, and bootd has yet to %s (%w): mend that, and it goes on by itself", title, s.name, err)
			r.remember(op, false)
			return op.failure
		}
		op.Done, op.failure = op.Done+1, nil
	}
	return nil
}

func (r *Runner) runStep(ctx context.Context, s step, op Operation, last bool) error {
	if err := s.do(); err != nil {
		return err
	}
	op.Done, op.failure = op.Done+1, nil
	return r.opts.Store.Update(ctx, func(tx *store.Tx) error {
		r.save(tx, op, last)
		if s.record == nil {
			return nil
		}
		return s.record(tx)
	})
}

// save stores an operation, or deletes one that has ended.
func (r *Runner) save(tx *store.Tx, op Operation, ended bool) {
	before, existed := r.remember(op, ended)
	if ended {
		r.table.Delete(tx, op.ID)
	} else {
		r.table.Put(tx, op.ID, op)
	}
	before.ID = op.ID
	tx.OnFailure(func(tx *store.Tx) { r.save(tx, before, !existed) })
}

func (r *Runner) remember(op Operation, ended bool) (before Operation, existed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, existed = r.open[op.ID]
	if ended {
		delete(r.open, op.ID)
	} else {
		r.open[op.ID] = op
	}
	return before, existed
}
