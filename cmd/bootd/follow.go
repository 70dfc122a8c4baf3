package main

import (
	"context"
	"errors"
	"time"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
)

const (
	pollInterval = 500 * time.Millisecond
	outage       = "bootd does not answer; waiting for it to come back"
)

// follow passes on bootd's events until ctx ends or handle fails. With no bootd
// at the start the mistake is the operator's. Later it is a restart: lost is
// called once, and the events begin again with the list of hosts.
func (a *app) follow(ctx context.Context, handle func(admin.Event) error, lost func()) error {
	for everHeard := false; ; {
		heard := false
		err := a.client().Events(ctx, func(e admin.Event) error {
			heard, everHeard = true, true
			return handle(e)
		})
		if !everHeard || !errors.Is(err, client.ErrNotRunning) {
			return err
		}
		if heard {
			lost()
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// repeat calls do at once and then at intervals, until ctx ends.
func repeat(ctx context.Context, interval time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}
