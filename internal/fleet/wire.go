package fleet

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// The changes in this file are queued: nobody waits for their commit, and they are
// made even while the store is down.

// MaxHosts bounds the hosts without a profile, which anyone on the VLAN can make.
// Each profile adds room for one more, and a host with a profile is always taken.
const MaxHosts = 20_000

// ErrFull means that there is no room for another host without a profile.
var ErrFull = fmt.Errorf("bootd knows %d hosts without a profile, and takes no more: write this one a profile, or `bootd forget` others", MaxHosts)

// Meet records that a machine is booting from a NIC. arch is empty if it did not say.
func (f *Fleet) Meet(mac boot.MAC, arch boot.Arch) (v View, err error) {
	// All but the first request of a boot change nothing, and can run side by side.
	v, err = f.Host(mac)
	if err == nil && v.record.booted == mac && cmp.Or(arch, v.record.arch) == v.record.arch {
		return v, nil
	}
	f.edit(func(tx *store.Tx, in inputs) {
		r := f.lookup(in, mac)
		if r == nil && len(f.hosts) >= MaxHosts+len(in.site.Profiles) {
			f.floodLog.Warn().Stringer("mac", mac).Err(ErrFull).Msg("no boot file")
			v, err = View{}, ErrFull
			return
		}
		r = f.boot(tx, cmp.Or(r, f.newRecord(mac)), mac, arch)
		v, err = f.view(in, r), nil
	})
	return v, err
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
		f.opts.Timelines.Add(r.id(), kind, text)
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
