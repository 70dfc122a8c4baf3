package timeline

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
)

// Download is how far a file has come on its way to a machine.
type Download struct {
	File      string `json:"file"`
	SentBytes int64  `json:"sent_bytes"`
	SizeBytes int64  `json:"size_bytes"`
}

// transfer is asked for its progress, so that sending costs nothing more.
type transfer struct{ progress func() Download }

// StartDownload records that a file is on its way to a host, until done is
// called. progress is called with the log's lock held.
func (l *Log) StartDownload(host boot.MAC, progress func() Download) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &transfer{progress}
	l.downloads[host] = append(l.downloads[host], t)
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.downloads[host] = slices.DeleteFunc(l.downloads[host], func(other *transfer) bool { return other == t })
		if len(l.downloads[host]) == 0 {
			delete(l.downloads, host)
		}
		l.touchLocked(host)
	})
}

// Announced records that a host's discovery agent has just spoken.
func (l *Log) Announced(host boot.MAC) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.announced[host] = l.now()
}

// Activity gives a host's latest download, or zero, and when its discovery agent
// last spoke. That is bootd's start if it has not spoken since.
func (l *Log) Activity(host boot.MAC) (download Download, announced time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// An earlier download may be from a boot that is over.
	if all := l.downloads[host]; len(all) > 0 {
		download = all[len(all)-1].progress()
	}
	return download, cmp.Or(l.announced[host], l.started)
}
