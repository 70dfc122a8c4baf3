// Package etcd keeps the store in etcd, where the boxes of a group share it. It elects
// nobody: keepalived gives one box the address, and that box then takes the store.
package etcd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

const (
	// silence is how long the head stays unchanged before its writer counts as gone. A
	// store commits twice a second, even when it is idle.
	silence = 1500 * time.Millisecond
	// leastTerm is how long a writer keeps the store while two boxes hold the address.
	leastTerm = 2 * time.Second
	// witnessTime is how long it counts that a box has seen another write.
	witnessTime = time.Minute
)

// Options are a backend's surroundings.
type Options struct {
	Settings *config.Etcd
	// Dir is the state directory, which gets a copy of the keys.
	Dir string
	// Self gives this box as it is now. Its name must not change.
	Self func() Box
	// Requests counts what machines have asked of this box.
	Requests func() uint64
	Log      zerolog.Logger
}

// Backend is a [store.Shared] in etcd. One goroutine may use it, while any may call
// Status and Database.
type Backend struct {
	opts   Options
	log    log
	status atomic.Pointer[Status]

	// term is the one in which this box writes, or "".
	term string
	// lost has the records that this box last saw, if etcd has come back empty since.
	lost store.Records
	// copied is the log's count of changes at the last Copy.
	copied uint64
	// requests is the count at the last Load.
	requests uint64
	// These are the last times that the log was read, that its head had changed, that its
	// term had, and that another box was seen to write it.
	syncedAt, beatAt, termAt, witnessedAt time.Time

	boxes       []announcement
	announcedAt time.Time
	compactor   compactor
}

// New gives a backend that has not yet asked etcd anything.
func New(opts Options) *Backend {
	b := &Backend{opts: opts, log: log{client: &client{settings: opts.Settings}}}
	b.status.Store(&Status{})
	return b
}

func (b *Backend) site() Site { return Site{b.opts.Settings, b.opts.Dir} }

// Load implements [store.Backend]. It takes the store if this box is to serve.
func (b *Backend) Load() (records store.Records, key []byte, err error) {
	err = b.load()
	b.publish(err)
	if err != nil {
		return nil, nil, err
	}
	records = b.log.snapshot()
	return records, records[keys][store.KeyFile], nil
}

func (b *Backend) load() error {
	b.term = ""
	if err := b.site().checkPrefix(); err != nil {
		return err
	}
	if err := b.follow(); err != nil {
		return err
	}
	if err := b.site().checkUsable(b.log.head, b.opts.Self().Serves); err != nil {
		return err
	}
	if err := b.site().saveKeys(b.log.records); err != nil {
		return err
	}
	if err := b.announce(); err != nil {
		return err
	}
	if !b.shouldClaim() {
		return b.standby()
	}
	return b.claim()
}

// follow reads what other boxes have written.
func (b *Backend) follow() error {
	before, records := b.log.head, b.log.records
	if err := b.log.sync(); err != nil {
		return err
	}
	after, now := b.log.head, time.Now()
	switch {
	case after.Last > 0:
		b.lost = nil
	case before.Last > 0:
		b.lost = records
	}
	if after.Beat != before.Beat {
		b.beatAt = now
	}
	if after.Term != before.Term {
		b.termAt = now
	}
	// Only a write that this box saw arrive shows that the store is no restored copy. Its own
	// do not count, nor does a claim whose doubts are not stored yet.
	switch {
	case after.Beat < before.Beat:
		b.opts.Log.Warn().Msg("the store in etcd has gone back to an earlier state")
		b.witnessedAt = time.Time{}
	case b.wroteLast():
	case after.State == claimed:
		b.witnessedAt = time.Time{}
	case after.Beat > before.Beat && now.Sub(b.syncedAt) < witnessTime:
		b.witnessedAt = now
	}
	b.syncedAt = now
	return nil
}

func (b *Backend) wroteLast() bool { return b.log.head.Writer.Address == b.opts.Self().Address }

