package site

import (
	"slices"
	"time"
)

// reading has the stamps that a file and its local files had just before they
// were read. Snapshots share it, so it is replaced and never changed.
type reading struct {
	own stamp
	// settled is false if the file could have been written again with the same stamp.
	settled bool
	locals  localFiles
}

// changed reports whether the file at path, or a local file, may differ from what was read.
func (r *reading) changed(path string) bool {
	return !r.settled || stampOf(path) != r.own || r.locals.changed()
}

func (r *reading) equal(other *reading) bool {
	return other != nil && r.own == other.own && r.settled == other.settled &&
		r.locals.settled == other.locals.settled && slices.Equal(r.locals.stamps, other.locals.stamps)
}

// localFiles are the files and trees that a Butane config embeds, as they were
// just before they were read.
type localFiles struct {
	paths   []string
	stamps  []stamp
	settled bool
	// dirs are the directories in the trees.
	dirs []string
}

func stampLocals(paths []string) localFiles {
	l := localFiles{paths: paths}
	l.settled = settle(func() []stamp {
		l.stamps, l.dirs = stampAll(paths)
		return l.stamps
	})
	return l
}

func (l localFiles) changed() bool {
	if len(l.paths) == 0 {
		return false
	}
	stamps, _ := stampAll(l.paths)
	return !l.settled || !slices.Equal(stamps, l.stamps)
}

// interest gives the places where a change to the files would show.
func (l localFiles) interest() interest {
	in := interest{dirs: l.dirs}
	for _, path := range l.paths {
		in.follow(path)
	}
	return in
}

// settle takes stamps, and reports whether any later write will change them.
// If they are too new for that, it waits one tick and takes them again.
func settle(take func() []stamp) bool {
	settled := func() bool {
		now := time.Now()
		return !slices.ContainsFunc(take(), func(s stamp) bool { return !s.settled(now) })
	}
	if settled() {
		return true
	}
	time.Sleep(tick)
	return settled()
}
