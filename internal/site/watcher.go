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

// tick is the least time between rescans while there are no events. They find what
// inotify does not see, such as a write by another NFS client.
const tick = time.Second

// Watcher keeps a snapshot of a site directory up to date.
type Watcher struct {
	// now dates profiles. Grace periods go by the real clock, as files do.
	now      func() time.Time
	log      zerolog.Logger
	lastGood *lastGood
	tick     time.Duration
	current  atomic.Pointer[Snapshot]

	// mu is held from a rescan until its snapshot is delivered.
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
	w := &Watcher{now: now, log: log, tick: tick}
	w.loader = newLoader(dir, cfg, func(file string, data []byte) { w.lastGood.save(file, data) })
	w.lastGood = newLastGood(w.loader.path(lastGoodDir), log)
	w.loader.numbering = postpone
	w.loader.restore(now())
	subs := []string{"discovered", "cluster", "assets", "state"}
	// In place of one that has vanished, an empty profiles/ would end every profile.
	_, err := os.Stat(w.loader.path(profilesDir))
	if err == nil || !w.loader.hasProfiles() {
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

// Refresh gives a snapshot that has every edit made before the call. While Run
// runs, any change is delivered before Refresh returns.
func (w *Watcher) Refresh() *Snapshot {
	snap := w.update()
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

	events := &notifier{dir: w.loader.dir, hints: make(chan struct{}, 1)}
	defer events.close()
	daily := w.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 24 * time.Hour})
	for ctx.Err() == nil {
		if err := events.watch(); err != nil {
			daily.Warn().Err(err).Msg("cannot watch the site directory, so polling it: raise fs.inotify.max_user_watches and fs.inotify.max_user_instances")
		}
		start := time.Now()
		w.update()
		// A large site, or one on a slow mount, is rescanned less often.
		events.wait(ctx, w.tick+min(20*time.Since(start), time.Minute))
	}
	return nil
}

func (w *Watcher) deliverTo(changed func(*Snapshot)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = changed
}

// update rescans the site, and publishes a new snapshot if anything has changed.
func (w *Watcher) update() *Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loader.rescan()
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