// otherWrites reports whether another box has the store, and is at work.
func (b *Backend) otherWrites() bool {
	state := b.log.head.State
	return (state == claimed || state == writing) && !b.wroteLast() && time.Since(b.beatAt) < silence
}

// shouldClaim takes the store from a working box only if machines ask this one. When the
// network parts two boxes, each holds the address, and nothing else tells which is cut off.
func (b *Backend) shouldClaim() bool {
	before := b.requests
	b.requests = b.opts.Requests()
	asked := b.requests != before && time.Since(b.termAt) > leastTerm
	return b.opts.Self().HoldsAddress && (!b.otherWrites() || asked)
}

func (b *Backend) claim() error {
	next, self := b.log.head, b.opts.Self()
	next.Term, next.Writer, next.Serves, next.State = rand.Text(), self.Name, self.Serves, claimed
	err := b.log.write(next)
	if err == nil && len(b.log.records[keys]) == 0 {
		err = b.refill()
	}
	if errors.Is(err, errFenced) {
		return b.standby()
	}
	if err == nil {
		b.term = next.Term
	}
	return err
}

// refill gives an etcd that has lost the store what this box has of it. After a restart of
// bootd that is only the keys, and the store then takes its recovery copy.
func (b *Backend) refill() error {
	records, err := readKeys(b.opts.Dir)
	if err != nil {
		return err
	}
	records.Apply(b.lost)
	records.DoubtAll()
	b.opts.Log.Warn().Msg("etcd has lost the store, and this box fills it again")
	return b.log.commit(records, claimed)
}

func (b *Backend) standby() error {
	if b.otherWrites() {
		return fmt.Errorf("%w, and %s is active", store.ErrStandby, b.log.head.Writer)
	}
	return fmt.Errorf("%w, and no box is active", store.ErrStandby)
}

// Commit implements [store.Backend].
func (b *Backend) Commit(change store.Records) error {
	err := b.commit(change)
	if err == nil {
		// The change is stored whatever becomes of these, and they are tried again.
		_ = b.announce()
		_ = b.compactor.run(&b.log)
	}
	b.publish(err)
	return err
}

func (b *Backend) commit(change store.Records) error {
	switch {
	case b.term == "":
		return b.standby()
	case b.opts.Self().HoldsAddress:
		return b.write(change, writing)
	}
	// The box that has the address now need not wait for silence.
	err := b.write(change, released)
	b.term = ""
	if err != nil {
		return b.standby()
	}
	return nil
}

// write commits within this box's term.
func (b *Backend) write(change store.Records, then state) error {
	for {
		beat := b.log.head.Beat
		if err := b.log.commit(change, then); !errors.Is(err, errFenced) {
			return err
		}
		if err := b.follow(); err != nil {
			return err
		}
		// What is in the way may be an own write that was reported as failed.
		if b.log.head.Term != b.term || b.log.head.Beat <= beat {
			b.term = ""
			return b.standby()
		}
	}
}

// HasNews implements [store.Shared].
func (b *Backend) HasNews() bool { return b.copied != b.log.changes && b.lost == nil }

// Copy implements [store.Shared].
func (b *Backend) Copy() store.Records {
	b.copied = b.log.changes
	return b.log.snapshot()
}

// Witnessed implements [store.Shared].
func (b *Backend) Witnessed() bool { return time.Since(b.witnessedAt) < witnessTime }

// Close hands the store over. If etcd does not answer, the other boxes notice the silence.
func (b *Backend) Close() error {
	defer b.log.close()
	if !b.Status().Works(silence) {
		return nil
	}
	if b.term != "" && b.log.head.State == writing {
		_ = b.write(nil, released)
	}
	_ = b.leave()
	return nil
}

// Database gives the store as a bbolt file, for a backup.
func (b *Backend) Database() ([]byte, error) {
	if status := b.Status(); !status.Writes && !status.Works(witnessTime) {
		return nil, errors.New("this box cannot read the store in etcd, so its copy may be old: take the backup on the active box")
	}
	records := b.log.snapshot()
	if len(records) == 0 {
		return nil, b.site().errEmpty()
	}
	return asDatabase(b.opts.Dir, records)
}
