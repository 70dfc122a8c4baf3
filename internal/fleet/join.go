package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

const maxMACs, maxDenials = 64, 16

// join makes one host of all the MACs in an inventory, and gives its record.
//
// Another host is the same machine only if the MAC that it was first known by
// is in the inventory, or if the machine has its install and a new NIC. A profile
// is the machine's only by its first MAC. A later one proves nothing: cards move,
// and the USB NICs of some BMCs have the same MAC in every server. As any machine can
// list any MAC, the other host must also find the machine believable.
func (f *Fleet) join(tx *store.Tx, in inputs, r *record, inv *inventory.Inventory) *record {
	var macs []boot.MAC
	listed := map[boot.MAC]bool{}
	for _, nic := range inv.Interfaces {
		mac, err := boot.ParseMAC(nic.MAC)
		if err == nil && mac.IsUnicast() && !listed[mac] {
			macs, listed[mac] = append(macs, mac), true
		}
	}
	// Each denial compares two inventories, so a few end the search.
	denials := 0
	for _, mac := range macs {
		if denials == maxDenials || len(r.host.MACs) >= maxMACs || slices.Contains(r.host.MACs, mac) {
			continue
		}
		if p := in.site.ByMAC[mac]; p != nil && p != in.profileOf(r) && !listed[p.MACs[0]] {
			continue
		}
		switch other := f.lookup(in, mac); {
		case other == nil || other.id() == r.id():
			h := r.host
			h.MACs = append(slices.Clone(h.MACs), mac)
			r = f.update(tx, r, h)
		case other.id() != mac:
		case !other.host.MayBe(r.host, inv, in.profileOf(other) != nil && in.profileOf(other) != in.profileOf(r)):
			denials++
			f.note(in, r, timeline.KindDenied, fmt.Sprintf("it lists the NIC %s of another host, and is not shown to be that machine", mac))
		case !hasInstalled(other.host):
			r = f.merge(tx, in, r, other)
		case !hasInstalled(r.host):
			r = f.merge(tx, in, other, r)
		}
	}
	if old := f.withNewNIC(r, inv); old != nil {
		f.note(in, old, timeline.KindHardware, "known by its stamp and its disk under the new MAC "+r.id().String())
		r = f.merge(tx, in, old, r)
	}
	return r
}

// withNewNIC gives the installed host that a seemingly new machine is, or nil.
func (f *Fleet) withNewNIC(r *record, inv *inventory.Inventory) *record {
	stamped := map[string]bool{}
	for _, d := range inv.Disks {
		if d.Stamp != nil {
			stamped[d.Stamp.InstallID] = true
		}
	}
	if len(stamped) == 0 || hasInstalled(r.host) {
		return nil
	}
	for _, other := range f.hosts {
		if other.host.Installed != nil && stamped[other.host.Installed.ID] && other.host.Recognises(inv) && len(other.host.MACs)+len(r.host.MACs) <= 2*maxMACs {
			return other
		}
	}
	return nil
}

func hasInstalled(h host.Host) bool { return h.Installed != nil || h.Write != nil }

func (f *Fleet) merge(tx *store.Tx, in inputs, into, from *record) *record {
	h := into.host
	h.MACs = slices.Concat(h.MACs, from.host.MACs)
	h.Netbooted = h.Netbooted || from.host.Netbooted
	// What is pinned for a host with a profile must outlast its joining a newcomer.
	if !hasInstalled(h) {
		h.Pins = cmp.Or(from.host.Pins, h.Pins)
	}
	h.Pins.BMC = cmp.Or(into.host.Pins.BMC, from.host.Pins.BMC)
	// An order given for what looked like a bare machine must not reach an install.
	if h.Order == nil && !hasInstalled(h) {
		h.Order = from.host.Order
	}
	h.Erasures = slices.Concat(from.host.Erasures, h.Erasures)
	f.opts.Timelines.Merge(into.id(), from.id())
	f.drop(tx, from)
	merged := f.update(tx, into, h)
	f.shortenTimeline(in, merged)
	return merged
}
