package fleet

import (
	"cmp"
	"container/list"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// A stranger is a host without a profile, which anyone on the VLAN can make. This
// file bounds what they hold together, and expiry.go drops those that are silent.

const (
	// MaxHosts bounds the strangers. Each profile adds room for one more host, and a
	// host with a profile is always taken.
	MaxHosts = 20_000
	// ClassBytes bounds the inventories of each class of strangers.
	ClassBytes = 64 << 20
	// largeBytes is the footprint of a server with some 60 disks.
	largeBytes = 64 << 10
	// TimelineBytes bounds a stranger's timeline, to about 50 entries.
	TimelineBytes = 8 << 10
	// announcing is how long an announcement keeps a stranger from giving way.
	announcing = 30 * time.Second
)

// ErrFull means that no stranger can give way to another.
var ErrFull = fmt.Errorf("bootd knows %d hosts without a profile, and none can give way: write this one a profile, or `bootd forget` others", MaxHosts)

// class is what a stranger is worth, the least first. Each has its own room for
// inventories, so that a few large ones do not push out a rack of ordinary ones.
type class int

const (
	bare class = iota
	large
	ordinary
	// lasting strangers have an install, an order, the record of an erase or something
	// for the operator to deal with. They neither give way nor expire.
	lasting
	classes
)

// classify gives a stranger's class, and the bytes that it takes there.
func classify(h host.Host, footprint int) (class, int) {
	switch {
	case hasInstalled(h) || h.Order != nil || h.Eraser != nil || h.Rediscover || len(h.Changes(host.World{})) > 0:
		// With the timeline counted, these fill their class long before the table.
		return lasting, footprint + TimelineBytes
	case h.Inventory == nil:
		return bare, 0
	case footprint > largeBytes:
		return large, footprint
	}
	return ordinary, footprint
}

type stranger struct {
	id boot.MAC
	// heard is a reading of the uptime clock.
	heard     time.Duration
	announced time.Time
	// footprint is that of inventory.
	inventory *inventory.Inventory
	footprint int
	class     class
	bytes     int
	element   *list.Element
}

// strangers has an LRU list for each class.
type strangers struct {
	// mu is taken after the fleet's.
	mu    sync.Mutex
	byID  map[boot.MAC]*stranger
	lists [classes]list.List
	bytes [classes]int
	// changed has the hosts that are yet to be sorted into the lists. That takes the
	// profiles, which are read after the store. The fleet's lock guards it.
	changed map[boot.MAC]struct{}
	clock   uptime
}

func (s *strangers) remove(id boot.MAC) {
	if e := s.byID[id]; e != nil {
		s.lists[e.class].Remove(e.element)
		s.bytes[e.class] -= e.bytes
		delete(s.byID, id)
	}
}

// place adds a stranger, or moves it to the class that it has now.
func (s *strangers) place(h host.Host) {
	e := s.byID[h.MACs[0]]
	if e == nil {
		e = &stranger{id: h.MACs[0], heard: cmp.Or(h.Heard, s.clock.reading)}
	}
	if e.inventory != h.Inventory {
		e.inventory, e.footprint = h.Inventory, h.Inventory.Footprint()
	}
	class, bytes := classify(h, e.footprint)
	if e.element != nil && class == e.class && bytes == e.bytes {
		return
	}
	if e.element != nil && e.class == lasting {
		e.heard = s.clock.reading
	}
	s.remove(e.id)
	e.class, e.bytes, e.element = class, bytes, s.lists[class].PushBack(e)
	s.byID[e.id] = e
	s.bytes[class] += bytes
}

// hear starts a stranger's silence again.
func (s *strangers) hear(id boot.MAC) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.byID[id]; e != nil {
		e.heard = s.clock.reading
		s.lists[e.class].MoveToBack(e.element)
	}
}

// Announced records that a host's own agent has spoken.
func (f *Fleet) Announced(v View) {
	f.strangers.mu.Lock()
	defer f.strangers.mu.Unlock()
	if e := f.strangers.byID[v.record.id()]; e != nil {
		e.announced = f.opts.Now()
	}
}

