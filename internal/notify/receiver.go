package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/site/config"
)

const (
	// maxEvents bounds a receiver's queue, and so a post.
	maxEvents = 100
	// warnAfter is how many failures in a row are a problem.
	warnAfter = 3
)

// receiver has one webhook's queue. Each has its own goroutine, so that none waits for another.
type receiver struct {
	hook   config.Webhook
	timing timing
	log    zerolog.Logger
	stop   context.CancelFunc
	// wake is full when the queue may have something.
	wake chan struct{}

	mu    sync.Mutex
	queue batch
	// failures counts those in a row, and lastErr is the last.
	failures int
	lastErr  error
}

// batch is the events of one post, oldest first.
type batch struct {
	events []Event
	// dropped counts those that there was no room for.
	dropped int
}

// then gives b followed by next.
func (b batch) then(next batch) batch {
	return batch{slices.Concat(b.events, next.events), b.dropped + next.dropped}.within(maxEvents)
}

// within drops the oldest events over a limit. Those of hosts go first, as there may be thousands.
func (b batch) within(limit int) batch {
	excess := max(0, len(b.events)-limit)
	kept := batch{dropped: b.dropped + excess}
	for _, e := range b.events {
		if excess > 0 && e.Kind == KindHost {
			excess--
		} else {
			kept.events = append(kept.events, e)
		}
	}
	kept.events = kept.events[excess:]
	return kept
}

// enqueue never waits.
func (r *receiver) enqueue(events []Event) {
	if len(events) == 0 {
		return
	}
	r.mu.Lock()
	r.queue = r.queue.then(batch{events: events})
	r.mu.Unlock()
	r.signal()
}

func (r *receiver) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// run posts all that is queued at once, and then rests, until ctx ends.
func (r *receiver) run(ctx context.Context) {
	rest := r.timing.gap
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
		if r.deliver(ctx) {
			rest = r.timing.gap
		} else {
			rest = min(2*rest, r.timing.maxGap)
			r.signal()
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
	}
}

// deliver makes one attempt. What fails goes back to the head of the queue.
func (r *receiver) deliver(ctx context.Context) (ok bool) {
	r.mu.Lock()
	taken := r.queue
	r.queue = batch{}
	r.mu.Unlock()
	if len(taken.events) == 0 {
		return true
	}
	err := post(ctx, r.hook, taken.message())

	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastErr = err
	if err == nil {
		r.failures = 0
		return true
	}
	if errors.Is(err, errTooLarge) {
		taken = taken.within((len(taken.events) + 1) / 2)
	}
	r.queue = taken.then(r.queue)
	r.failures++
	if r.failures == warnAfter && ctx.Err() == nil {
		r.log.Warn().Err(err).Msg("a webhook of `notify` keeps failing")
	}
	return false
}

// fault is nil unless the receiver keeps failing.
func (r *receiver) fault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures < warnAfter {
		return nil
	}
	return r.lastErr
}
