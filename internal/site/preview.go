package site

import "maps"

// Preview gives the snapshot that there would be if file, a path from the site
// directory, held content. The other files are as the last rescan found them, and
// a new member of a pool gets the number that it would get now. Preview writes
// nothing and changes nothing. It may be called wherever Refresh may.
func (w *Watcher) Preview(file string, content []byte) *Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.loader.scratchCopy()
	l.reserve = w.opts.IPAM.Preview
	l.overlay(file, content)
	return l.build(w.opts.Now())
}

// overlay takes content for a file's, whatever is on the disk.
func (l *loader) overlay(file string, content []byte) {
	edited := &source{file: file, kind: kindOf(file)}
	if edited.kind == unused {
		return
	}
	if old := l.sources[file]; old != nil {
		edited.kept = old.kept
	}
	l.sources[file], l.sorted = edited, nil
	l.take(edited, parseSource(l.dir, file, content, nil))
}

// scratchCopy gives a loader whose builds record nothing and leave l as it is.
// A build replaces what it changes in a source, so shallow copies are enough.
func (l *loader) scratchCopy() *loader {
	c := *l
	c.background = false
	c.unsaved, c.renderings = map[string][]byte{}, maps.Clone(l.renderings)
	c.sources, c.sorted = make(map[string]*source, len(l.sources)), nil
	for file, s := range l.sources {
		c.sources[file] = new(*s)
	}
	return &c
}
