// Package store makes bootd's decisions last. Each owner of a [Table] keeps its
// records in memory, changes them inside a transaction, and puts the new values
// in the table. Transactions that arrive together share one commit. If that
// fails, the owners undo what their callers are told has failed.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// FormatVersion is the layout of the records that this build writes.
const FormatVersion = 2

// Bucket names a set of records.
type Bucket string

// The buckets of the format.
const (
	meta           Bucket = "meta"
	Hosts          Bucket = "hosts"
	InstallNumbers Bucket = "retired"
	Timelines      Bucket = "timelines"
	Leases         Bucket = "leases"
	Milestones     Bucket = "milestones"
	Allocations    Bucket = "allocations"
	Sightings      Bucket = "sightings"
	Operations     Bucket = "operations"
	Notified       Bucket = "notified"
	Uptime         Bucket = "uptime"
	Downtimes      Bucket = "downtimes"
	// Files is only in a [Shared] backend.
	Files Bucket = "files"
)

// writtenKey, in meta, has the writer's time at the last commit.
const writtenKey = "written"

var (
	// ErrNewer means that a later bootd wrote the store. It is left untouched.
	ErrNewer = errors.New("a newer bootd wrote it")

	errClosed = errors.New("bootd is stopping")
)

// Records has JSON values by bucket and key. In a change, nil deletes.
type Records map[Bucket]map[string]json.RawMessage

func (r Records) set(bucket Bucket, key string, value json.RawMessage) {
	if r[bucket] == nil {
		r[bucket] = map[string]json.RawMessage{}
	}
	r[bucket][key] = value
}

// Apply makes a change.
func (r Records) Apply(change Records) {
	for bucket, values := range change {
		for key, value := range values {
			if value == nil {
				delete(r[bucket], key)
			} else {
				r.set(bucket, key, value)
			}
		}
	}
}

// Clone gives a copy that shares only the values, which nobody changes.
func (r Records) Clone() Records {
	clone := maps.Clone(r)
	for bucket, values := range clone {
		clone[bucket] = maps.Clone(values)
	}
	return clone
}

// Backend is where records are kept.
type Backend interface {
	// Load gives every record, and the key that signs install URLs. After an error
	// it may be called again.
	Load() (records Records, key []byte, err error)
	// Commit applies all of a change or none, and returns once that is durable.
	// An empty change only checks that the next one could be stored.
	Commit(Records) error
}

// Options are a store's surroundings.
type Options struct {
	// Dir is the state directory.
	Dir string
	// Backend is nil for a store that reads the recovery copy and writes nothing.
	Backend Backend
	// RuntimeDirs is where the markers of consents go. Nil means [RuntimeDirs].
	RuntimeDirs []string
	Now         func() time.Time
	Log         zerolog.Logger
}

// Store runs transactions one at a time, and commits them in groups.
type Store struct {
	opts Options
	// Only Open and then the writer's goroutine use tables and markers.
	tables []table
	// shared is the backend, if several boxes share it.
	shared Shared
	// followAfter is when a standby may next load its tables.
	followAfter time.Time
	markers     *markers
	recovery    recovery

	wake, closing, closed chan struct{}
	health                atomic.Pointer[health]

	// turn lines transactions up before mu, so that the writer waits for only one.
	turn sync.Mutex
	// mu is held during a transaction, and guards the fields below.
	mu      sync.Mutex
	pending *Commit
	// writing is on its way to the backend, or nil.
	writing *Commit
}

type health struct {
	// key is nil until the backend has been read.
	key  []byte
	down error
}

// New gives a store whose tables are yet to be declared.
func New(opts Options) *Store {
	if opts.RuntimeDirs == nil {
		opts.RuntimeDirs = RuntimeDirs()
	}
	s := &Store{
		opts: opts, markers: &markers{dirs: opts.RuntimeDirs, withdrawn: map[consent]bool{}}, recovery: recovery{dir: opts.Dir},
		wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	s.shared, _ = opts.Backend.(Shared)
	s.pending = s.newCommit()
	s.health.Store(&health{})
	return s
}

// Open loads every table, and starts the goroutine that commits. If the backend
// cannot be read, the tables get the recovery copy, the store is down, and it
// keeps trying. Only a store of a newer format is an error.
func (s *Store) Open() error {
	if s.opts.Backend == nil {
		s.loadRecoveryCopy()
		return nil
	}
	loaded, err := s.load()
	if errors.Is(err, ErrNewer) {
		return err
	}
	if !loaded {
		s.loadRecoveryCopy()
	}
	go s.write()
	return nil
}

// Close makes the last commit of a store that was opened with a backend.
func (s *Store) Close() {
	close(s.closing)
	<-s.closed
}

// Down says why nothing can be stored now, or gives nil.
func (s *Store) Down() error { return s.health.Load().down }

// Key gives the key that signs install URLs and encrypts secrets, or why the store is down.
func (s *Store) Key() ([]byte, error) {
	h := s.health.Load()
	return h.key, h.down
}

// Update runs change, and returns once all that it wrote and all that it read is
// durable. If change or the commit fails, the functions given to [Tx.OnFailure]
// undo it. While the store is down, change is not run.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	commit, err := s.begin(change)
	if err != nil || commit == nil {
		return err
	}
	return commit.Wait(ctx)
}

// begin gives the commit to wait for, or nil. A change that writes nothing may
// still have read what is on its way to the disk, or what another box has since replaced.
func (s *Store) begin(change func(*Tx) error) (*Commit, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Down(); err != nil {
		return nil, err
	}
	tx := &Tx{commit: s.pending}
	if err := change(tx); err != nil {
		s.pending.undo(tx.undos)
		return nil, err
	}
	s.pending.undos = append(s.pending.undos, tx.undos...)
	if len(s.pending.values) == 0 && s.shared == nil {
		return s.writing, nil
	}
	return s.pending, nil
}

// Queue runs change even while the store is down, and never undoes it. What it
// writes goes into the commit that is returned, and into each later one until it
// is stored.
func (s *Store) Queue(change func(*Tx)) *Commit {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&Tx{commit: s.pending})
	return s.pending
}

func (s *Store) setHealth(key []byte, down error) {
	was := s.health.Swap(&health{key, down}).down
	switch {
	case isFault(down) && !isFault(was):
		s.opts.Log.Error().Err(down).Msg("no boot file or new lease is given until the store works; reservations go on")
	case isFault(was) && !isFault(down):
		s.opts.Log.Info().Msg("the store works again")
	}
}
