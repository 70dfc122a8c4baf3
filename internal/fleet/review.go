package fleet

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

const reviewInterval = 250 * time.Millisecond

// Run reviews the hosts until ctx ends.
func (f *Fleet) Run(ctx context.Context) error {
	// The store has logged any failure, and the next review tries again.
	wait.UntilWithContext(ctx, func(ctx context.Context) { _ = f.Review(ctx) }, reviewInterval)
	return nil
}

// Review stores what follows from the time, the profiles and the cluster with no
// event: an order that lapses, `adopt`, `then`, a name that has come free. A view
// shows all but the last at once.
func (f *Fleet) Review(ctx context.Context) error {
	due := f.dueForReview()
	if len(due) == 0 {
		return nil
	}
	return f.opts.Store.Update(ctx, func(tx *store.Tx) error {
		in := f.inputs()
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, id := range due {
			if f.hosts[id] == nil {
				continue
			}
			f.step(tx, in, f.hosts[id], host.Review{})
			r := f.hosts[id]
			denial := f.claim(tx, r.host)
			if denial != r.denial {
				f.update(tx, r, r.host)
			}
		}
		return nil
	})
}

// dueForReview also notes each host that has joined its cluster.
func (f *Fleet) dueForReview() (due []boot.MAC) {
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	for id, r := range f.hosts {
		h, p := &r.host, in.profileOf(r)
		ready := h.Installed != nil && in.cluster.Ready[h.Installed.Hostname]
		if ready && !f.opts.Timelines.Of(id).Joined() && f.view(in, r).State == boot.StateJoined {
			f.opts.Timelines.Add(id, timeline.KindJoined, "joined the cluster as a Ready node")
		}
		mayChange := h.Order != nil || h.Unguarded || p != nil && (p.Adopt && h.Installed == nil || p.Successor)
		if r.denial != (ipam.Denial{}) || mayChange && f.changesByItself(in, r) {
			due = append(due, id)
		}
	}
	return due
}

func (f *Fleet) changesByItself(in inputs, r *record) bool {
	_, out := host.Step(r.host, host.Review{}, f.ownWorld(in, r))
	return out.Changed
}
