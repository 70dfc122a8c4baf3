package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
)

const (
	// maxListeners holds for the socket and for the admin address, each.
	maxListeners = 64
	// writePatience is how long a listener may take over one write.
	writePatience = 30 * time.Second
)

// Event is one event of the stream. Exactly one field is set.
type Event struct {
	// Hosts comes first, and is not nil even if it is empty.
	Hosts []Host
	// Host is new or has changed.
	Host      *Host
	Gone      boot.MAC
	Entry     *Entry
	Cluster   *cluster.Status
	Operation *ops.Progress
	// Problems are all those of the status. It is empty, and not nil, once the last is mended.
	Problems []site.Problem
}

// Gone is the data of the event that says that a host was removed.
type Gone struct {
	MAC boot.MAC `json:"mac"`
}

func (a *API) events() http.HandlerFunc {
	slots := make(chan struct{}, maxListeners)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		default:
			fail(w, r, fmt.Errorf("%d listeners follow the events already: close a dashboard or a --watch", maxListeners))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
		if r.Method == http.MethodHead {
			return
		}
		out := http.NewResponseController(w)
		batches := a.hub.join()
		defer a.hub.leave(batches)
		for {
			select {
			case batch, open := <-batches:
				_ = out.SetWriteDeadline(time.Now().Add(writePatience))
				if _, err := w.Write(batch); !open || err != nil || out.Flush() != nil {
					return
				}
			case <-r.Context().Done():
				return
			}
		}
	}
}
