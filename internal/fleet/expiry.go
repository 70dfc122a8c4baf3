package fleet

import (
	"time"

	"github.com/bootd/bootd/internal/store"
)

const (
	// BareLifetime is how long a stranger stays silent before it goes, if it has sent
	// no inventory.
	BareLifetime = 24 * time.Hour
	// DiscoveredLifetime is the same for one that has, and outlasts a holiday.
	DiscoveredLifetime = 30 * 24 * time.Hour

	expiryInterval = time.Minute
	// MaxClockStep is the most that one call of Expire counts as having passed.
	MaxClockStep = 5 * time.Minute
	// storeEvery is how far the stored uptime, and a stored Heard, may fall behind.
	storeEvery = 30 * time.Minute
	// maxExpiryWrites keeps each round short, as it holds the store's lock.
	maxExpiryWrites = 2000

	uptimeKey = "total"
)

// uptime counts the time that bootd has run, over all of its starts. Silence is
// measured by it, so neither a box that was off nor a clock that jumps adds any.
type uptime struct {
	// reading is never 0, which in a host's Heard means that it is not counted.
	reading, stored time.Duration
	last            time.Time
}

func (u *uptime) advance(now time.Time) {
	u.reading += min(max(now.Sub(u.last), 0), MaxClockStep)
	u.last = now
}

func (f *Fleet) loadUptime(_ *store.Tx, stored map[string]time.Duration) {
	f.strangers.mu.Lock()
	defer f.strangers.mu.Unlock()
	f.strangers.clock = uptime{reading: max(stored[uptimeKey], 1), stored: stored[uptimeKey], last: f.opts.Now()}
}

// Expire forgets the strangers that have been silent for too long, and stores when
// the others were last heard.
func (f *Fleet) Expire() {
	if f.opts.Store.Down() != nil {
		return
	}
	f.edit(func(tx *store.Tx, in inputs) {
		// Any profile may have come or gone.
		for id := range f.hosts {
			f.strangers.changed[id] = struct{}{}
		}
		f.sortStrangers(in)
		expired, outdated := f.dueForExpiry(tx, in)
		for _, r := range outdated {
			f.put(tx, r.id(), r)
		}
		for _, r := range expired {
			f.opts.IPAM.Evict(tx, r.host.MACs)
			f.forget(tx, r, r.host.MACs)
			f.opts.Log.Info().Stringer("mac", r.id()).Msg("forgotten, as it has no profile and has long been silent")
		}
	})
}

// dueForExpiry advances the uptime. outdated has new records, whose Heard is current.
func (f *Fleet) dueForExpiry(tx *store.Tx, in inputs) (expired, outdated []*record) {
	s := &f.strangers
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock.advance(f.opts.Now())
	for id, r := range f.hosts {
		if len(expired)+len(outdated) == maxExpiryWrites {
			break
		}
		var heard time.Duration
		if e := s.byID[id]; e != nil && e.class != lasting {
			heard = e.heard
		}
		lifetime := BareLifetime
		if r.host.Inventory != nil {
			lifetime = DiscoveredLifetime
		}
		switch {
		// Until its lease has run out, a machine may use the address without a word.
		case heard != 0 && s.clock.reading-heard > max(lifetime, in.site.Config.DHCP.LeaseTime):
			expired = append(expired, r)
		case (heard == 0) != (r.host.Heard == 0), heard-r.host.Heard >= storeEvery:
			next := *r
			next.host.Heard = heard
			outdated = append(outdated, &next)
		}
	}
	if len(outdated) > 0 || len(s.byID) > 0 && s.clock.reading-s.clock.stored >= storeEvery {
		s.clock.stored = s.clock.reading
		f.uptimeTable.Put(tx, uptimeKey, s.clock.reading)
	}
	return expired, outdated
}
