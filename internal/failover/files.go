package failover

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
)

// Files compares this box's files with those of the boxes that have been active. Each box
// records its digests while it is active, and drops another's once the two agree. So as
// long as two boxes have been active with different files, both are held.
type Files struct {
	store *store.Store
	table *store.Table[string]
	// box is this box's address.
	box string
	// running gives the boxes that run now.
	running func() []etcd.Box
	watcher atomic.Pointer[site.Watcher]

	// mu is taken inside a transaction, never around one.
	mu sync.Mutex
	// recorded has the digests by box, and isRecorded whether this box's are those of own.
	recorded   map[string]digests
	isRecorded bool
	// own and sum are those of the snapshot seen.
	seen *site.Snapshot
	own  digests
	sum  string
	// differing has, for each other box, the files that are not as in own. It is nil once
	// that is out of date.
	differing map[string][]string
	// hold follows from differing, and is nil once that has changed. Each host's view asks for it.
	hold *condition.Condition
}

func newFiles(s *store.Store, box string, running func() []etcd.Box) *Files {
	f := &Files{store: s, box: box, running: running}
	f.table = store.Declare(s, store.Table[string]{Bucket: store.Files, Load: f.load, BeforeCommit: f.keepUp})
	return f
}

// Follow gives the site's files, which are read after the store.
func (f *Files) Follow(w *site.Watcher) { f.watcher.Store(w) }

func (f *Files) load(_ *store.Tx, stored map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recorded, f.isRecorded, f.differing = byBox(stored), false, nil
}

// with runs do on the site's present files, with f.mu held. It does nothing before Follow.
func (f *Files) with(do func()) {
	w := f.watcher.Load()
	if w == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if snap := w.Snapshot(); snap != f.seen {
		f.seen, f.own, f.isRecorded, f.differing = snap, snap.Digests(), false, nil
		f.sum = f.own.sum()
	}
	if f.differing == nil {
		f.differing, f.hold = map[string][]string{}, nil
		for box, theirs := range f.recorded {
			if box != f.box {
				f.differing[box] = f.own.notAsIn(theirs)
			}
		}
	}
	do()
}

// keepUp runs in each commit, so that no decision is stored before the files that it rests on.
func (f *Files) keepUp(tx *store.Tx) {
	f.with(func() {
		for box, files := range f.differing {
			// A standby records nothing, but says what it has now.
			agrees := func(b etcd.Box) bool { return b.Address.String() == box && b.FilesDigest == f.sum }
			if len(files) == 0 || slices.ContainsFunc(f.running(), agrees) {
				f.record(tx, box, nil)
				delete(f.differing, box)
				f.hold = nil
			}
		}
		if !f.isRecorded {
			f.record(tx, f.box, f.own)
			f.isRecorded = true
		}
	})
}

// record replaces a box's digests, or drops them. It is called with f.mu held.
func (f *Files) record(tx *store.Tx, box string, next digests) {
	for _, file := range differences(f.recorded[box], next) {
		if digest, exists := next[file]; exists {
			f.table.Put(tx, recordKey(box, file), digest)
		} else {
			f.table.Delete(tx, recordKey(box, file))
		}
	}
	f.recorded[box] = next
	if next == nil {
		delete(f.recorded, box)
	}
}

// Sum is a digest of all of this box's files.
func (f *Files) Sum() (sum string) {
	f.with(func() { sum = f.sum })
	return sum
}

// Differing gives the files in which this box differs from another that has been active, sorted.
func (f *Files) Differing() (files []string) {
	f.with(func() { files = f.allDiffering() })
	return files
}

func (f *Files) allDiffering() []string {
	files := slices.Concat(slices.Collect(maps.Values(f.differing))...)
	slices.Sort(files)
	return slices.Compact(files)
}

// Hold says why this box may start no install, or is zero.
func (f *Files) Hold() (hold condition.Condition) {
	f.with(func() {
		if f.hold == nil {
			f.hold = new(holdFor(f.allDiffering()))
		}
		hold = *f.hold
	})
	return hold
}

func holdFor(differing []string) condition.Condition {
	if len(differing) == 0 {
		return condition.Condition{}
	}
	return condition.New(condition.FilesDiffer, describe(differing),
		"make them the same; or, if this box is active and has the right ones, run `bootd failover accept`")
}

// Accept makes this box's files the only ones that boxes are compared with.
func (f *Files) Accept(ctx context.Context) error {
	f.watcher.Load().Refresh()
	return f.store.Update(ctx, func(tx *store.Tx) error {
		f.with(func() {
			for box := range f.differing {
				theirs := f.recorded[box]
				f.record(tx, box, nil)
				tx.OnFailure(func(tx *store.Tx) {
					f.with(func() {
						f.record(tx, box, theirs)
						f.differing = nil
					})
				})
			}
			f.differing = nil
		})
		return nil
	})
}
