package fleet

import (
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// The functions in this file need f.mu unless they take it, and those with a
// transaction need it for writing.

// record is a host, and what is known of it only in memory. It is replaced, and
// never changed in place.
type record struct {
	host host.Host
	// denial says what of its install's name and address it does not have.
	denial ipam.Denial
	// booted is the NIC that it last booted from, and arch what its firmware said.
	booted boot.MAC
	arch   boot.Arch
}

// id is the MAC that the host was first known by.
func (r *record) id() boot.MAC { return r.host.MACs[0] }

func (f *Fleet) loadNumbers(_ *store.Tx, stored map[string]uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.numbers = map[boot.MAC]uint32{}
	for key, number := range stored {
		if mac, err := boot.ParseMAC(key); err == nil {
			f.numbers[mac] = number
		}
	}
}

// loadHosts also makes the installed allocations agree with the hosts, as a store
// of format 1 has none, and the recovery copy has no install that is under way.
func (f *Fleet) loadHosts(tx *store.Tx, stored map[string]host.Host) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.hosts {
		f.strangers.changed[id] = struct{}{}
	}
	f.hosts, f.byMAC = map[boot.MAC]*record{}, map[boot.MAC]*record{}
	allocated := f.opts.IPAM.InstalledHosts()
	for id := range allocated {
		if _, known := stored[id.Dashes()]; !known {
			f.claim(tx, host.New(id))
		}
	}
	names := map[string]int{}
	for _, h := range stored {
		names[h.Claim().Hostname]++
	}
	for _, h := range stored {
		r, name := &record{host: h}, h.Claim().Hostname
		// Format 1 let two hosts have one name. The first review gives it to the one
		// whose profile has it.
		if name != "" && names[name] > 1 && !allocated[r.id()] {
			r.denial = ipam.Denial{Hostname: "so has another", Address: "so may another"}
		} else {
			r.denial = f.claim(tx, h)
		}
		f.index(r.id(), r)
	}
}

// doubt takes a consent away that may have come back with an old copy of the store.
func (f *Fleet) doubt(h host.Host, consent string) host.Host {
	if (h.Ordered() || h.EraseOrdered()) && h.Order.ID == consent {
		f.opts.Timelines.Add(h.MACs[0], timeline.KindOrder, "the order waits to be confirmed: this box has restarted, or its files were restored or copied")
	}
	return h.Doubt(consent)
}

// lookup gives the record of the host with a MAC, or nil. It also finds one by a
// MAC that only its profile lists. That link is not stored, so a mistyped MAC
// can be taken out again. For a profile with no record it makes one up.
func (f *Fleet) lookup(in inputs, mac boot.MAC) *record {
	if r := f.byMAC[mac]; r != nil {
		return r
	}
	p := in.site.ByMAC[mac]
	if p == nil {
		return nil
	}
	for _, sibling := range p.MACs {
		if r := f.byMAC[sibling]; r != nil {
			return r
		}
	}
	return f.newRecord(p.MACs[0])
}

// newRecord goes on from the install number of a forgotten host, so that the URLs
// of its installs stay dead.
func (f *Fleet) newRecord(mac boot.MAC) *record {
	r := &record{host: host.New(mac)}
	r.host.Number = f.numbers[mac]
	return r
}

func (in inputs) profileOf(r *record) *site.Profile {
	for _, mac := range r.host.MACs {
		if p := in.site.ByMAC[mac]; p != nil {
			return p
		}
	}
	return nil
}

// macsOf gives the host's own MACs and those that its profile adds.
func (f *Fleet) macsOf(in inputs, r *record) []boot.MAC {
	macs := r.host.MACs
	if p := in.profileOf(r); p != nil {
		for _, mac := range p.MACs {
			if f.byMAC[mac] == nil && mac != r.id() {
				macs = append(slices.Clip(macs), mac)
			}
		}
	}
	return macs
}

// update replaces a host, with the allocation of its install, and gives its new
// record. It is undone if the transaction fails.
func (f *Fleet) update(tx *store.Tx, r *record, h host.Host) *record {
	next := *r
	next.host, next.denial = h, f.claim(tx, h)
	f.undoLater(tx, r.id())
	f.put(tx, r.id(), &next)
	return &next
}

// drop removes a host, its allocation and its timeline. It is undone if the
// transaction fails.
func (f *Fleet) drop(tx *store.Tx, r *record) {
	f.claim(tx, host.New(r.id()))
	f.undoLater(tx, r.id())
	f.put(tx, r.id(), nil)
	f.opts.Timelines.Delete(tx, r.id())
}

// claim asks for the name and the address that are on a host's disk, or on their way there.
func (f *Fleet) claim(tx *store.Tx, h host.Host) ipam.Denial {
	install := h.Claim()
	return f.opts.IPAM.Claim(tx, ipam.Allocation{
		MACs: h.MACs, Hostname: install.Hostname, IP: install.IP, Role: install.Role, Cluster: install.ClusterID,
	})
}

func (f *Fleet) undoLater(tx *store.Tx, id boot.MAC) {
	before := f.hosts[id]
	tx.OnFailure(func(tx *store.Tx) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.put(tx, id, before)
		if before != nil {
			f.opts.Timelines.Add(id, timeline.KindOrder, "the last change was taken back, as it could not be stored")
		}
	})
}

// put stores a record, or with nil deletes it.
func (f *Fleet) put(tx *store.Tx, id boot.MAC, r *record) {
	if r == nil {
		f.hostTable.Delete(tx, id.Dashes())
		f.index(id, nil)
		return
	}
	// While a change that is now undone had freed a MAC, a boot may have made a host of it.
	for _, mac := range r.host.MACs[1:] {
		if f.hosts[mac] != nil {
			f.put(tx, mac, nil)
		}
	}
	f.hostTable.Put(tx, id.Dashes(), r.host)
	f.index(id, r)
}

func (f *Fleet) index(id boot.MAC, r *record) {
	if before := f.hosts[id]; before != nil {
		delete(f.hosts, id)
		for _, mac := range before.host.MACs {
			delete(f.byMAC, mac)
		}
	}
	if r != nil {
		f.hosts[id] = r
		for _, mac := range r.host.MACs {
			f.byMAC[mac] = r
		}
	}
	f.strangers.changed[id] = struct{}{}
	f.opts.Timelines.Touch(id)
}
