package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/bootd/bootd/internal/atomicfile"
)

const recoveryFile = "recovery.json"

// recovery is a plain copy of the records that a running cluster needs when the
// database is damaged or lost: a node whose disk comes first never shows its
// stamp again, and its address may be in no profile. It is written within a
// second of a commit, and holds nothing that allows a write to a disk.
type recovery struct {
	dir string
	// mu guards records.
	mu      sync.Mutex
	records Records
	saved   atomic.Bool
}

type recoveryContents struct {
	Format  int     `json:"format"`
	Records Records `json:"records"`
}

// read gives no records if the copy cannot be read.
func (r *recovery) read() Records {
	data, err := os.ReadFile(filepath.Join(r.dir, recoveryFile))
	if errors.Is(err, fs.ErrNotExist) {
		return readFormat1Files(r.dir)
	}
	var contents recoveryContents
	if json.Unmarshal(data, &contents) != nil || contents.Format > FormatVersion {
		return nil
	}
	return contents.Records
}

// replace takes in all that was loaded.
func (r *recovery) replace(loaded tableValues) {
	next := recovery{records: Records{}}
	next.update(loaded)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !reflect.DeepEqual(r.records, next.records) {
		r.records = next.records
		r.saved.Store(false)
	}
}

// update takes in values that were committed.
func (r *recovery) update(changed tableValues) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for t, values := range changed {
		for key, value := range values {
			var data []byte
			if part, ok := t.recoverable(value); ok {
				data, _ = json.Marshal(part) // The whole record has been encoded.
			}
			if bytes.Equal(data, r.records[t.bucket()][key]) {
				continue
			}
			r.saved.Store(false)
			if data == nil {
				delete(r.records[t.bucket()], key)
			} else {
				r.records.set(t.bucket(), key, data)
			}
		}
	}
}

// save writes the copy, if it has changed. If that fails, the next call tries again.
func (r *recovery) save() {
	if r.saved.Swap(true) {
		return
	}
	r.mu.Lock()
	records := r.records.Clone()
	r.mu.Unlock()
	if records == nil {
		return // Nothing has been loaded, so the file is better than what is known.
	}
	data, err := json.Marshal(recoveryContents{FormatVersion, records})
	if err != nil || atomicfile.Write(filepath.Join(r.dir, recoveryFile), data, 0o600) != nil {
		r.saved.Store(false)
		return
	}
	removeFormat1Files(r.dir)
}
