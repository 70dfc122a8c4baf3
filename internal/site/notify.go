package site

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/bootd/bootd/internal/site/config"
)

// debounce lets the events of one save lead to one snapshot.
const debounce = 20 * time.Millisecond

// watchedDirs, and each cluster's, are where a change is noticed at once. A change
// anywhere else, such as in a link's target, waits for the next tick.
var watchedDirs = []string{".", profilesDir, groupsDir, manifestsDir, config.ListDir, "assets"}

// notifier collects the names that inotify's events are about. What has become
// of them is for the loader to find out.
type notifier struct {
	dir string
	// hints is signalled when names has gained one.
	hints chan struct{}
	mu    sync.Mutex
	// names are paths from the site directory. "." also stands for lost events.
	names map[string]bool
	// inotify is nil until the kernel has granted an instance.
	inotify *fsnotify.Watcher
}

// watch moves the watches to the directories that have the watched names now.
// Call it before each rescan, since a watch stays with a directory that is replaced.
func (n *notifier) watch(cfg *config.Config) (failure error) {
	if n.inotify == nil {
		inotify, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		n.inotify = inotify
		go n.forward()
	}
	names := slices.Clone(watchedDirs)
	for _, k := range clustersOf(cfg) {
		names = append(names, k.Dir(), k.Dir()+"/auth", k.Within(manifestsDir))
	}
	for _, name := range names {
		dir := filepath.Join(n.dir, name)
		_ = n.inotify.Remove(dir) // It may have no watch.
		err := n.inotify.Add(dir)
		// The rescan reports a directory that is missing or unreadable.
		if errors.Is(err, syscall.ENOSPC) {
			failure = err
		}
	}
	return failure
}

// forward collects names until the notifier is closed.
func (n *notifier) forward() {
	for open := true; open; {
		event := fsnotify.Event{Name: n.dir}
		select {
		case event, open = <-n.inotify.Events:
		case _, open = <-n.inotify.Errors:
		}
		name, _ := filepath.Rel(n.dir, event.Name)
		// Logs and editors' swap files are written all the time.
		if kindOf(name) != unused || event.Op != fsnotify.Write && (n.mayHoldFiles(name) || mayBeNearMiss(name)) {
			n.mu.Lock()
			n.names[name] = true
			n.mu.Unlock()
			signal(n.hints)
		}
	}
}

// mayHoldFiles tells a directory, an image or a link from the temporary file of a save.
func (n *notifier) mayHoldFiles(name string) bool {
	info, err := os.Lstat(filepath.Join(n.dir, name))
	return err == nil && !info.Mode().IsRegular() || slices.Contains(watchedDirs, name) ||
		name == config.SectionDir || asSection(name) == "cluster/auth" || slices.Contains([]string{"assets", config.ListDir}, filepath.Dir(name))
}

// wait gives the names of the next burst of events, or none if due or loaded comes first.
func (n *notifier) wait(ctx context.Context, due <-chan time.Time, loaded <-chan struct{}) []string {
	select {
	case <-ctx.Done():
		return nil
	case <-due:
		return nil
	case <-loaded:
		return nil
	case <-n.hints:
		time.Sleep(debounce)
	}
	// The names below cover a hint that has come meanwhile.
	select {
	case <-n.hints:
	default:
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	defer clear(n.names)
	return slices.Collect(maps.Keys(n.names))
}

func (n *notifier) close() {
	if n.inotify != nil {
		_ = n.inotify.Close()
	}
}
