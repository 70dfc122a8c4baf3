package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// tick is how long a queued change may wait, and how soon a store that is
	// down is tried again.
	tick = 500 * time.Millisecond
	// commitGap is the least time from one commit to the next. On a fast disk each
	// change would otherwise pay for a commit of its own.
	commitGap = 2 * time.Millisecond
)

// Tx is a running transaction. No other runs at the same time.
type Tx struct {
	// LastCommit is what the clock said at the store's last commit. It is set only
	// while tables are loaded, and is zero for a new store.
	LastCommit time.Time

	commit *Commit
	undos  []func(*Tx)
}

// OnFailure registers how to undo a change in memory, and in its table. After a
// failed [Store.Update], these functions run in reverse order, the later
// transactions' first.
func (tx *Tx) OnFailure(undo func(*Tx)) { tx.undos = append(tx.undos, undo) }

// Commit is the changes that go to the backend together.
type Commit struct {
	store  *Store
	values tableValues
	undos  []func(*Tx)
	done   chan struct{}
	err    error
}

func (s *Store) newCommit() *Commit {
	return &Commit{store: s, values: tableValues{}, done: make(chan struct{})}
}

// Start has the commit made now, and not at the next tick.
func (c *Commit) Start() {
	select {
	case c.store.wake <- struct{}{}:
	default:
	}
}

// Wait returns once the commit is durable or has failed.
func (c *Commit) Wait(ctx context.Context) error {
	if c.store.opts.Backend == nil {
		return nil
	}
	if key, down := c.store.Key(); key == nil {
		return down
	}
	c.Start()
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// undo puts the restored values in c.
func (c *Commit) undo(undos []func(*Tx)) {
	for _, undo := range slices.Backward(undos) {
		undo(&Tx{commit: c})
	}
}

func (c *Commit) finish(err error) {
	c.err = err
	close(c.done)
}

// write is the only goroutine that uses the backend once the store is open.
func (s *Store) write() {
	defer close(s.closed)
	// A large site's copy takes long to encode, and no commit may wait for that.
	var copier sync.WaitGroup
	copier.Go(func() { wait.Until(s.saveRecoveryCopy, tick, s.closing) })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.wake:
			start := time.Now()
			s.flush()
			time.Sleep(commitGap - time.Since(start))
		case <-ticker.C:
			if key, _ := s.Key(); key == nil {
				_, _ = s.load() // Down has the error.
			}
			s.flush()
		case <-s.closing:
			s.flush()
			copier.Wait()
			s.saveRecoveryCopy()
			s.stop()
			return
		}
	}
}

func (s *Store) saveRecoveryCopy() {
	if s.Fault() == nil {
		s.recovery.save()
	}
}

func (s *Store) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.health.Store(&health{down: errClosed})
	s.pending.finish(errClosed)
}

// flush also commits an empty change, which is how an idle bootd learns of damage.
func (s *Store) flush() {
	key, _ := s.Key()
	if key == nil {
		return
	}
	s.mu.Lock()
	c := s.pending
	for _, t := range s.tables {
		t.beforeCommit(&Tx{commit: c})
	}
	now := s.opts.Now()
	s.pending, s.writing = s.newCommit(), c
	s.mu.Unlock()

	consents := consentsIn(c.values)
	err := s.markers.around(consents, func() error { return s.send(c, now, consents) })
	if errors.Is(err, ErrStandby) {
		key = nil
	}

	s.mu.Lock()
	s.writing = nil
	s.setHealth(key, err)
	if err != nil {
		s.rollBack(c, err)
	}
	s.mu.Unlock()
	c.finish(err)
}

// send stores a commit, whose records have these consents.
func (s *Store) send(c *Commit, now time.Time, consents consentSet) (err error) {
	records := Records{}
	for t, values := range c.values {
		for key, value := range values {
			var data []byte
			if value != nil {
				if data, err = json.Marshal(value); err != nil {
					return err
				}
			}
			records.set(t.bucket(), key, data)
		}
	}
	if len(records) > 0 {
		records.set(meta, writtenKey, now.UTC().AppendFormat(nil, time.RFC3339Nano))
	}
	if s.shared == nil {
		err = s.opts.Backend.Commit(records)
	} else {
		err = s.commitShared(records, s.markers.unstored(consents))
	}
	if err != nil {
		return err
	}
	s.recovery.update(c.values)
	return nil
}

// rollBack undoes a failed commit, and the pending one that was built on it. The
// next commit has their queued changes, and the values that were restored: a
// commit that was reported as failed may have reached the disk all the same.
func (s *Store) rollBack(failed *Commit, err error) {
	later := s.pending
	s.pending = s.newCommit()
	s.pending.values = failed.values
	s.pending.values.putAll(later.values)
	s.pending.undo(slices.Concat(failed.undos, later.undos))
	later.finish(err)
}
