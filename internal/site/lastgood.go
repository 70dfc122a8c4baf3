package site

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	lastGoodDir = "state/last-good"
	// saveBatch is how many copies a caller waits for. Each takes two syncs, so
	// a site's first ten thousand are written behind.
	saveBatch = 64
)

// saveBehind writes .gitignore and the copies that each scan leaves unsaved, until scanned is closed.
func (w *Watcher) saveBehind(ctx context.Context, scanned <-chan struct{}) {
	for range scanned {
		w.updateGitignore()
		for w.saveLastGood() && ctx.Err() == nil {
			continue
		}
	}
}

// saveLastGood writes one batch of the unsaved copies. One that fails stays
// unsaved. It reports whether another batch is worth trying at once.
func (w *Watcher) saveLastGood() (more bool) {
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	maps.Copy(w.unsaved, w.loader.unsaved)
	clear(w.loader.unsaved)
	w.mu.Unlock()

	var failure error
	tried := 0
	for file, data := range w.unsaved {
		if err := writeCopy(w.loader.path(lastGoodDir+"/"+file), data); err != nil {
			failure = err
		} else {
			delete(w.unsaved, file)
		}
		tried++
		if tried == saveBatch {
			break
		}
	}
	if failure != nil && !w.saveFailing {
		w.opts.Log.Warn().Err(failure).Msg("cannot save last good files, so a file that is broken at the next start will have none: check that state/ is writable and has room")
	}
	w.saveFailing = failure != nil
	return failure == nil && len(w.unsaved) > 0
}

// writeCopy puts data at path. Nil data removes the copy.
func writeCopy(path string, data []byte) error {
	if data == nil {
		return os.RemoveAll(path)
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
		if err == nil && !entry.IsDir() && file != config.FileName {
			if data, err := yamlfile.ReadFile(filepath.Join(root, file), maxIgnitionSize); err != nil || !l.restoreFile(file, data) {
				l.unsaved[file] = nil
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