// sortStrangers brings the lists up to date. It needs f.mu for writing.
func (f *Fleet) sortStrangers(in inputs) {
	s := &f.strangers
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []*record
	for id := range s.changed {
		if r := f.hosts[id]; r != nil && in.profileOf(r) == nil {
			records = append(records, r)
		} else {
			s.remove(id)
		}
	}
	s.changed = map[boot.MAC]struct{}{}
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Compare(cmp.Or(a.host.Heard, s.clock.reading), cmp.Or(b.host.Heard, s.clock.reading))
	})
	for _, r := range records {
		s.place(r.host)
	}
}

// quietest gives the stranger of a class that has been silent longest. It passes
// over those that are announcing, and spared.
func (s *strangers) quietest(c class, now time.Time, spared boot.MAC) (boot.MAC, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.lists[c].Len() {
		e := s.lists[c].Front().Value.(*stranger)
		if e.id != spared && now.Sub(e.announced) > announcing {
			return e.id, true
		}
		s.lists[c].MoveToBack(e.element)
	}
	return boot.MAC{}, false
}

// evict drops one stranger of a class, and reports whether it could. While the store
// is down it drops none, as their deletions would pile up.
func (f *Fleet) evict(tx *store.Tx, in inputs, c class, newcomer boot.MAC) bool {
	for f.opts.Store.Down() == nil {
		f.sortStrangers(in)
		id, found := f.strangers.quietest(c, f.opts.Now(), newcomer)
		if !found {
			break
		}
		r := f.hosts[id]
		if in.profileOf(r) != nil {
			f.strangers.changed[id] = struct{}{}
			continue
		}
		// A lease runs to its end, as the machine may be using the address.
		if leased, _ := f.opts.IPAM.Whereabouts(r.host.MACs); len(leased) == 0 {
			f.opts.IPAM.Evict(tx, r.host.MACs)
		}
		f.forget(tx, r, r.host.MACs)
		f.floodLog.Warn().Stringer("mac", id).Msg("there are too many hosts without a profile, so a silent one is forgotten")
		return true
	}
	return false
}

// roomForHost reports whether another stranger fits, once one has given way.
func (f *Fleet) roomForHost(tx *store.Tx, in inputs, mac boot.MAC) bool {
	return len(f.hosts) < MaxHosts+len(in.site.Profiles) || f.evict(tx, in, bare, mac) || f.evict(tx, in, large, mac) || f.evict(tx, in, ordinary, mac)
}

// roomForInventory reports whether what a scrape would make of a host fits, once
// others of its class have given way.
func (f *Fleet) roomForInventory(tx *store.Tx, in inputs, r *record, e host.Scraped) bool {
	if in.profileOf(r) != nil {
		return true
	}
	w := f.world(in, r)
	next, out := host.Step(r.host, host.Arrival{From: e.From, Inventory: e.Inventory}, w)
	if out.Refusal == "" {
		next, _ = host.Step(next, e, w)
	}
	footprint := next.Inventory.Footprint()
	for {
		f.sortStrangers(in)
		c, fits := f.strangers.fits(next, footprint)
		if fits {
			return true
		}
		if c == lasting || !f.evict(tx, in, c, r.id()) {
			return false
		}
	}
}

// fits gives the class of a stranger that has changed, and whether that has room for
// the change. footprint is that of h's inventory.
func (s *strangers) fits(h host.Host, footprint int) (class, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := cmp.Or(s.byID[h.MACs[0]], &stranger{})
	c, more := classify(h, footprint)
	if c == before.class {
		more -= before.bytes
	}
	return c, more <= 0 || s.bytes[c]+more <= ClassBytes
}

const noRoom = "the inventories of hosts without a profile take all the room that they have: write this one a profile, or `bootd forget` others"

// note adds to a host's timeline.
func (f *Fleet) note(in inputs, r *record, kind timeline.Kind, text string) {
	f.opts.Timelines.Add(r.id(), kind, text)
	f.shortenTimeline(in, r)
}

// shortenTimeline spares a stranger that bootd has installed.
func (f *Fleet) shortenTimeline(in inputs, r *record) {
	if in.profileOf(r) == nil && r.host.Recipient == nil {
		f.opts.Timelines.Shorten(r.id(), TimelineBytes)
	}
}
