package site

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	// A look starts once events stop for quiet, or at the latest after restless.
	quiet    = 20 * time.Millisecond
	restless = 80 * time.Millisecond
	// rescan finds what inotify cannot see, such as a write by another NFS client.
	rescan = 2 * time.Second
	// poll takes the place of inotify when the kernel has no watch to spare.
	poll = 100 * time.Millisecond
)

// Watcher keeps a snapshot of a site directory up to date.
type Watcher struct {
	// now dates profiles. Waits for editors go by the real clock, as files do.
	now      func() time.Time
	log      zerolog.Logger
	lastGood *lastGood
	rescan   time.Duration
	current  atomic.Pointer[Snapshot]

	// mu is held from a look until its snapshot is delivered.
	mu        sync.Mutex
	loader    *loader
	changed   func(*Snapshot)
	delivered *Snapshot
}

// Open creates what the site directory lacks and makes the first snapshot. It
// starts nothing, and needs no closing. New members of pools are blocked in that
// snapshot, and get their numbers from Run or Refresh: call SetKept before.
func Open(dir string, cfg *config.Config, now func() time.Time, log zerolog.Logger) (*Watcher, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot create the site directory (%w): name one that bootd's user may write, with --dir", err)
	}
	w := &Watcher{now: now, log: log, rescan: rescan}
	w.loader = newLoader(dir, cfg, func(file string, data []byte) { w.lastGood.save(file, data) })
	w.lastGood = newLastGood(w.loader.path(lastGoodDir), log)
	w.loader.numbering = postpone
	w.loader.restore(now())
	subs := []string{"discovered", "cluster", "assets", "state"}
	// In place of one that has vanished, an empty profiles/ would end every profile.
	if stampOf(w.loader.path(profilesDir)) != (stamp{}) || !w.loader.hasProfiles() {
		subs = append(subs, profilesDir, groupsDir)
	}
	for _, sub := range subs {
		perm := fs.FileMode(0o755)
		if sub == "state" {
			perm = 0o700
		}
		// Part of a site can be mounted read-only, and the rest still works.
		if err := os.MkdirAll(w.loader.path(sub), perm); err != nil {
			log.Warn().Err(err).Msg("cannot create a directory of the site")
		}
	}
	w.delivered = w.Refresh()
	w.loader.numbering = record
	w.loader.retry = w.loader.retry || len(w.loader.ledger.seats) > 0
	return w, nil
}

// SetKept tells the watcher how to learn what installed hosts keep, so that
// pools give none of it to another host. kept is called when a number is to be
// given, under the same terms as Run's changed.
func (w *Watcher) SetKept(kept func() map[boot.MAC]Kept) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loader.kept = kept
}

// PassNumber lets the number that from has in a pool follow its profile to
// another machine. Call it before the file changes both its name and its MAC.
func (w *Watcher) PassNumber(from, to boot.MAC) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A seat that waits for the new machine would come before the one passed on.
	seats := slices.DeleteFunc(slices.Clone(w.loader.ledger.seats), func(s seat) bool { return !s.Left.IsZero() && slices.Contains(s.MACs, to) })
	i := slices.IndexFunc(seats, func(s seat) bool { return s.Left.IsZero() && slices.Contains(s.MACs, from) })
	if i < 0 {
		return nil
	}
	seats[i].Heir = to
	return w.loader.ledger.store(seats)
}

// Snapshot gives the files that are in force.
func (w *Watcher) Snapshot() *Snapshot { return w.current.Load() }

// Refresh looks at the files now. While Run runs, any change is delivered
// before Refresh returns.
func (w *Watcher) Refresh() *Snapshot {
	w.mu.Lock()
	snap := w.updateLocked(everything)
	w.mu.Unlock()
	w.lastGood.flush()
	return snap
}

