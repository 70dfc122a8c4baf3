package site

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
)

// tick is the least time between rescans that no event asks for. They find what
// inotify does not see, such as a write by another NFS client.
const tick = time.Second

// Options are a watcher's surroundings.
type Options struct {
	Dir string
	// Config gives the settings that are in force. A new pointer makes a new snapshot.
	Config func() *config.Config
	// ConfigOutdated reports whether bootd.yaml may no longer give these settings. It may be nil.
	ConfigOutdated func(*config.Config) bool
	// IPAM's store must be open.
	IPAM *ipam.IPAM
	// Now dates profiles. Grace periods go by the real clock, as files do.
	Now func() time.Time
	Log zerolog.Logger
}

// Watcher keeps a snapshot of a site directory up to date.
type Watcher struct {
	opts    Options
	tick    time.Duration
	current atomic.Pointer[Snapshot]
	// published is signalled after each new snapshot.
	published chan struct{}

	// mu is held from a scan until its snapshot is published.
	mu     sync.Mutex
	loader *loader
	// ipamRevision is the one that the last snapshot's reservations were made in.
	ipamRevision uint64

	// saving is held while last good copies are written, and is taken before mu.
	saving sync.Mutex
	// unsaved has the copies that were taken over from the loader's.
	unsaved map[string][]byte
	// saveFailing is true once a failure to write copies is logged, until they are written.
	saveFailing bool

	// ignored has the paths that .gitignore was last given, and ignoreFailing is
	// like saveFailing for that file.
	ignored       []string
	ignoreFailing bool
}

// Open creates what the site directory lacks and makes the first snapshot. It
// starts nothing, and needs no closing.
func Open(opts Options) (*Watcher, error) {
	if err := config.CreateDir(opts.Dir); err != nil {
		return nil, err
	}
	w := &Watcher{opts: opts, tick: tick, published: make(chan struct{}, 1), unsaved: map[string][]byte{}}
	w.loader = newLoader(opts.Dir, opts.Config(), opts.IPAM.Reserve)
	w.loader.cfgOutdated = opts.ConfigOutdated
	w.loader.restore()
	subs := []string{"discovered", "assets", "state"}
	for _, k := range clustersOf(w.loader.cfg) {
		subs = append(subs, k.Dir())
	}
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
			opts.Log.Warn().Err(err).Msg("cannot create a directory of the site")
		}
	}
	if err := WriteSchemas(w.loader.path(SchemasDir)); err != nil {
		opts.Log.Warn().Msg(err.Error())
	}
	w.updateWithLoads()
	w.saveLastGood()
	w.updateGitignore()
	return w, nil
}

// Snapshot gives the files that are in force.
func (w *Watcher) Snapshot() *Snapshot { return w.current.Load() }

// Refresh gives a snapshot that has every edit made before the call.
func (w *Watcher) Refresh() *Snapshot {
	w.update()
	w.mu.Lock()
	snap, loads := w.Snapshot(), w.loader.loads()
	w.mu.Unlock()
	// Other edits go on while this waits for large files.
	for _, done := range loads {
		<-done
	}
	if len(loads) > 0 {
		snap = w.updateWithLoads()
	}
	w.saveLastGood()
	return snap
}

// Run follows the files until ctx ends, and then returns nil.
func (w *Watcher) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	scanned := make(chan struct{}, 1)
	defer close(scanned)
	tasks.Go(func() { w.saveBehind(ctx, scanned) })
	tasks.Go(func() { w.mergeAhead(ctx) })

	events := &notifier{dir: w.loader.dir, hints: make(chan struct{}, 1), names: map[string]bool{}}
	defer events.close()
	daily := w.opts.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 24 * time.Hour})
	for ctx.Err() == nil {
		if err := events.watch(w.Snapshot().Config); err != nil {
			daily.Warn().Err(err).Msg("cannot watch the site directory, so polling it: raise fs.inotify.max_user_watches and fs.inotify.max_user_instances")
		}
		start := time.Now()
		w.update()
		// A large site, or one on a slow mount, is rescanned less often.
		due := time.After(w.tick + min(20*time.Since(start), time.Minute))
		signal(scanned)
		for w.updateEdited(events.wait(ctx, due, w.loader.loaded)) {
			signal(scanned)
		}
	}
	return nil
}

// update rescans the whole site, and gives the snapshot that is then in force.
func (w *Watcher) update() *Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loader.rescan()
	return w.publish()
}

// updateWithLoads is update, and leaves no large file loading in the background.
func (w *Watcher) updateWithLoads() *Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loader.background = false
	defer func() { w.loader.background = true }()
	w.loader.rescan()
	return w.publish()
}

// updateEdited is update for files that were edited, and reads no others. It reports
// false if there is none, or one has come or gone, which only a rescan can judge.
func (w *Watcher) updateEdited(files []string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	needsRescan := func(file string) bool { return w.loader.sources[file] == nil || !w.loader.scanFile(file, time.Now()) }
	if len(files) == 0 || slices.ContainsFunc(files, needsRescan) {
		return false
	}
	w.publish()
	return true
}

// publish makes a new snapshot if anything has changed. The caller holds mu.
func (w *Watcher) publish() *Snapshot {
	l := w.loader
	if cfg := w.opts.Config(); cfg != l.cfg {
		// The settings shape every install, so no profile stays as it was.
		for _, s := range l.sources {
			l.touch(s)
		}
		l.cfg, l.stale = cfg, true
		l.rescan() // They may name another cluster.
	}
	if revision := w.opts.IPAM.Revision(); revision != w.ipamRevision {
		w.ipamRevision, l.stale = revision, true
	}
	last, stale := w.current.Load(), l.stale
	if !stale && !l.retry {
		return last
	}
	next := l.build(w.opts.Now())
	if !stale && sameHosts(last, next) {
		return last
	}
	w.current.Store(next)
	signal(w.published)
	LogNews(w.opts.Log, cmp.Or(last, &Snapshot{}).Problems, next.Problems, "a site file needs attention")
	return next
}

func sameHosts(a, b *Snapshot) bool {
	return slices.Equal(a.Profiles, b.Profiles) && slices.EqualFunc(a.Problems, b.Problems, func(x, y Problem) bool { return x.String() == y.String() })
}

// LogNews logs each problem once, when it appears.
func LogNews(log zerolog.Logger, before, now []Problem, message string) {
	known := map[string]bool{}
	for _, p := range before {
		known[p.String()] = true
	}
	for _, p := range now {
		if known[p.String()] {
			continue
		}
		level := zerolog.ErrorLevel
		if p.Warning {
			level = zerolog.WarnLevel
		}
		log.WithLevel(level).Stringer("problem", p).Msg(message)
	}
}
