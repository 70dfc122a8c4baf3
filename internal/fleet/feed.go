package fleet

import (
	"maps"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
)

// sweepSize is how many untouched hosts one call of Next looks at, for the
// changes that only time or another host causes.
const sweepSize = 500

// Feed tells one reader what changes in a fleet, at a cost that follows the
// changes and not the size of the fleet. A fleet has at most one.
type Feed struct {
	fleet *Fleet
	// sweep has the hosts whose turn in this round is yet to come.
	sweep []string

	// The fleet's lock guards the rest.
	touched map[string]struct{}
	notes   []note
	// files and down are as Next last saw them. A change in either touches all hosts.
	files *files
	down  bool
}

type note struct {
	record *record
	entry  timeline.Entry
}

// Changes is what has happened since the last look.
type Changes struct {
	// Views has the hosts that may have changed.
	Views []View
	// Gone has the IDs of hosts that are no more.
	Gone    []string
	Entries []HostEntry
}

// HostEntry is a timeline entry, and whose it is.
type HostEntry struct {
	MAC      boot.MAC `json:"mac"`
	Hostname string   `json:"hostname"`
	timeline.Entry
}

// Follow starts the feed. Its first changes have every host.
func (f *Fleet) Follow() *Feed {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feed = &Feed{fleet: f, touched: map[string]struct{}{}}
	return f.feed
}

// Close ends the feed, and all of its cost.
func (d *Feed) Close() {
	d.fleet.mu.Lock()
	defer d.fleet.mu.Unlock()
	d.fleet.feed = nil
}

// Next takes the lock for one host at a time, so that DHCP never waits for long.
func (d *Feed) Next() (c Changes) {
	f := d.fleet
	ids, notes := d.take()
	for _, id := range ids {
		f.mu.RLock()
		if r := f.hosts[id]; r != nil {
			c.Views = append(c.Views, f.diagnosed(r))
		} else {
			c.Gone = append(c.Gone, id)
		}
		f.mu.RUnlock()
	}
	for _, n := range notes {
		f.mu.RLock()
		v := f.view(n.record)
		f.mu.RUnlock()
		c.Entries = append(c.Entries, HostEntry{v.MAC(), v.Hostname, n.entry})
	}
	return c
}

func (d *Feed) take() (ids []string, notes []note) {
	f := d.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	all := d.files != f.files || d.down != (f.down != nil)
	if all || len(d.sweep) == 0 {
		d.sweep = slices.Collect(maps.Keys(f.hosts))
	}
	turn := len(d.sweep)
	if !all {
		turn = min(turn, sweepSize)
	}
	for _, id := range d.sweep[:turn] {
		d.touched[id] = struct{}{}
	}
	for r := range f.downloads {
		d.touched[r.host.ID] = struct{}{}
	}
	ids, notes = slices.Collect(maps.Keys(d.touched)), d.notes
	d.sweep, d.touched, d.notes, d.files, d.down = d.sweep[turn:], map[string]struct{}{}, nil, f.files, f.down != nil
	return ids, notes
}

// touch is called under the write lock.
func (f *Fleet) touch(r *record) {
	if f.feed != nil {
		f.feed.touched[r.host.ID] = struct{}{}
	}
}
