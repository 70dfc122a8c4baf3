package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/internal/atomicfile"
)

const recoveryFile = "recovery.json"

// recovery is a plain copy of the records that a running cluster needs when the
// database is damaged or lost: a node whose disk comes first never shows its
// stamp again, and its address may be in no profile. It is written within a
// second of a commit, and holds nothing that allows a write to a disk.
type recovery struct {
	dir     string
	records Records
	saved   atomic.Bool
	// writer runs one write at a time. A large site's copy takes long to encode,
	// and no commit may wait for that.
	writer errgroup.Group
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

// update takes in the values of one table that were loaded or committed.
func (r *recovery) update(t table, values map[string]any) {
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

// save starts to write the copy, if it has changed. If that fails, or the last
// write is still under way, the next call tries again.
func (r *recovery) save() {
	if r.saved.Swap(true) {
		return
	}
	records := Records{}
	for bucket, values := range r.records {
		records[bucket] = maps.Clone(values)
	}
	started := r.writer.TryGo(func() error {
		r.write(records)
		return nil
	})
	if !started {
		r.saved.Store(false)
	}
}

func (r *recovery) write(records Records) {
	data, err := json.Marshal(recoveryContents{FormatVersion, records})
	if err != nil || atomicfile.Write(filepath.Join(r.dir, recoveryFile), data, 0o600) != nil {
		r.saved.Store(false)
		return
	}
	removeFormat1Files(r.dir)
}

// wait returns once no write is under way.
func (r *recovery) wait() { _ = r.writer.Wait() }
