package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// ErrNoHost means that bootd knows no such host.
var ErrNoHost = errors.New("no such host")

// RefusedError is an event that the lifecycle turned down.
type RefusedError struct {
	Reason string
}

func (e *RefusedError) Error() string { return e.Reason }

// Meet records that a machine is booting. arch is empty if it did not say.
func (f *Fleet) Meet(mac boot.MAC, arch boot.Arch) (View, error) {
	// All but the first request of a boot change nothing, and can run side by side.
	f.mu.RLock()
	if r := f.lookup(mac); r != nil && r.stored && r.booted == mac && (arch == "" || arch == r.arch) {
		defer f.mu.RUnlock()
		return f.view(r), nil
	}
	f.mu.RUnlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.meet(mac)
	if r == nil {
		f.warnings.Warn().Stringer("mac", mac).Err(errFull).Msg("no boot file")
		return View{}, errFull
	}
	if arch != "" {
		r.arch = arch
	}
	return f.view(r), nil
}

var errFull = fmt.Errorf("bootd knows %d hosts without a profile, and takes no more: write this one a profile, or `bootd forget` others", MaxHosts)

// Locate records where a host is, so that its fetches reach its timeline.
func (f *Fleet) Locate(mac boot.MAC, address netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.lookup(mac); r != nil {
		f.locate(r, address)
	}
}

// Note adds to the timeline of the host with a MAC.
func (f *Fleet) Note(mac boot.MAC, kind timeline.Kind, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.lookup(mac); r != nil {
		f.note(r, kind, text)
	}
}

// NoteAt adds to the timeline of the host at an address.
func (f *Fleet) NoteAt(address netip.Addr, kind timeline.Kind, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.at(address); r != nil {
		f.note(r, kind, text)
	}
}

// HasProfileAt reports whether the host at an address has a profile.
func (f *Fleet) HasProfileAt(address netip.Addr) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	r := f.at(address)
	return r != nil && f.files.profileOf(r) != nil
}

func (f *Fleet) at(address netip.Addr) *record {
	if l, ok := f.leases.At(address); ok && f.opts.Now().Before(l.Expires) {
		return f.lookup(l.MAC)
	}
	// An installer with a static address fetches before it says who it is.
	if p := f.files.reserved[address]; p != nil && f.byAddress[address] == nil {
		return f.lookup(p.MACs[0])
	}
	return f.byAddress[address]
}

func (f *Fleet) note(r *record, kind timeline.Kind, text string) {
	r.timeline = r.timeline.Add(timeline.Entry{Time: f.opts.Now(), Kind: kind, Text: text})
	f.steps[kind]++
	f.touch(r)
	entry := r.timeline[len(r.timeline)-1]
	if entry.Repeats == 0 {
		if f.feed != nil {
			f.feed.notes = append(f.feed.notes, note{r, entry})
		}
		f.opts.Log.Info().Stringer("mac", r.host.MACs[0]).Str("step", string(kind)).Msg(entry.Text)
	}
	if f.behind[r.host.ID] = f.behind[r.host.ID] || entry.Repeats == 0; !r.stored {
		f.save(r)
	}
}

// step is the one place where a host's lifecycle moves.
func (f *Fleet) step(r *record, e host.Event) host.Outcome {
	next, out := host.Step(r.host, e, f.world(r))
	for _, entry := range out.Notes {
		f.note(r, entry.Kind, entry.Text)
	}
	if out.Changed && out.GoAhead != nil {
		f.attempts++
	}
	if out.Changed {
		f.update(r, next)
	}
	return out
}

