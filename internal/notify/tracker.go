package notify

import (
	"sync"
	"time"

	"github.com/bootd/bootd/internal/store"
)

const (
	// debounce is how long a change must last to be news. It is longer than the wait
	// for the check that confirms a cluster's verdict.
	debounce = 15 * time.Second
	// forgetAfter is how long a subject must have had nothing to tell before the same
	// state is news again. A machine that is stuck at each of its boots is then told of once.
	forgetAfter = 10 * time.Minute
	// startedKey is stored for as long as the site has a webhook.
	startedKey = "started"
)

// tracker turns states into news. It stores what was told, so a restart repeats
// nothing, and misses no change that came meanwhile.
type tracker struct {
	store *store.Store
	table *store.Table[string]

	// mu is taken inside a transaction, never around one.
	mu sync.Mutex
	// told has each subject's state.
	told map[string]string
	// changed and absent have the times since which a subject has had another state
	// than was told, or none.
	changed, absent map[string]time.Time
}

func newTracker(s *store.Store) *tracker {
	t := &tracker{store: s}
	t.table = store.Declare(s, store.Table[string]{Bucket: store.Notified, Load: func(_ *store.Tx, stored map[string]string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.told = stored
	}})
	return t
}

// news takes all that is observed now, and counts what it gives as told.
func (t *tracker) news(observed []observation, now time.Time) []Event {
	events, changes := t.compare(observed, now)
	t.save(changes)
	return events
}

// compare gives the news, and the changes to told, in which "" deletes.
func (t *tracker) compare(observed []observation, now time.Time) (events []Event, changes map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes = map[string]string{}
	first := t.told[startedKey] == ""
	if first {
		changes[startedKey] = startedKey
	}
	present, changed, absent := map[string]bool{startedKey: true}, map[string]time.Time{}, map[string]time.Time{}
	for _, o := range observed {
		present[o.subject] = true
		switch since := sinceOr(t.changed, o.subject, now); {
		case o.unknown || o.state == t.told[o.subject]:
		case o.final && first:
			// It ended before there was anyone to tell.
			changes[o.subject] = o.state
		case o.final || now.Sub(since) >= debounce:
			changes[o.subject] = o.state
			o.event.Time = since
			events = append(events, o.event)
		default:
			changed[o.subject] = since
		}
	}
	for subject := range t.told {
		switch since := sinceOr(t.absent, subject, now); {
		case present[subject]:
		case now.Sub(since) >= forgetAfter:
			changes[subject] = ""
		default:
			absent[subject] = since
		}
	}
	t.changed, t.absent = changed, absent
	return events, changes
}

// sinceOr gives a subject's time, or now if it has none or the clock was set back.
func sinceOr(times map[string]time.Time, subject string, now time.Time) time.Time {
	since, found := times[subject]
	if !found || since.After(now) {
		return now
	}
	return since
}

// forget is for a site without webhooks.
func (t *tracker) forget() {
	t.mu.Lock()
	changes := map[string]string{}
	for subject := range t.told {
		changes[subject] = ""
	}
	t.changed, t.absent = nil, nil
	t.mu.Unlock()
	t.save(changes)
}

// save does not wait for the disk.
func (t *tracker) save(changes map[string]string) {
	if len(changes) == 0 {
		return
	}
	t.store.Queue(func(tx *store.Tx) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for subject, state := range changes {
			if state == "" {
				delete(t.told, subject)
				t.table.Delete(tx, subject)
			} else {
				t.told[subject] = state
				t.table.Put(tx, subject, state)
			}
		}
	}).Start()
}
