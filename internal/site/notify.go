package site

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"

	"github.com/bootd/bootd/internal/site/assets"
)

// interest is where a change calls for another look.
type interest struct {
	// dirs matter with all their entries.
	dirs []string
	// names are single entries, in directories whose own paths hold no link.
	names []string
}

// follow adds each name on the way to path, through every symlink, so that a
// swap of any of them is seen. It gives the real path, or "" without one.
func (in *interest) follow(path string) string {
	const maxLinks = 40 // as in Linux
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		if rest = rest[1:]; next == at {
			continue
		}
		in.names = append(in.names, next)
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, fs.ErrNotExist) || links == maxLinks:
			return ""
		case err != nil:
			at = next
			continue
		case filepath.IsAbs(target):
			at = "/"
		}
		links++
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at
}

// filter is an interest as inotify names things: by real path.
type filter struct {
	dirs, names map[string]bool
	// profiles is where an event is about the one file that it names.
	profiles string
}

func (l *loader) filter() *filter {
	f := &filter{dirs: map[string]bool{}, names: map[string]bool{}}
	all := interest{dirs: append(assets.Dirs(l.path("assets")), l.path(groupsDir), l.path(manifestsDir))}
	for file := range clusterFiles {
		all.follow(l.path(file))
	}
	for _, s := range l.sources {
		all.dirs = append(all.dirs, s.watch.dirs...)
		all.names = append(all.names, s.watch.names...)
	}
	for _, r := range l.renderings {
		all.dirs = append(all.dirs, r.watch.dirs...)
		all.names = append(all.names, r.watch.names...)
	}
	for _, dir := range all.dirs {
		if resolved := all.follow(dir); resolved != "" {
			f.dirs[resolved] = true
		}
	}
	// If a Butane tree takes in the directory, any file there is part of it.
	if resolved := all.follow(l.path(profilesDir)); resolved != "" && !f.dirs[resolved] {
		f.dirs[resolved], f.profiles = true, resolved
	}
	for _, name := range all.names {
		f.names[name] = true
	}
	return f
}

// notifier says when and where to look. What happened there is for the look to
// find out, so the kind and order of events do not matter.
type notifier struct {
	inotify *fsnotify.Watcher
	filter  atomic.Pointer[filter]
	// watched has the stamp of each directory when its watch began.
	watched map[string]stamp

	mu      sync.Mutex
	pending scope
}

func newNotifier() (*notifier, error) {
	inotify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &notifier{inotify: inotify}
	n.filter.Store(&filter{})
	return n, nil
}

// run signals changed until the notifier is closed.
func (n *notifier) run(changed chan struct{}) {
	for {
		select {
		case event, open := <-n.inotify.Events:
			if !open {
				return
			}
			if in := n.filter.Load().scopeOf(filepath.Clean(event.Name)); in.all || in.files != nil {
				n.add(in)
				signal(changed)
			}
		case _, open := <-n.inotify.Errors:
			if !open {
				return
			}
			n.add(scope{all: true}) // The queue overflowed.
			signal(changed)
		}
	}
}

func (f *filter) scopeOf(path string) scope {
	dir, file := filepath.Dir(path), profilesDir+"/"+filepath.Base(path)
	switch {
	case f.names[path] || dir != f.profiles:
		return scope{all: f.names[path] || f.dirs[dir]}
	case kindOf(file) != unused:
		return scope{files: []string{file}}
	}
	return scope{}
}

func (n *notifier) add(in scope) {
	const few = 256
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending.files = slices.Compact(append(n.pending.files, in.files...))
	if in.all || len(n.pending.files) > few {
		n.pending = scope{all: true}
	}
}

// take gives what may have changed since the last call.
func (n *notifier) take() scope {
	n.mu.Lock()
	defer n.mu.Unlock()
	in := n.pending
	n.pending = scope{}
	return in
}

// watch moves the watches to f. It reports whether something may have changed
// unseen before they began, and any failure that leaves a directory unwatched.
func (n *notifier) watch(f *filter) (missed bool, err error) {
	old := n.filter.Swap(f)
	wanted := map[string]stamp{}
	for dir := range f.dirs {
		wanted[dir], missed = stamp{}, missed || !old.dirs[dir]
	}
	for name := range f.names {
		if dir := filepath.Dir(name); !f.dirs[dir] {
			wanted[dir], missed = stamp{}, missed || !old.names[name]
		}
	}
	for dir := range wanted {
		wanted[dir] = stampOf(dir)
	}
	// A watch follows its directory's inode, and ends when that moves or goes.
	live := map[string]bool{}
	for _, dir := range n.inotify.WatchList() {
		if live[dir] = wanted[dir].sameFile(n.watched[dir]); !live[dir] {
			_ = n.inotify.Remove(dir) // It may have just ended by itself.
		}
	}
	for dir := range wanted {
		if live[dir] {
			continue
		}
		switch addErr := n.inotify.Add(dir); {
		case addErr == nil:
			missed = true
		case !errors.Is(addErr, fs.ErrNotExist) && !errors.Is(addErr, fs.ErrPermission):
			err = addErr
		}
	}
	n.watched = wanted
	return missed, err
}
