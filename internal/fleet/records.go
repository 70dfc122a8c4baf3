package fleet

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

const (
	// MaxHosts bounds the hosts without a profile, which anyone on the VLAN can
	// make. Hosts with profiles are always taken.
	MaxHosts = 20_000
	maxMACs  = 64
)

// record is a host, and what is known of it only in memory.
type record struct {
	host     host.Host
	timeline timeline.Entries
	// stored is false for a host that only a profile tells of.
	stored bool
	// address is where the machine was last heard from.
	address netip.Addr
	// booted is the NIC that it last booted from, if it has.
	booted boot.MAC
	// arch is what its firmware last said.
	arch   boot.Arch
	scrape scrapeState
	// restartedFor is the last order for which a restart was tried.
	restartedFor *host.Order
}

func (r *record) bootMAC() boot.MAC { return cmp.Or(r.booted, r.host.MACs[0]) }

// keepers has the hosts that keep each name or address through an install.
type keepers[K comparable] map[K][]*record

func (k keepers[K]) add(key K, r *record) {
	var zero K
	if key != zero {
		k[key] = append(k[key], r)
	}
}

func (k keepers[K]) remove(key K, r *record) {
	if k[key] = slices.DeleteFunc(k[key], func(o *record) bool { return o == r }); len(k[key]) == 0 {
		delete(k, key)
	}
}

// other gives a keeper of key that is not r, or nil.
func (k keepers[K]) other(key K, r *record) *record {
	if i := slices.IndexFunc(k[key], func(o *record) bool { return o != r }); i >= 0 {
		return k[key][i]
	}
	return nil
}

func (f *Fleet) add(r *record) {
	f.touch(r)
	f.hosts[r.host.ID] = r
	for _, mac := range r.host.MACs {
		f.byMAC[mac] = r
	}
	kept, _ := r.host.Kept()
	f.keptNames.add(kept.Hostname, r)
	f.keptIPs.add(kept.IP, r)
}

func (f *Fleet) unlink(r *record) {
	f.touch(r)
	delete(f.hosts, r.host.ID)
	for _, mac := range r.host.MACs {
		delete(f.byMAC, mac)
	}
	kept, _ := r.host.Kept()
	f.keptNames.remove(kept.Hostname, r)
	f.keptIPs.remove(kept.IP, r)
}

// update replaces a record's host and queues it for the next commit.
func (f *Fleet) update(r *record, h host.Host) {
	before, _ := r.host.Kept()
	if after, _ := h.Kept(); before != after || r.host.Order != h.Order || r.host.Installed != h.Installed || len(r.host.MACs) != len(h.MACs) {
		f.outdateDirectory()
	}
	f.unlink(r)
	r.host = h
	f.add(r)
	f.save(r)
	f.markDraft(h.ID)
}

// drop removes a host from memory and from the store.
func (f *Fleet) drop(r *record) {
	id := r.host.ID
	f.unlink(r)
	f.locate(r, netip.Addr{})
	delete(f.behind, id)
	if r.stored {
		f.pending.Hosts[id], f.pending.Timelines[id] = nil, nil
		f.markDraft(id)
	}
}

// lookup also finds a host by a MAC that only its profile lists. That link is
// not stored, so a mistyped MAC can be taken out again.
func (f *Fleet) lookup(mac boot.MAC) *record {
	if r := f.byMAC[mac]; r != nil {
		return r
	}
	if p := f.files.ByMAC[mac]; p != nil {
		for _, sibling := range p.MACs {
			if r := f.byMAC[sibling]; r != nil {
				return r
			}
		}
	}
	return nil
}

// create goes on from the install number of a forgotten host, so that the URLs
// of its installs stay dead.
func (f *Fleet) create(mac boot.MAC) *record {
	r := &record{host: host.New(mac)}
	if number := f.retired[mac]; number != nil {
		r.host.Number = *number
	}
	f.add(r)
	return r
}

// meet gives the record of a machine that has shown itself, or nil when there
// is no room for it.
func (f *Fleet) meet(mac boot.MAC) *record {
	r := f.lookup(mac)
	if r == nil && len(f.hosts) < MaxHosts+len(f.files.Profiles) {
		r = f.create(mac)
	}
	if r == nil {
		return nil
	}
	if r.booted = mac; !r.stored {
		f.save(r)
	}
	return r
}

func (f *Fleet) locate(r *record, address netip.Addr) {
	if f.byAddress[r.address] == r {
		delete(f.byAddress, r.address)
	}
	if previous := f.byAddress[address]; previous != nil {
		previous.address = netip.Addr{}
		f.touch(previous)
	}
	f.touch(r)
	if r.address = address; address.IsValid() {
		f.byAddress[address] = r
	}
}

// join makes one host of all the MACs in an inventory, and gives that host.
//
// Another host is the same machine only if the MAC that it was first known by
// is in the inventory, and a profile is its own only by its first MAC. A later
// one proves nothing: cards move, and the USB NICs of some BMCs have the same
// MAC in every server.
func (f *Fleet) join(r *record, inv *inventory.Inventory) *record {
	for _, nic := range inv.Interfaces {
		mac, err := boot.ParseMAC(nic.MAC)
		if err != nil || !mac.IsUnicast() || len(r.host.MACs) >= maxMACs {
			continue
		}
		if p := f.files.ByMAC[mac]; p != nil && p != f.files.profileOf(r) && !describes(inv, p.MACs[0]) {
			continue
		}
		switch other := f.byMAC[mac]; {
		case other == nil:
			h := r.host
			h.MACs = append(slices.Clone(h.MACs), mac)
			f.update(r, h)
		case other == r || other.host.MACs[0] != mac:
		case !hasHistory(other.host):
			f.merge(r, other)
		case !hasHistory(r.host):
			f.merge(other, r)
			r = other
		}
	}
	return r
}

func hasHistory(h host.Host) bool { return h.Installed != nil || h.Write != nil }

func (f *Fleet) merge(into, from *record) {
	h := into.host
	h.MACs = slices.Concat(h.MACs, from.host.MACs)
	// An order given for what looked like a bare machine must not reach an install.
	if h.Order == nil && !hasHistory(h) {
		h.Order = from.host.Order
	}
	entries := slices.Concat(into.timeline, from.timeline)
	slices.SortStableFunc(entries, func(a, b timeline.Entry) int { return a.Time.Compare(b.Time) })
	into.timeline = entries[max(0, len(entries)-timeline.MaxEntries):]
	address := from.address
	f.drop(from)
	if !into.address.IsValid() {
		f.locate(into, address)
	}
	f.update(into, h)
}