// apply runs a step on the host with a MAC, and returns once it is on disk.
// prepare, unless it is nil, may first swap the record for the one it joins.
func (f *Fleet) apply(ctx context.Context, mac boot.MAC, prepare func(*record) *record, e host.Event) (out host.Outcome, err error) {
	err = f.change(ctx, func() error {
		r := f.lookup(mac)
		if r == nil {
			return noHost(mac.String())
		}
		if prepare != nil {
			r = prepare(r)
		}
		before := r.host
		out = f.step(r, e)
		if _, earlier := f.pending.undo[r]; out.Changed && !earlier {
			f.pending.undo[r] = before
		}
		return nil
	})
	switch {
	case err != nil || out.Refusal == "":
		return out, err
	case out.Retry:
		return out, errors.New(out.Refusal)
	}
	return out, &RefusedError{out.Refusal}
}

func (f *Fleet) send(ctx context.Context, mac boot.MAC, e host.Event) error {
	_, err := f.apply(ctx, mac, nil, e)
	return err
}

// Guard decides whether the machine that booted from mac may write a disk. An
// error other than [RefusedError] or [ErrNoHost] may pass.
func (f *Fleet) Guard(ctx context.Context, mac boot.MAC, arch boot.Arch, ticket host.Ticket, inv *inventory.Inventory) (inventory.GoAhead, error) {
	e := host.Guard{Ticket: ticket, Inventory: inv, InstallID: rand.Text(), Config: f.configFor(mac, arch, inv)}
	out, err := f.apply(ctx, mac, func(r *record) *record {
		if !r.host.Finished(ticket) { // a dead URL changes nothing
			r = f.join(r, inv)
			r.booted, r.arch = mac, arch
		}
		return r
	}, e)
	if err != nil {
		return inventory.GoAhead{}, err
	}
	return *out.GoAhead, nil
}

// Report takes the result of a write.
func (f *Fleet) Report(ctx context.Context, mac boot.MAC, ticket host.Ticket, result inventory.Result) error {
	return f.send(ctx, mac, host.Report{Ticket: ticket, Result: result})
}

// Cancel withdraws an order. It alone takes effect while the store does not work,
// or the order would be carried out as soon as that is mended. Even a commit that
// fails removes the order's witness, so Cancel waits for one.
func (f *Fleet) Cancel(ctx context.Context, mac boot.MAC) error {
	c := f.withdraw(mac)
	if c == nil {
		return f.send(ctx, mac, host.Cancel{})
	}
	if err := f.await(ctx, c); err != nil {
		return fmt.Errorf("the order is withdrawn, but if bootd is restarted before that is stored, it shows again as waiting to be confirmed: %w", err)
	}
	return nil
}

// withdraw gives the commit that has the cancelled order, or nil if there was none.
func (f *Fleet) withdraw(mac boot.MAC) *commit {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.lookup(mac)
	if r == nil || r.host.Order == nil {
		return nil
	}
	f.step(r, host.Cancel{})
	for _, c := range []*commit{f.pending, f.writing} {
		if c != nil && c.undo[r].Order != nil {
			before := c.undo[r]
			before.Order = nil
			c.undo[r] = before
		}
	}
	return f.pending
}

// Launch takes a fetch of the script that a view's profile has, which spends its order.
func (f *Fleet) Launch(ctx context.Context, v View) error {
	return f.send(ctx, v.MAC(), host.Launch{Hash: v.Ticket.Hash, Outdated: v.Site.Outdated(v.Profile)})
}

// Rediscover has a host boot discovery once.
func (f *Fleet) Rediscover(ctx context.Context, mac boot.MAC) error {
	return f.send(ctx, mac, host.Rediscover{})
}

// CancelRediscover calls that off.
func (f *Fleet) CancelRediscover(ctx context.Context, mac boot.MAC) error {
	return f.send(ctx, mac, host.Rediscover{Cancel: true})
}

// Replaced frees a host's name and address for the machine that takes over.
func (f *Fleet) Replaced(ctx context.Context, mac, by boot.MAC) error {
	_, err := f.apply(ctx, mac, func(r *record) *record {
		f.endLeases(f.macsOf(r))
		f.locate(r, netip.Addr{})
		return r
	}, host.Replaced{By: by})
	return err
}
