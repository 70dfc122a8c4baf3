package fleet

import (
	"cmp"
	"errors"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// The changes in this file are queued: as a rule nobody waits for their commit, and
// they are made even while the store is down.

// Meet records that a machine is booting from a NIC. arch is empty if it did not say.
// The machine will act on the view, so Meet waits for the store in the rare case
// that the view shows the result of a review that is not stored yet.
func (f *Fleet) Meet(mac boot.MAC, arch boot.Arch) (View, error) {
	v, unstored, err := f.meetAgain(mac, arch)
	if errors.Is(err, errFirstRequest) {
		v, unstored, err = f.meetFirst(mac, arch)
	}
	if err != nil {
		return View{}, err
	}
	f.strangers.hear(v.record.id())
	if unstored && !v.StoreDown {
		return f.Stored(mac)
	}
	return v, nil
}

var errFirstRequest = errors.New("the first request of a boot")

// meetAgain is for all but the first request of a boot. Those change nothing, and
// can run side by side.
func (f *Fleet) meetAgain(mac boot.MAC, arch boot.Arch) (v View, unstored bool, err error) {
	f.awaitMergeIf(mac, mayInstall)
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	r := f.lookup(in, mac)
	switch {
	case in.ignores(r):
		return View{}, false, f.ignored.add(mac)
	case r == nil || r.booted != mac || cmp.Or(arch, r.arch) != r.arch:
		return View{}, false, errFirstRequest
	}
	return f.view(in, r), f.awaitsReview(in, r), nil
}

func (f *Fleet) meetFirst(mac boot.MAC, arch boot.Arch) (v View, unstored bool, err error) {
	f.edit(func(tx *store.Tx, in inputs) {
		r := f.lookup(in, mac)
		if r == nil && !f.roomForHost(tx, in, mac) {
			f.floodLog.Warn().Stringer("mac", mac).Err(ErrFull).Msg("no boot file")
			err = ErrFull
			return
		}
		r = f.boot(tx, cmp.Or(r, f.newRecord(mac)), mac, arch)
		f.sortStrangers(in)
		v, unstored = f.view(in, r), f.awaitsReview(in, r)
	})
	return v, unstored, err
}

// Netboot records a host's DHCP request for a boot file.
func (f *Fleet) Netboot(v View, e host.Netboot) {
	if _, changed := v.Host.AfterNetboot(e); !changed {
		return
	}
	f.edit(func(tx *store.Tx, _ inputs) {
		r := f.hosts[v.record.id()]
		if r == nil {
			return
		}
		next := *r
		next.host, _ = r.host.AfterNetboot(e)
		if next.host.Claimant != r.host.Claimant {
			f.opts.Timelines.Add(r.id(), timeline.KindIdentity, next.host.SecondClaimant().Cause)
		}
		f.put(tx, r.id(), &next)
	})
}

// boot gives the record of a host that has booted from a NIC.
func (f *Fleet) boot(tx *store.Tx, r *record, nic boot.MAC, arch boot.Arch) *record {
	next := *r
	next.booted, next.arch = nic, cmp.Or(arch, r.arch)
	if f.hosts[r.id()] == nil {
		f.hostTable.Put(tx, r.host.ID, r.host)
	}
	f.index(r.id(), &next)
	return &next
}

// edit makes a change that nobody waits for, and that is not undone.
func (f *Fleet) edit(change func(*store.Tx, inputs)) *store.Commit {
	return f.opts.Store.Queue(func(tx *store.Tx) {
		in := f.inputs()
		f.mu.Lock()
		defer f.mu.Unlock()
		change(tx, in)
	})
}

// Note adds to the timeline of the host with a MAC, if there is one.
func (f *Fleet) Note(mac boot.MAC, kind timeline.Kind, text string) {
	in := f.inputs()
	f.mu.RLock()
	r := f.lookup(in, mac)
	stored := r != nil && f.hosts[r.id()] != nil
	if stored {
		f.strangers.hear(r.id())
		f.note(in, r, kind, text)
	}
	f.mu.RUnlock()
	if r == nil || stored {
		return
	}
	f.edit(func(tx *store.Tx, in inputs) {
		if r := f.lookup(in, mac); r != nil {
			f.put(tx, r.id(), r)
			f.opts.Timelines.Add(r.id(), kind, text)
		}
	})
}

// NoteAt adds to the timeline of the host at an address, if there is one.
func (f *Fleet) NoteAt(address netip.Addr, kind timeline.Kind, text string) {
	if mac, ok := f.opts.IPAM.At(address); ok {
		f.Note(mac, kind, text)
	}
}

// Restarted records that a machine has been restarted, switched or seen to boot
// since its order was placed, so that nobody restarts it for that order again.
func (f *Fleet) Restarted(v View) {
	if !v.Host.Ordered() || v.Host.Order.Restarted {
		return
	}
	f.edit(func(tx *store.Tx, _ inputs) {
		r := f.hosts[v.record.id()]
		if r == nil || r.host.Order == nil || r.host.Order.ID != v.Host.Order.ID {
			return
		}
		next, order := *r, *r.host.Order
		order.Restarted, next.host.Order = true, &order
		f.put(tx, r.id(), &next)
	}).Start()
}

// Brief is the little of a host that every packet may ask for.
type Brief struct {
	// MACs starts with the one that its timeline goes by.
	MACs                []boot.MAC
	Ordered, HasProfile bool
}

// Brief gives the host with a MAC, at far less cost than a view.
func (f *Fleet) Brief(mac boot.MAC) (Brief, bool) {
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	r := f.lookup(in, mac)
	if r == nil {
		return Brief{MACs: []boot.MAC{mac}}, false
	}
	return Brief{f.macsOf(in, r), r.host.Ordered(), in.profileOf(r) != nil}, true
}

// BriefAt gives the host at an address.
func (f *Fleet) BriefAt(address netip.Addr) (Brief, bool) {
	if mac, ok := f.opts.IPAM.At(address); ok {
		return f.Brief(mac)
	}
	return Brief{}, false
}
