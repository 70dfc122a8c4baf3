package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// Send steps the host with a MAC, and returns once that is stored. After an error
// other than [RefusedError] or [ErrNoHost], the same call may succeed later.
func (f *Fleet) Send(ctx context.Context, mac boot.MAC, e host.Event) (out host.Outcome, err error) {
	f.awaitMerge(mac)
	err = f.opts.Store.Update(ctx, func(tx *store.Tx) (err error) {
		out, err = f.apply(tx, mac, e)
		return err
	})
	// What a refused event has shown of the machine is stored all the same.
	return out, cmp.Or(err, refusal(out))
}

// SendIn is Send as part of a larger transaction.
func (f *Fleet) SendIn(tx *store.Tx, mac boot.MAC, e host.Event) error {
	out, err := f.apply(tx, mac, e)
	return cmp.Or(err, refusal(out))
}

func refusal(out host.Outcome) error {
	switch {
	case out.Refusal == "":
		return nil
	case out.Retry:
		return errors.New(out.Refusal)
	}
	return &RefusedError{out.Refusal}
}

func (f *Fleet) apply(tx *store.Tx, mac boot.MAC, e host.Event) (host.Outcome, error) {
	in := f.inputs()
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.lookup(in, mac)
	if r == nil {
		return host.Outcome{}, noHost(mac.String())
	}
	switch e := e.(type) {
	case host.Scraped:
		if !f.roomForInventory(tx, in, r, e) {
			f.note(in, r, timeline.KindScrape, noRoom)
			return host.Outcome{Refusal: noRoom}, nil
		}
		return f.arrive(tx, in, r, host.Arrival{From: e.From, Inventory: e.Inventory}, e), nil
	case Guard:
		if !r.host.Finished(e.Ticket) { // A dead URL changes nothing.
			r = f.boot(tx, r, mac, e.Arch)
			return f.arrive(tx, in, r, host.Arrival{From: e.From, Inventory: e.Inventory, FromGuard: true}, e), nil
		}
	case host.EraseGuard:
		if r.host.AwaitsEraseGuard(e.Ticket) { // A dead URL changes nothing.
			return f.arrive(tx, in, r, host.Arrival{From: e.From, Inventory: e.Inventory, FromGuard: true}, e), nil
		}
	case host.Replaced, host.Removed:
		f.opts.IPAM.Evict(tx, f.macsOf(in, r))
	}
	return f.step(tx, in, r, e), nil
}

// arrive steps a host with an event that brings an inventory, unless that is
// another machine's.
func (f *Fleet) arrive(tx *store.Tx, in inputs, r *record, arrival host.Arrival, e host.Event) host.Outcome {
	out := f.step(tx, in, r, arrival)
	if out.Refusal != "" {
		return out
	}
	r = cmp.Or(f.hosts[r.id()], r)
	joined := f.join(tx, in, r, arrival.Inventory)
	if joined.id() == r.id() && in.profileOf(joined) == in.profileOf(r) {
		return f.step(tx, in, joined, e)
	}
	// The host that it has turned out to be may expect another TPM.
	joined = f.boot(tx, joined, cmp.Or(r.booted, r.id()), r.arch)
	out = f.step(tx, in, joined, arrival)
	if out.Refusal != "" {
		return out
	}
	return f.step(tx, in, f.hosts[joined.id()], e)
}

// Guard is the guard's question, from a kernel of an architecture.
type Guard struct {
	host.Guard
	Arch boot.Arch
}

// step is the one place where a host's lifecycle moves.
func (f *Fleet) step(tx *store.Tx, in inputs, r *record, e host.Event) host.Outcome {
	next, out := host.Step(r.host, e, f.world(in, r))
	for _, entry := range out.Notes {
		f.note(in, r, entry.Kind, entry.Text)
	}
	if out.Changed || len(out.Notes) > 0 && f.hosts[r.id()] == nil {
		f.update(tx, r, next)
		f.opts.Timelines.Save(tx, r.id())
	}
	if out.Changed && out.GoAhead != nil {
		f.goAheads.Add(1)
	}
	return out
}

// Cancel withdraws an order. It alone takes effect while the store is down, or
// the order would be carried out as soon as that is mended.
func (f *Fleet) Cancel(ctx context.Context, mac boot.MAC) error {
	for {
		_, err := f.Send(ctx, mac, host.Cancel{})
		if _, refused := errors.AsType[*RefusedError](err); err == nil || refused || errors.Is(err, ErrNoHost) || ctx.Err() != nil {
			return err
		}
		down, withdrawn := false, false
		commit := f.opts.Store.Queue(func(tx *store.Tx) {
			// While the store is down, no change is in flight whose undoing could bring the order back.
			down = f.opts.Store.Down() != nil
			if down {
				withdrawn = f.SendIn(tx, mac, host.Cancel{}) == nil
			}
		})
		if !down {
			continue
		}
		if !withdrawn {
			return err
		}
		// Even a commit that fails removes the order's marker.
		err = commit.Wait(ctx)
		if err != nil && f.opts.Store.IsShared() {
			return fmt.Errorf("the order is withdrawn on this box alone, and one that takes over before that is stored would carry it out: cancel it again once the store works: %w", err)
		}
		if err != nil {
			return fmt.Errorf("the order is withdrawn, but if bootd is restarted before that is stored, it shows again as waiting to be confirmed: %w", err)
		}
		return nil
	}
}

// Forget drops a host with its order, timeline and leases, or the lease of a MAC
// that is no host. It retires the name and the address of its install, and
// touches neither the machine nor its profile.
func (f *Fleet) Forget(ctx context.Context, mac boot.MAC) error {
	err := f.opts.Store.Update(ctx, func(tx *store.Tx) error {
		in := f.inputs()
		f.mu.Lock()
		defer f.mu.Unlock()
		r := f.lookup(in, mac)
		if r == nil {
			if !f.opts.IPAM.Evict(tx, []boot.MAC{mac}) {
				return noHost(mac.String())
			}
			return nil
		}
		macs := f.macsOf(in, r)
		f.opts.IPAM.Evict(tx, macs)
		f.forget(tx, r, macs)
		return nil
	})
	if err == nil {
		f.opts.Log.Info().Stringer("mac", mac).Msg("forgotten")
	}
	return err
}

// forget drops a host, and keeps its install number for each of its MACs.
func (f *Fleet) forget(tx *store.Tx, r *record, macs []boot.MAC) {
	f.drop(tx, r)
	// These need no undoing: only a new record reads them, and a higher one does no harm.
	for _, mac := range macs {
		if r.host.Number > f.numbers[mac] {
			f.numbers[mac] = r.host.Number
			f.numberTable.Put(tx, mac.String(), r.host.Number)
		}
	}
}
