package timeline

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/store"
)

// A timeline is stored behind. These are the least times between two writes for
// a new entry, and for one that only repeats the last.
const (
	newsDelay   = 400 * time.Millisecond
	repeatDelay = 30 * time.Second
)

// Log has every host's timeline. A host is named by the MAC that it was first known by.
type Log struct {
	now     func() time.Time
	log     zerolog.Logger
	table   *store.Table[Entries]
	started time.Time

	mu      sync.Mutex
	entries map[boot.MAC]Entries
	// news and repeats have the hosts whose timelines are yet to be stored.
	news, repeats           map[boot.MAC]struct{}
	newsSaved, repeatsSaved time.Time
	// announced is when each discovery agent last spoke.
	announced map[boot.MAC]time.Time
	// downloads has the files on their way to each machine, oldest first.
	downloads map[boot.MAC][]*transfer
	counts    map[Kind]uint64
	// feed is nil while nobody follows the log.
	feed *Changes
}

// NewLog declares the timelines in a store.
func NewLog(s *store.Store, now func() time.Time, log zerolog.Logger) *Log {
	l := &Log{
		now: now, log: log, started: now(), repeatsSaved: time.Now(),
		announced: map[boot.MAC]time.Time{}, downloads: map[boot.MAC][]*transfer{}, counts: map[Kind]uint64{},
	}
	l.table = store.Declare(s, store.Table[Entries]{Bucket: store.Timelines, Load: l.load, BeforeCommit: l.saveDue})
	return l
}

func (l *Log) load(_ *store.Tx, stored map[string]Entries) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = make(map[boot.MAC]Entries, len(stored))
	l.news, l.repeats = map[boot.MAC]struct{}{}, map[boot.MAC]struct{}{}
	for key, entries := range stored {
		if host, err := boot.ParseMAC(key); err == nil {
			l.entries[host] = entries
		}
	}
}

// Of gives a host's timeline, which does not change later.
func (l *Log) Of(host boot.MAC) Entries {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[host]
}

// Add notes what happens to a host now.
func (l *Log) Add(host boot.MAC, kind Kind, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.entries[host].Add(Entry{Time: l.now(), Kind: kind, Text: text})
	l.entries[host] = entries
	l.counts[kind]++
	l.touchLocked(host)

	entry := entries[len(entries)-1]
	if entry.Repeats > 0 {
		l.repeats[host] = struct{}{}
		return
	}
	l.news[host] = struct{}{}
	if l.feed != nil {
		l.feed.Entries = append(l.feed.Entries, HostEntry{MAC: host, Entry: entry})
	}
	l.log.Info().Stringer("mac", host).Str("step", string(kind)).Msg(entry.Text)
}

// Shorten drops a host's oldest entries until the rest take about size bytes. It
// keeps the last one. The Add or Merge before it has the timeline stored.
func (l *Log) Shorten(host boot.MAC, size int) {
	const entryBytes = 100
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.entries[host]
	for i, e := range slices.Backward(entries) {
		size -= entryBytes + len(e.Text)
		if size < 0 && i < len(entries)-1 {
			l.entries[host] = slices.Clone(entries[i+1:])
			return
		}
	}
}

// Merge adds the entries of from to those of into.
func (l *Log) Merge(into, from boot.MAC) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Concat(l.entries[into], l.entries[from])
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	l.entries[into] = entries[max(0, len(entries)-MaxEntries):]
	l.news[into] = struct{}{}
}

// Delete drops a host's timeline.
func (l *Log) Delete(tx *store.Tx, host boot.MAC) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.entries[host]
	delete(l.entries, host)
	delete(l.announced, host)
	l.saveLocked(tx, host)
	tx.OnFailure(func(tx *store.Tx) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entries[host] = before
		l.saveLocked(tx, host)
	})
}

// Save stores a host's timeline with the transaction, and not behind.
func (l *Log) Save(tx *store.Tx, host boot.MAC) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saveLocked(tx, host)
}

// SaveAll stores all that is behind.
func (l *Log) SaveAll(tx *store.Tx) {
	l.mu.Lock()
	l.newsSaved, l.repeatsSaved = time.Time{}, time.Time{}
	l.mu.Unlock()
	l.saveDue(tx)
}

func (l *Log) saveDue(tx *store.Tx) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.repeatsSaved) >= repeatDelay {
		maps.Copy(l.news, l.repeats)
		l.repeatsSaved = time.Now()
	}
	if time.Since(l.newsSaved) >= newsDelay {
		for host := range l.news {
			l.saveLocked(tx, host)
		}
		l.newsSaved = time.Now()
	}
}

func (l *Log) saveLocked(tx *store.Tx, host boot.MAC) {
	delete(l.news, host)
	delete(l.repeats, host)
	if entries := l.entries[host]; entries != nil {
		l.table.Put(tx, host.Dashes(), entries)
	} else {
		l.table.Delete(tx, host.Dashes())
	}
}

// Counts gives the number of entries of each kind since bootd started, repeats too.
func (l *Log) Counts() map[Kind]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}
