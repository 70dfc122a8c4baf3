package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	lookInterval = 200 * time.Millisecond
	heartbeat    = 15 * time.Second
	// sweepSize is how many untouched hosts each look takes in, for the changes
	// that only time or another host causes.
	sweepSize = 500
	// backlog is how many batches a listener may be behind before it is dropped.
	backlog = 64
	// clusterRest times the cost of the cluster's status is the least wait for the
	// next, which bounds its share of a core in a cluster of any size.
	clusterRest = 20
	// problemsInterval is the wait between looks for problems that no new snapshot brings.
	problemsInterval = time.Second
)

// hub works out the events once for all listeners, and only while there are any.
type hub struct {
	core *core.Core
	// problems gives those of the status.
	problems func() []site.Problem

	mu        sync.Mutex
	listeners map[chan []byte]struct{}
	// told is nil while nobody listens.
	told *told
}

// told is what the listeners know.
type told struct {
	// hosts has each by the MAC that it was first known by.
	hosts map[boot.MAC]Host
	// sweep has the hosts whose turn in this round is yet to come.
	sweep []boot.MAC
	// A change in site or down may change every host.
	site       *site.Snapshot
	down       bool
	clusters   []cluster.Status
	clusterDue time.Time
	// revision is that of the operations.
	revision uint64
	spoke    time.Time
	// problems were found under the snapshot problemsSite.
	problems     []site.Problem
	problemsSite *site.Snapshot
	problemsDue  time.Time
}

func newHub(state *core.Core, problems func() []site.Problem) *hub {
	return &hub{core: state, problems: problems, listeners: map[chan []byte]struct{}{}}
}

// look tells the listeners, if there are any, what has changed.
func (h *hub) look() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.told != nil {
		h.broadcastLocked()
	}
}

// join gives batches of events, and closes the channel if its reader falls behind.
func (h *hub) join() chan []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.told == nil {
		h.told = &told{hosts: map[boot.MAC]Host{}, revision: h.core.Ops.Revision()}
	}
	// What came before is no news to the newcomer.
	h.broadcastLocked()
	hosts := slices.AppendSeq([]Host{}, maps.Values(h.told.hosts))
	slices.SortFunc(hosts, func(a, b Host) int { return a.MAC.Compare(b.MAC) })
	var first bytes.Buffer
	writeEvent(&first, "hosts", hosts)
	for _, status := range h.told.clusters {
		writeEvent(&first, "cluster", status)
	}
	for _, op := range h.core.Ops.Open() {
		writeEvent(&first, "operation", op)
	}
	writeEvent(&first, "problems", h.told.problems)
	batches := make(chan []byte, backlog)
	batches <- first.Bytes()
	h.listeners[batches] = struct{}{}
	return batches
}

func (h *hub) leave(batches chan []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.listeners, batches)
	if len(h.listeners) == 0 && h.told != nil {
		h.core.Timelines.StopChanges()
		h.told = nil
	}
}

func (h *hub) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.listeners)
}

func (h *hub) broadcastLocked() {
	var batch bytes.Buffer
	h.told.hostEvents(&batch, h.core)
	h.told.clusterEvents(&batch, h.core.Watchers)
	h.told.operationEvents(&batch, h.core.Ops)
	h.told.problemEvents(&batch, h.problems)
	if batch.Len() == 0 {
		if time.Since(h.told.spoke) < heartbeat {
			return
		}
		batch.WriteString(": still here\n\n")
	}
	h.told.spoke = time.Now()
	for batches := range h.listeners {
		select {
		case batches <- batch.Bytes():
		default:
			close(batches)
			delete(h.listeners, batches)
		}
	}
}

// changes adds a turn of the sweep to what has happened, so its cost follows the
// changes and not the number of hosts.
func (t *told) changes(c *core.Core) timeline.Changes {
	changes := c.Timelines.Changes()
	snap, down := c.Fleet.Site(), c.Store.Fault() != nil
	all := snap != t.site || down != t.down
	if all || len(t.sweep) == 0 {
		t.sweep = slices.Collect(maps.Keys(t.hosts))
	}
	turn := min(len(t.sweep), sweepSize)
	if all {
		c.Fleet.Each(func(h *host.Host, _ *site.Profile) { t.sweep = append(t.sweep, h.MACs[0]) })
		turn = len(t.sweep)
	}
	for _, id := range t.sweep[:turn] {
		changes.Hosts[id] = struct{}{}
	}
	t.sweep, t.site, t.down = t.sweep[turn:], snap, down
	return changes
}

// hostEvents puts `gone` first, as a MAC may pass from one host to another.
func (t *told) hostEvents(batch *bytes.Buffer, c *core.Core) {
	changes := t.changes(c)
	var changed []Host
	for id := range changes.Hosts {
		v, err := c.Fleet.Diagnosed(id)
		exists := err == nil && v.Host.MACs[0] == id
		if was, known := t.hosts[id]; known && (!exists || was.MAC != v.MAC()) {
			delete(t.hosts, id)
			writeEvent(batch, "gone", Gone{was.MAC})
		}
		if !exists {
			continue
		}
		if now := summary(v); !reflect.DeepEqual(t.hosts[id], now) {
			t.hosts[id], changed = now, append(changed, now)
		}
	}
	for _, h := range changed {
		writeEvent(batch, "host", h)
	}
	for _, e := range changes.Entries {
		if h, known := t.hosts[e.MAC]; known {
			e.MAC, e.Hostname = h.MAC, h.Hostname
		}
		writeEvent(batch, "entry", e)
	}
}

func (t *told) clusterEvents(batch *bytes.Buffer, watchers *cluster.Watchers) {
	start := time.Now()
	if start.Before(t.clusterDue) {
		return
	}
	before := t.clusters
	t.clusters = nil
	for i, view := range t.site.Views() {
		now := watchers.Of(view).Status()
		if i >= len(before) || !sameStatus(before[i], now) {
			writeEvent(batch, "cluster", now)
		}
		t.clusters = append(t.clusters, now)
	}
	t.clusterDue = start.Add(clusterRest * time.Since(start))
}

// operationEvents tells of each operation that has moved on or ended.
func (t *told) operationEvents(batch *bytes.Buffer, runner *ops.Runner) {
	told := t.revision
	t.revision = runner.Revision()
	if t.revision == told {
		return
	}
	for _, op := range runner.ChangedSince(told) {
		writeEvent(batch, "operation", op)
	}
}

// problemEvents gives the whole list when any problem has come, gone or changed.
func (t *told) problemEvents(batch *bytes.Buffer, problems func() []site.Problem) {
	if t.site == t.problemsSite && time.Now().Before(t.problemsDue) {
		return
	}
	now := problems()
	if !reflect.DeepEqual(now, t.problems) {
		writeEvent(batch, "problems", now)
	}
	t.problems, t.problemsSite, t.problemsDue = now, t.site, time.Now().Add(problemsInterval)
}

// sameStatus takes a phase that has merely grown older for the same. It changes was.
func sameStatus(was, now cluster.Status) bool {
	for i := range was.Phases {
		was.Phases[i].Seconds = now.Phases[i].Seconds
	}
	return reflect.DeepEqual(was, now)
}

// writeEvent relies on JSON having no line break, whatever a machine has said.
func writeEvent[T any](to *bytes.Buffer, name string, value T) {
	if data, err := json.Marshal(value); err == nil {
		fmt.Fprintf(to, "event: %s\ndata: %s\n\n", name, data)
	}
}
