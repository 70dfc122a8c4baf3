package failover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

const (
	// ownerKey has the address of the box whose files are recorded. No file has that name.
	ownerKey = "/box"
	// noBox is the owner of the files that a move has recorded.
	noBox = "none"
)

// Files keeps a digest of each of the active box's files in the store, and compares
// this box's with those.
type Files struct {
	store *store.Store
	table *store.Table[string]
	// box is this box's address.
	box     string
	watcher atomic.Pointer[site.Watcher]

	// mu is taken inside a transaction, never around one.
	mu sync.Mutex
	// recorded has the digests by file, and owner is "" while there are none.
	recorded map[string]string
	owner    string
	// differing is the result for the snapshot compared, which is nil once that is out of date.
	compared  *site.Snapshot
	differing []string
}

func newFiles(s *store.Store, box string) *Files {
	f := &Files{store: s, box: box}
	f.table = store.Declare(s, store.Table[string]{Bucket: store.Files, Load: f.load, BeforeCommit: f.keepUp})
	return f
}

// Follow gives the site's files, which are read after the store.
func (f *Files) Follow(w *site.Watcher) { f.watcher.Store(w) }

func (f *Files) load(_ *store.Tx, stored map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recorded, f.owner, f.compared = stored, stored[ownerKey], nil
	delete(f.recorded, ownerKey)
}

// keepUp records this box's files, unless they differ from those that another box recorded.
// It does so in each commit, so that no decision is stored before the files that it rests on.
func (f *Files) keepUp(tx *store.Tx) {
	w := f.watcher.Load()
	if w == nil {
		return
	}
	snap := w.Snapshot()
	f.mu.Lock()
	defer f.mu.Unlock()
	isRecorded := f.owner == f.box && f.compared == snap
	if !isRecorded && len(f.compareLocked(snap)) == 0 {
		f.recordLocked(tx, snap.Digests(), f.box)
		f.compared, f.differing = snap, nil
	}
}

func (f *Files) recordLocked(tx *store.Tx, digests map[string]string, owner string) {
	for _, file := range differences(f.recorded, digests) {
		if digest, exists := digests[file]; exists {
			f.table.Put(tx, file, digest)
		} else {
			f.table.Delete(tx, file)
		}
	}
	if owner != f.owner {
		f.table.Put(tx, ownerKey, owner)
	}
	f.recorded, f.owner, f.compared = digests, owner, nil
}

// Differing gives the files in which this box differs from the last active one, sorted.
func (f *Files) Differing() []string {
	w := f.watcher.Load()
	if w == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.compareLocked(w.Snapshot())
}

// compareLocked gives nil on the box that recorded the digests.
func (f *Files) compareLocked(snap *site.Snapshot) []string {
	if f.owner == "" || f.owner == f.box {
		return nil
	}
	if f.compared != snap {
		f.compared, f.differing = snap, differences(f.recorded, snap.Digests())
		// It differs whenever a file does, so it is listed only alone. A move does not record it.
		if len(f.differing) > 1 || f.recorded[site.Results] == "" {
			f.differing = slices.DeleteFunc(f.differing, func(name string) bool { return name == site.Results })
		}
	}
	return f.differing
}

func differences(a, b map[string]string) []string {
	differing := map[string]bool{}
	for _, digests := range []map[string]string{a, b} {
		for file := range digests {
			if a[file] != b[file] {
				differing[file] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differing))
}

// Hold says why this box may start no install, or is zero.
func (f *Files) Hold() condition.Condition {
	differing := f.Differing()
	if len(differing) == 0 {
		return condition.Condition{}
	}
	return condition.New(condition.FilesDiffer, "this box's files differ from the last active box's ("+some(differing)+")",
		"make them the same; or, if this box is active and has the right ones, run `bootd failover accept`")
}

func some(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Accept makes this box's files the ones that others are compared with.
func (f *Files) Accept(ctx context.Context) error {
	snap := f.watcher.Load().Refresh()
	return f.store.Update(ctx, func(tx *store.Tx) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		digests, owner := f.recorded, f.owner
		f.recordLocked(tx, snap.Digests(), f.box)
		tx.OnFailure(func(tx *store.Tx) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.recordLocked(tx, digests, owner)
		})
		return nil
	})
}

// RecordsOf gives a site's files as records, for a store that no box has been active on yet.
// Without them, the first box to get the address would go on with whatever files it has.
func RecordsOf(snap *site.Snapshot) store.Records {
	digests := snap.Digests()
	delete(digests, site.Results) // Only a running bootd has the hosts' numbers.
	digests[ownerKey] = noBox
	records := store.Records{store.Files: {}}
	for file, digest := range digests {
		records[store.Files][file], _ = json.Marshal(digest) // Any string encodes.
	}
	return records
}

// CheckFiles refuses a site's files if a store has recorded others.
func CheckFiles(snap *site.Snapshot, stored store.Records) error {
	recorded, own := stored[store.Files], RecordsOf(snap)[store.Files]
	differing := slices.DeleteFunc(differences(texts(recorded), texts(own)), func(name string) bool { return name == ownerKey || name == site.Results })
	if len(recorded) == 0 || len(differing) == 0 {
		return nil
	}
	return fmt.Errorf("this box's files differ from the last active box's (%s)", some(differing))
}

func texts(records map[string]json.RawMessage) map[string]string {
	all := map[string]string{}
	for key, value := range records {
		all[key] = string(value)
	}
	return all
}
