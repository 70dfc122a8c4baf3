package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	lastGoodDir = "state/last-good"
	// flushBatch is how many copies a caller waits for. Each takes two syncs, so
	// a site's first ten thousand are written behind.
	flushBatch = 64
	retryDelay = 2 * time.Second
)

// lastGood keeps a copy of each file that is in force, under its own name.
type lastGood struct {
	dir  string
	log  zerolog.Logger
	wake chan struct{}

	// flushing keeps two writes of one file in order, and guards failing.
	flushing sync.Mutex
	failing  bool

	mu sync.Mutex
	// pending holds what is yet to be written; nil data removes the copy.
	pending map[string][]byte
}

func newLastGood(dir string, log zerolog.Logger) *lastGood {
	return &lastGood{dir: dir, log: log, wake: make(chan struct{}, 1), pending: map[string][]byte{}}
}

func (g *lastGood) save(file string, data []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending[file] = data
	signal(g.wake)
}

// run writes copies as they come, and tries again after a failure.
func (g *lastGood) run(ctx context.Context) {
	defer g.flush()
	retry := time.NewTicker(retryDelay)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.wake:
		case <-retry.C:
		}
		if g.flush() {
			signal(g.wake)
		}
	}
}

// flush writes one batch, and reports whether another is worth trying at once.
func (g *lastGood) flush() (more bool) {
	g.flushing.Lock()
	defer g.flushing.Unlock()
	batch := g.take()
	var failure error
	for file, data := range batch {
		if err := g.write(file, data); err != nil {
			failure = err
			g.putBack(file, data)
		}
	}
	if failure != nil && !g.failing {
		g.log.Warn().Err(failure).Msg("cannot save last good files, so a file that is broken at the next start will have none: check that state/ is writable and has room")
	}
	g.failing = failure != nil
	return failure == nil && len(batch) == flushBatch
}

func (g *lastGood) take() map[string][]byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	batch := map[string][]byte{}
	for file, data := range g.pending {
		if len(batch) == flushBatch {
			break
		}
		batch[file] = data
		delete(g.pending, file)
	}
	return batch
}

func (g *lastGood) putBack(file string, data []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, newer := g.pending[file]; !newer {
		g.pending[file] = data
	}
}

func (g *lastGood) write(file string, data []byte) error {
	path := filepath.Join(g.dir, file)
	if data == nil {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomicfile.Write(path, data, 0o600)
	}
	if err != nil {
		// No copy is safer than one that the operator has since replaced.
		_ = os.Remove(path)
	}
	return err
}

// restore puts the last good files in force as they were, so that the first
// rescan treats what changed while bootd was down like any other edit.
func (l *loader) restore() {
	root := l.path(lastGoodDir)
	// A copy that cannot be read is no worse than none.
	_ = fs.WalkDir(os.DirFS(root), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if data, err := yamlfile.ReadFile(filepath.Join(root, file), maxIgnitionSize); err != nil || !l.restoreFile(file, data) {
				l.save(file, nil)
			}
		}
		return nil
	})
}

func (l *loader) restoreFile(file string, data []byte) bool {
	s := &source{file: file, kind: kindOf(file), sum: sha256.Sum256(data)}
	v, err := s.parseStored(data)
	if err != nil {
		return false
	}
	s.latest, s.kept = v, v
	l.sources[file] = s
	return true
}

// signal wakes the reader of c, without waiting for it.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
