package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
)

const pollInterval = 500 * time.Millisecond

// Follow is [Client.Events] across restarts of bootd, which must be running at
// the start. At each restart it calls lost, and the events begin again with the
// list of hosts.
func (c Client) Follow(ctx context.Context, handle func(admin.Event) error, lost func()) error {
	reached := false
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		connected := false
		err := c.Events(ctx, func(e admin.Event) error {
			connected, reached = true, true
			return handle(e)
		})
		if !reached || !errors.Is(err, ErrNotRunning) {
			return false, err
		}
		if connected {
			lost()
		}
		return false, nil
	})
}

// FollowTimeline passes handle the last limit entries and then each new one, with
// none lost or doubled. macs are those of one host, or nil for all hosts.
func (c Client) FollowTimeline(ctx context.Context, macs []boot.MAC, limit int, handle func(admin.Entry) error, lost func()) error {
	t := tail{client: c, handle: handle, macs: macs, limit: limit, latest: map[boot.MAC]time.Time{}}
	return c.Follow(ctx, func(e admin.Event) error {
		switch {
		case e.Hosts != nil:
			return t.catchUp(ctx)
		case e.Entry != nil:
			return t.add(*e.Entry)
		}
		return nil
	}, lost)
}

// tail joins the stored timelines to the stream.
type tail struct {
	client Client
	handle func(admin.Entry) error
	macs   []boot.MAC
	limit  int

	// latest is how far each host's timeline has been dealt with.
	latest map[boot.MAC]time.Time
	// fetched came from the last catchUp, and may come by the stream as well.
	fetched map[entryKey]bool
}

type entryKey struct {
	mac  boot.MAC
	time int64
	text string
}

func keyOf(e admin.Entry) entryKey { return entryKey{e.MAC, e.Time.UnixNano(), e.Text} }

// catchUp runs once the stream is open, so that nothing falls between the two.
func (t *tail) catchUp(ctx context.Context) error {
	var name string
	if t.macs != nil {
		name = t.macs[0].String()
	}
	stored, err := t.client.Timeline(ctx, name, admin.MaxEntries)
	if err != nil && !errors.Is(err, ErrNoHost) {
		return err
	}
	news := slices.DeleteFunc(slices.Clone(stored), func(e admin.Entry) bool { return !e.Time.After(t.latest[e.MAC]) })
	if t.fetched == nil {
		news = news[max(len(news)-t.limit, 0):]
	}
	t.fetched = map[entryKey]bool{}
	for _, e := range stored {
		t.fetched[keyOf(e)], t.latest[e.MAC] = true, e.Time
	}
	for _, e := range news {
		if err := t.handle(e); err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) add(e admin.Entry) error {
	if t.fetched[keyOf(e)] || t.macs != nil && !slices.Contains(t.macs, e.MAC) {
		return nil
	}
	t.latest[e.MAC] = e.Time
	return t.handle(e)
}

// WaitCluster polls the cluster's status until done returns true, the timeout
// passes or ctx ends, and returns the last status. While bootd does not answer,
// done gets that status again with away set. Only the first request can fail.
func (c Client) WaitCluster(ctx context.Context, timeout time.Duration, done func(status cluster.Status, away bool) bool) (cluster.Status, error) {
	status, err := c.Cluster(ctx)
	if err != nil || done(status, false) {
		return status, err
	}
	away := false
	// Its only errors are the timeout and the end of ctx, which the caller can tell.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, timeout, false, func(ctx context.Context) (bool, error) {
		next, err := c.Cluster(ctx)
		if err == nil {
			status, away = next, false
		} else if ctx.Err() == nil {
			away = true
		}
		return done(status, away), nil
	})
	if away {
		status.Detail = "bootd does not answer; its last word was: " + status.Detail
	}
	return status, nil
}
