package tftp

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// stallTime is how long a transfer keeps its place without progress, when
// another needs it.
const stallTime = 2 * time.Second

// maxTransfers leaves half of the process's descriptors to other work.
func maxTransfers() int {
	const most = 16384
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) != nil {
		return most
	}
	return int(min(most, descriptors.Cur/2))
}

var (
	errDuplicate = errors.New("already being sent")
	errBusy      = errors.New("too many transfers")
)

// transfer is one file on its way to one client port.
type transfer struct {
	client netip.AddrPort
	// request is equal for a request and its retransmissions.
	request string
	cancel  context.CancelFunc

	mu     sync.Mutex
	blocks int
	moved  time.Time
}

// advance notes that another block is about to be sent.
func (t *transfer) advance(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blocks++
	t.moved = now
}

// underway reports whether the client has acknowledged any data.
func (t *transfer) underway() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.blocks > 1
}

func (t *transfer) stalled(now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return now.Sub(t.moved) > stallTime
}

// transfers holds the running transfers, one for each client port.
type transfers struct {
	limit int

	mu      sync.Mutex
	running map[netip.AddrPort]*transfer
}

// admit gives t a place, if need be that of a transfer whose client is gone.
func (ts *transfers) admit(t *transfer, now time.Time) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	old := ts.running[t.client]
	// A ROM uses the same port on every boot, so the same request is a new one
	// if its transfer stopped half-way.
	if old != nil && old.request == t.request && (!old.underway() || !old.stalled(now)) {
		return errDuplicate
	}
	if old == nil && len(ts.running) >= ts.limit {
		if old = ts.stalledLocked(now); old == nil {
			return errBusy
		}
	}
	if old != nil {
		old.cancel()
		delete(ts.running, old.client)
	}
	if ts.running == nil {
		ts.running = make(map[netip.AddrPort]*transfer)
	}
	t.moved = now
	ts.running[t.client] = t
	return nil
}

// stalledLocked looks at a few transfers only, which the map picks at random.
func (ts *transfers) stalledLocked(now time.Time) *transfer {
	left := 64
	for _, t := range ts.running {
		if t.stalled(now) {
			return t
		}
		if left--; left == 0 {
			break
		}
	}
	return nil
}

func (ts *transfers) remove(t *transfer) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.running[t.client] == t {
		delete(ts.running, t.client)
	}
}
