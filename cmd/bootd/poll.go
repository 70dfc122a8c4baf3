package main

import (
	"context"
	"time"
)

// pollInterval is the pause after an answer, so a slow bootd is asked less often.
const pollInterval = 500 * time.Millisecond

// poll passes done the first value and then each one that fetch gives, until done
// returns true or ctx ends. While bootd does not answer, done gets the last value
// again with away set. It returns what done got last.
func poll[T any](ctx context.Context, first T, fetch func(context.Context) (T, error), done func(value T, away bool) bool) (last T, away bool) {
	last = first
	for !done(last, away) {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
		next, err := fetch(ctx)
		if ctx.Err() != nil {
			break
		}
		away = err != nil
		if !away {
			last = next
		}
	}
	return last, away
}