// Run follows the files until ctx ends, and then returns nil. It calls changed
// with each snapshot after Open's, in order and one at a time. changed must not
// call Refresh, nor wait for anything that does.
func (w *Watcher) Run(ctx context.Context, changed func(*Snapshot)) error {
	w.deliverTo(changed)
	defer w.deliverTo(nil)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { w.lastGood.run(ctx) })

	events := make(chan struct{}, 1)
	notifier, blind := newNotifier()
	if blind == nil {
		defer notifier.inotify.Close()
		tasks.Go(func() { notifier.run(events) })
	}
	var nextScan time.Time
	for warned := false; ctx.Err() == nil; {
		start, changes := time.Now(), everything
		scan := blind != nil || !start.Before(nextScan)
		if !scan {
			changes = notifier.take
		}
		w.mu.Lock()
		w.updateLocked(changes)
		filter, due := w.loader.filter(), w.loader.due
		w.mu.Unlock()

		if scan {
			// A large site on a slow mount is rescanned less often.
			nextScan = time.Now().Add(max(w.rescan, min(10*time.Since(start), time.Minute)))
		}
		if !due.IsZero() && due.Before(nextScan) {
			nextScan = due
		}
		if notifier != nil {
			var missed bool
			if missed, blind = notifier.watch(filter); missed {
				nextScan = start
			}
		}
		if blind != nil {
			if !warned {
				w.log.Warn().Err(blind).Msg("cannot watch the site directory, so polling it: raise fs.inotify.max_user_watches and fs.inotify.max_user_instances")
			}
			nextScan, warned = time.Now().Add(poll), true
		}
		awaitChange(ctx, events, time.Until(nextScan))
	}
	return nil
}

func everything() scope { return scope{all: true} }

func (w *Watcher) deliverTo(changed func(*Snapshot)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = changed
}

// awaitChange returns after a burst of events, or after limit without one.
func awaitChange(ctx context.Context, events chan struct{}, limit time.Duration) {
	var latest <-chan time.Time
	for {
		select {
		case <-events:
			if limit = quiet; latest == nil {
				latest = time.After(restless)
			}
		case <-time.After(limit):
			return
		case <-latest:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watcher) updateLocked(changes func() scope) *Snapshot {
	start := time.Now()
	if blinking := w.loader.look(changes(), start); len(blinking) > 0 {
		// Publishing now would show a renamed file as two that claim one MAC.
		w.awaitReturn(slices.Clone(blinking), start.Add(w.loader.blink))
		again := changes()
		for _, s := range blinking {
			again.files = append(again.files, s.file)
		}
		w.loader.look(again, time.Now())
	}
	if stale := w.loader.stale; stale || w.loader.retry {
		if last, next := w.current.Load(), w.loader.build(w.now()); stale || !sameHosts(last, next) {
			w.logNews(w.current.Swap(next), next)
		}
	}
	snap := w.current.Load()
	if w.changed != nil && snap != w.delivered {
		w.delivered = snap
		w.changed(snap)
	}
	return snap
}

func sameHosts(a, b *Snapshot) bool {
	return slices.Equal(a.Profiles, b.Profiles) && slices.EqualFunc(a.Problems, b.Problems, func(x, y Problem) bool { return x.String() == y.String() })
}

// awaitReturn waits until each missing file has been seen again, or until end.
func (w *Watcher) awaitReturn(missing []*source, end time.Time) {
	for len(missing) > 0 && time.Now().Before(end) {
		time.Sleep(5 * time.Millisecond)
		missing = slices.DeleteFunc(missing, func(s *source) bool {
			back := stampOf(w.loader.path(s.file)) != stamp{}
			if back {
				s.missingSince = time.Time{}
			}
			return back
		})
	}
}

// logNews logs each problem once, when it appears.
func (w *Watcher) logNews(old, next *Snapshot) {
	known := map[string]bool{}
	if old != nil {
		for _, p := range old.Problems {
			known[p.String()] = true
		}
	}
	for _, p := range next.Problems {
		if known[p.String()] {
			continue
		}
		level := zerolog.ErrorLevel
		if p.Warning {
			level = zerolog.WarnLevel
		}
		w.log.WithLevel(level).Stringer("problem", p).Msg("a site file needs attention")
	}
}
