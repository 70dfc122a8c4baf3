package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/store"
)

const (
	reviewInterval = 250 * time.Millisecond
	// storePatience is how long a machine's request waits for a commit.
	storePatience = 3 * time.Second
)

// Run reviews the hosts and expires strangers until ctx ends.
func (f *Fleet) Run(ctx context.Context) error {
	var expiring sync.WaitGroup
	defer expiring.Wait()
	expiring.Go(func() { wait.Until(f.Expire, expiryInterval, ctx.Done()) })
	// The store has logged any failure, and the next review tries again.
	wait.UntilWithContext(ctx, func(ctx context.Context) { _ = f.Review(ctx) }, reviewInterval)
	return nil
}

// Review stores what follows from the time, the profiles and the cluster with no
// event: an order that lapses, `adopt`, `then`, a name that has come free. A view
// shows all but the last at once.
func (f *Fleet) Review(ctx context.Context) error {
	if f.opts.Store.Passive() {
		return nil
	}
	due := f.dueForReview()
	if len(due) == 0 {
		return nil
	}
	return f.review(ctx, due, func(inputs) {})
}

// Stored gives a host's view once all that it shows is in the store. A machine may
// be told to act only on such a view.
func (f *Fleet) Stored(mac boot.MAC) (v View, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	err = f.review(ctx, []boot.MAC{mac}, func(in inputs) {
		if r := f.lookup(in, mac); r != nil {
			v = f.view(in, r)
		}
	})
	switch {
	case err != nil:
		return View{}, fmt.Errorf("cannot store the host: %w", err)
	case v.record == nil:
		return View{}, noHost(mac.String())
	}
	return v, nil
}

// review reviews some hosts, and calls then in the same transaction.
func (f *Fleet) review(ctx context.Context, macs []boot.MAC, then func(inputs)) error {
	var changed []boot.MAC
	err := f.opts.Store.Update(ctx, func(tx *store.Tx) error {
		in := f.inputs()
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, mac := range macs {
			r := f.lookup(in, mac)
			if r == nil || f.hosts[r.id()] == nil {
				continue
			}
			if f.step(tx, in, r, host.Review{}).Changed {
				changed = append(changed, r.id())
				f.reviewing[r.id()]++
			}
			r = f.hosts[r.id()]
			denial := f.claim(tx, r.host)
			if denial != r.denial {
				f.update(tx, r, r.host)
			}
		}
		then(in)
		return nil
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range changed {
		f.reviewing[id]--
		if f.reviewing[id] == 0 {
			delete(f.reviewing, id)
		}
	}
	return err
}

// dueForReview also notes what has become of each host's node.
func (f *Fleet) dueForReview() (due []boot.MAC) {
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	for id, r := range f.hosts {
		f.noteReadiness(in, r)
		if r.denial != (ipam.Denial{}) || f.changesByItself(in, r) {
			due = append(due, id)
		}
	}
	return due
}

// awaitsReview reports whether a host's view shows more than the store has.
func (f *Fleet) awaitsReview(in inputs, r *record) bool {
	return f.reviewing[r.id()] > 0 || f.changesByItself(in, r)
}

func (f *Fleet) changesByItself(in inputs, r *record) bool {
	h, p := &r.host, in.profileOf(r)
	mayChange := h.Order != nil || h.Unguarded || h.KeepEmpty || p != nil && (p.Adopt && h.Installed == nil || p.Successor)
	if !mayChange {
		return false
	}
	_, out := host.Step(r.host, host.Review{}, f.ownWorld(in, r))
	return out.Changed
}
