// Package ops carries out what an operator asks of a running bootd, where that
// takes more than one event for one host. Work of several steps is an
// [Operation]: it is stored with the step that it has reached, and goes on after
// a crash.
package ops

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

// Options are the surroundings of a [Runner].
type Options struct {
	// Dir is the site directory.
	Dir       string
	Store     *store.Store
	Fleet     *fleet.Fleet
	IPAM      *ipam.IPAM
	Watchers  *cluster.Watchers
	Restarter *restart.Restarter
	// Files gives the site's watcher, which is opened after the store.
	Files func() *site.Watcher
	Now   func() time.Time
	Log   zerolog.Logger
}

// Runner runs operations side by side.
type Runner struct {
	opts  Options
	table *store.Table[Operation]
	// editing is held from reading a site file to its new contents being in force.
	editing sync.Mutex
	outages outages
	index   atomic.Pointer[hostIndex]
	// preparing is the latest run of a preparation, or nil.
	preparing atomic.Pointer[prepareRun]
	// running has the goroutines that [Runner.Run] waits for.
	running sync.WaitGroup

	mu sync.Mutex
	// all has the operations that are open, and those that have ended lately.
	all      map[string]Operation
	revision uint64
	// drivers has a lock for each operation, which is held while its steps run.
	drivers map[string]*sync.Mutex
}

// New declares the operations in a store that is not open yet.
func New(opts Options) *Runner {
	r := &Runner{opts: opts, drivers: map[string]*sync.Mutex{}}
	r.table = store.Declare(opts.Store, store.Table[Operation]{
		Bucket: store.Operations,
		Load:   r.load,
		Consents: func(op Operation) []string {
			if op.Doubted || !op.open() {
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

func (r *Runner) load(_ *store.Tx, stored map[string]Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision++
	before := r.all
	r.all = map[string]Operation{}
	for id, op := range stored {
		op.resumed, op.loaded, op.revision = true, r.revision, r.revision
		// A standby loads again and again, and tells only of those that have moved on.
		if old, known := before[id]; known && old.Done == op.Done && old.Error == op.Error && old.open() == op.open() {
			op.revision = old.revision
		}
		r.all[id] = op
	}
}

// superseded reports whether the store has been loaded since a copy of an operation was taken.
func (r *Runner) superseded(op Operation) bool {
	latest, found := r.get(op.ID)
	return !found || latest.loaded != op.loaded
}

// Quiesce keeps all changes to the site's files waiting while do runs.
func (r *Runner) Quiesce(do func()) {
	r.editing.Lock()
	defer r.editing.Unlock()
	do()
}

// Problems tells of each operation that a fault has stopped.
func (r *Runner) Problems() (problems []site.Problem) {
	for _, op := range r.where(Operation.open) {
		if err := r.fault(op); err != nil {
			problems = append(problems, site.Problem{File: "state", Message: err.Error()})
		}
	}
	return problems
}

func (r *Runner) get(id string) (op Operation, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	op, found = r.all[id]
	return op, found
}

// where gives the operations that wanted accepts, the oldest first.
func (r *Runner) where(wanted func(Operation) bool) (found []Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range r.all {
		if wanted(op) {
			found = append(found, op)
		}
	}
	slices.SortFunc(found, Operation.compare)
	return found
}

// save stores an operation.
func (r *Runner) save(tx *store.Tx, op Operation) {
	before, existed := r.get(op.ID)
	r.remember(op)
	r.table.Put(tx, op.ID, op)
	tx.OnFailure(func(tx *store.Tx) {
		if existed {
			r.save(tx, before)
		} else {
			r.drop(tx, op.ID)
		}
	})
}

func (r *Runner) remember(op Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision++
	op.revision = r.revision
	r.all[op.ID] = op
}

func (r *Runner) drop(tx *store.Tx, id string) {
	r.table.Delete(tx, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.all, id)
	delete(r.drivers, id)
}

func (r *Runner) driver(id string) *sync.Mutex {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.drivers[id] == nil {
		r.drivers[id] = new(sync.Mutex)
	}
	return r.drivers[id]
}
