package tftp

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// A lost packet stops a transfer for one timeout, which pin/tftp fixes when the
	// request arrives. It grows with the running transfers, as a round trip does.
	minTimeout, maxTimeout = 100 * time.Millisecond, 2 * time.Second
	timeoutPerTransfer     = time.Millisecond
	// After quickRetries a silent client counts as stalled, and each further try
	// follows a pause that doubles. It is given up after 19 to 45 seconds.
	retries, quickRetries = 12, 2
	maxPause              = 3 * time.Second
	// duplicateWindow is how long after a transfer's last progress the same request
	// is taken for a retransmission. Later it is a new one, as a ROM uses the same
	// port on every boot.
	duplicateWindow = 2 * time.Second
)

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
	errEvicted   = errors.New("stalled, and made room for another transfer")
)

// transfer is one file on its way to one client port.
type transfer struct {
	client netip.AddrPort
	name   string

	mu    sync.Mutex
	moved time.Time
}

// advance notes that another block is about to be sent.
func (t *transfer) advance(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moved = now
}

func (t *transfer) idle(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return now.Sub(t.moved)
}

// transfers bounds the running transfers, and knows the latest of each client port.
type transfers struct {
	limit int
	// evict is received from by stalled transfers. The one that gets a value ends.
	evict chan struct{}

	mu      sync.Mutex
	running int
	latest  map[netip.AddrPort]*transfer
}

func newTransfers(limit int) *transfers {
	return &transfers{limit: limit, evict: make(chan struct{}), latest: map[netip.AddrPort]*transfer{}}
}

// admit gives t a place until remove, if need be that of a stalled transfer.
func (ts *transfers) admit(t *transfer, now time.Time) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	old := ts.latest[t.client]
	if old != nil && old.name == t.name && old.idle(now) <= duplicateWindow {
		return errDuplicate
	}
	if ts.running >= ts.limit {
		select {
		case ts.evict <- struct{}{}:
		default:
			return errBusy
		}
	}
	t.advance(now)
	ts.latest[t.client] = t
	ts.running++
	return nil
}

func (ts *transfers) remove(t *transfer) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.running--
	if ts.latest[t.client] == t {
		delete(ts.latest, t.client)
	}
}

// timeout gives the timeout for a transfer that starts now.
func (ts *transfers) timeout() time.Duration {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return min(max(time.Duration(ts.running)*timeoutPerTransfer, minTimeout), maxTimeout)
}

// pause waits until a packet may be sent again, after attempt earlier resends of
// it. An error means that the transfer must end instead.
func (ts *transfers) pause(ctx context.Context, attempt int) error {
	if attempt < quickRetries {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-ts.evict:
		return errEvicted
	case <-time.After(min(minTimeout<<(attempt-quickRetries), maxPause)):
		return nil
	}
}
