package site

import (
	"runtime"

	"github.com/bootd/bootd/profiles"
)

// A large file takes seconds to check or translate. A running watcher does that in
// the background, so that other edits need not wait. Until it is done, the file's
// hosts keep what they had and count as outdated, so none starts to install. A host
// that has had no version of the file is held.
const (
	// largeSize counts a file with its local files. A usual bootstrap.ign is smaller.
	largeSize    = 512 << 10
	stillLoading = "is large, and bootd is still reading it"
)

// loadSlots limits the loads that run at once, as each takes much memory.
var loadSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// load is work whose result is set once done is closed.
type load[T any] struct {
	done   chan struct{}
	result T
}

// startLoad does work at once, unless it is large and may run in the background.
// work must touch nothing of the loader's.
func startLoad[T any](l *loader, size int64, work func() T) *load[T] {
	job := &load[T]{done: make(chan struct{})}
	if size < largeSize || !l.background {
		job.result = work()
		close(job.done)
		return job
	}
	go func() {
		loadSlots <- struct{}{}
		job.result = work()
		<-loadSlots
		close(job.done)
		signal(l.loaded)
	}()
	return job
}

// finished reports whether the result is there. It waits for that, unless the loader
// may leave work in the background.
func (job *load[T]) finished(l *loader) bool {
	if !l.background {
		<-job.done
	}
	select {
	case <-job.done:
		return true
	default:
		return false
	}
}

// loads gives the done channel of each load whose result the loader has not taken.
func (l *loader) loads() (done []chan struct{}) {
	for _, s := range l.sources {
		if s.loading != nil {
			done = append(done, s.loading.done)
		}
	}
	for _, r := range l.renderings {
		if r.loading != nil {
			done = append(done, r.loading.done)
		}
	}
	return done
}

// workOf estimates how many bytes parsing a file has to go through. It is 0 for a
// file that is always quick.
func (l *loader) workOf(s *source, data []byte) int64 {
	switch {
	case s.kind == butaneFile && profiles.IsTemplate(data):
		return 0
	case s.kind == butaneFile, s.kind == manifestFile && isButane(s.file):
		var locals []string
		for _, file := range guessFiles(s.file, data) {
			locals = append(locals, l.path(file))
		}
		return int64(len(data)) + inputsOf(locals).size()
	case s.kind == ignitionFile, s.kind == manifestFile:
		return int64(len(data))
	}
	return 0
}
