// Package memstore is a store backend in memory, which fails when a test says so.
package memstore

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bootd/bootd/internal/store"
)

// ErrFull is the error of a commit that fails.
var ErrFull = errors.New("disk full")

// Outcome is what becomes of a commit.
type Outcome int

// A commit that is reported as failed may be on the disk all the same, as when
// only its sync has failed.
const (
	Stored Outcome = iota
	Lost
	StoredButFailed
)

// Backend implements [store.Backend]. Its zero value is empty and works.
type Backend struct {
	mu      sync.Mutex
	records store.Records
	decide  func(store.Records) Outcome
}

// Decide has each later commit end as decide says. With nil, all succeed.
func (b *Backend) Decide(decide func(store.Records) Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.decide = decide
}

// Fill has every later commit fail.
func (b *Backend) Fill() { b.Decide(func(store.Records) Outcome { return Lost }) }

// Load implements [store.Backend].
func (b *Backend) Load() (store.Records, []byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records.Clone(), []byte("a key for tests"), nil
}

// Commit implements [store.Backend].
func (b *Backend) Commit(change store.Records) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	outcome := Stored
	if b.decide != nil {
		outcome = b.decide(change)
	}
	if outcome != Lost {
		b.apply(change)
	}
	if outcome != Stored {
		return ErrFull
	}
	return nil
}

func (b *Backend) apply(change store.Records) {
	if b.records == nil {
		b.records = store.Records{}
	}
	b.records.Apply(change)
}

// Shared is one box's way to a Backend, as a [store.Shared].
type Shared struct {
	*Backend
	Standby atomic.Bool
	// News has a standby follow the Backend once.
	News atomic.Bool
}

// Load implements [store.Backend].
func (s *Shared) Load() (store.Records, []byte, error) {
	if s.Standby.Load() {
		return nil, nil, store.ErrStandby
	}
	return s.Backend.Load()
}

// Commit implements [store.Backend].
func (s *Shared) Commit(change store.Records) error {
	if s.Standby.Load() {
		return store.ErrStandby
	}
	return s.Backend.Commit(change)
}

// HasNews implements [store.Shared].
func (s *Shared) HasNews() bool { return s.News.Load() }

// Copy implements [store.Shared].
func (s *Shared) Copy() store.Records {
	s.News.Store(false)
	records, _, _ := s.Backend.Load()
	return records
}

// Witnessed implements [store.Shared].
func (*Shared) Witnessed() bool { return true }
