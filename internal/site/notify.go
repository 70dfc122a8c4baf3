package site

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// debounce lets the events of one save lead to one rescan.
const debounce = 20 * time.Millisecond

// watchedDirs are where a change starts a rescan at once. A change anywhere else,
// such as in a link's target, waits for the next tick.
var watchedDirs = []string{".", profilesDir, groupsDir, manifestsDir, "cluster", "cluster/auth", "assets"}

// notifier turns inotify's events into hints that a rescan is due. What has
// changed is for the rescan to find out.
type notifier struct {
	dir   string
	hints chan struct{}
	// inotify is nil until the kernel has granted an instance.
	inotify *fsnotify.Watcher
}

// watch moves the watches to the directories that have the watched names now.
// Call it before each rescan, since a watch stays with a directory that is replaced.
func (n *notifier) watch() (failure error) {
	if n.inotify == nil {
		inotify, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		n.inotify = inotify
		go n.forward()
	}
	for _, name := range watchedDirs {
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

// forward signals hints until the notifier is closed.
func (n *notifier) forward() {
	for open := true; open; {
		var event fsnotify.Event
		select {
		case event, open = <-n.inotify.Events:
		case _, open = <-n.inotify.Errors: // Events were lost, which is a hint too.
		}
		// Logs and editors' swap files are written all the time.
		if event.Op != fsnotify.Write || kindOf(strings.TrimPrefix(event.Name, n.dir+"/")) != unused {
			signal(n.hints)
		}
	}
}

// wait returns shortly after the first hint, or after limit without one.
func (n *notifier) wait(ctx context.Context, limit time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(limit):
	case <-n.hints:
		time.Sleep(debounce)
	}
	// The rescan that follows covers a hint that has come meanwhile.
	select {
	case <-n.hints:
	default:
	}
}

func (n *notifier) close() {
	if n.inotify != nil {
		_ = n.inotify.Close()
	}
}
