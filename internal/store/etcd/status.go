package etcd

import (
	"errors"
	"time"

	"github.com/bootd/bootd/internal/store"
)

// election is how long etcd may give no answer when it has only lost its leader.
const election = 3 * time.Second

// Status is the group as one box last saw it.
type Status struct {
	// Writes is true if this box has the store, as far as it knows.
	Writes bool
	// Active is the box that has the store, or nil if none is known to.
	Active *Name
	// Boxes are those that run, in the order of their keys.
	Boxes []Box
	// WorkedAt is when etcd last did what this box asked, and WorksSince when that began
	// after the last gap that was longer than an election.
	WorkedAt, WorksSince time.Time
}

// Works reports whether etcd has done what this box asked within a time.
func (s Status) Works(within time.Duration) bool { return time.Since(s.WorkedAt) < within }

// Status gives the group as it was at the last Load or Commit.
func (b *Backend) Status() Status { return *b.status.Load() }

// publish takes the outcome of a Load or a Commit.
func (b *Backend) publish(outcome error) {
	last := b.Status()
	next := Status{Writes: b.term != "", WorkedAt: last.WorkedAt, WorksSince: last.WorksSince}
	worked := outcome == nil || errors.Is(outcome, store.ErrStandby)
	if worked {
		next.Boxes, next.WorkedAt = asOf(b.log.head.Term, b.boxes), time.Now()
	}
	if worked && !last.Works(election) {
		next.WorksSince = next.WorkedAt
	}
	if worked && (next.Writes || b.otherWrites()) {
		next.Active = new(b.log.head.Writer)
	}
	b.status.Store(&next)
	switch {
	case next.Writes && !last.Writes:
		b.opts.Log.Info().Msg("this box is active")
	case last.Writes && !next.Writes:
		b.opts.Log.Warn().Msg(b.standby().Error())
	}
}
