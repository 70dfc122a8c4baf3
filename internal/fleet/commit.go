package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	// tick is how far timelines may lag, and how soon a failed store is tried again.
	tick = time.Second
	// repeatTicks is how far a timeline may lag in the count of a repeated entry.
	repeatTicks = 30
	// commitGap is the least time from one commit to the next. On a fast disk each
	// change would otherwise pay for a commit of its own.
	commitGap = 2 * time.Millisecond
)

var errStopped = errors.New("bootd is stopping")

// commit is the changes that go to the disk together.
type commit struct {
	store.Records
	// undo has each host as it was before a step that somebody waits for.
	undo map[*record]host.Host
	// forgotten has what it would take to undo each Forget.
	forgotten []forgotten
	done      chan struct{}
	err       error
}

func newCommit() *commit {
	return &commit{Records: store.NewRecords(), undo: map[*record]host.Host{}, done: make(chan struct{})}
}

// change runs apply under the lock, and returns once all that it did and all
// that it saw is on disk. A repeated request changes nothing, but its answer
// may rest on a commit that is still under way.
func (f *Fleet) change(ctx context.Context, apply func() error) error {
	c, err := f.queue(apply)
	if err != nil || c == nil {
		return err
	}
	return f.await(ctx, c)
}

// queue runs apply, and gives the commit to wait for, or nil. It releases the
// lock on a panic too, from which the HTTP servers recover.
func (f *Fleet) queue(apply func() error) (*commit, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down != nil {
		return nil, f.down
	}
	if err := apply(); err != nil {
		return nil, err
	}
	if f.pending.Empty() {
		return f.writing, nil
	}
	return f.pending, nil
}

// await returns once a commit is on disk or has failed.
func (f *Fleet) await(ctx context.Context, c *commit) error {
	wake(f.wakeWriter)
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Fleet) runWriter(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticks := 0; ; {
		select {
		case <-f.wakeWriter:
			start := time.Now()
			f.flush()
			time.Sleep(commitGap - time.Since(start))
		case <-ticker.C:
			ticks++
			f.reload()
			f.catchUp(ticks%repeatTicks == 0)
			f.flush()
			f.updateMirror()
		case <-ctx.Done():
			f.catchUp(true)
			f.flush()
			f.updateMirror()
			f.stop()
			return
		}
	}
}

func (f *Fleet) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down, f.pending.err = errStopped, errStopped
	close(f.pending.done)
}

// reload tries again to read a store that could not be read at the start.
func (f *Fleet) reload() {
	if key, _ := f.Key(); key != nil {
		return
	}
	contents, err := f.opts.Store.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.setDown(err); err == nil {
		f.reset(contents)
	}
}

// catchUp lapses orders, and queues the timelines that are written behind.
func (f *Fleet) catchUp(repeatsToo bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.hosts {
		if r.host.Order != nil {
			f.step(r, host.Review{})
		}
	}
	for id, news := range f.behind {
		if news || repeatsToo {
			f.saveTimeline(f.hosts[id])
		}
	}
}

// flush also commits nothing, which is how an idle bootd learns of damage.
func (f *Fleet) flush() {
	f.mu.Lock()
	c := f.pending
	if f.key == nil {
		f.mu.Unlock()
		return
	}
	c.Written = f.readClock()
	f.pending, f.writing = newCommit(), c
	f.mu.Unlock()

	c.err = f.opts.Store.Commit(c.Records)

	f.mu.Lock()
	f.writing = nil
	if f.setDown(c.err); c.err != nil {
		f.takeBack(c)
	}
	f.mu.Unlock()
	close(c.done)
}

// takeBack undoes the steps whose callers are told that they failed, so that
// no order or go-ahead comes alive later. The changes that built on them fail
// too. What remains goes into the next commit.
func (f *Fleet) takeBack(failed *commit) {
	later := f.pending
	f.pending = newCommit()
	f.pending.Records = store.Records{
		Hosts:      overlay(failed.Hosts, later.Hosts),
		Timelines:  overlay(failed.Timelines, later.Timelines),
		Leases:     overlay(failed.Leases, later.Leases),
		Retired:    overlay(failed.Retired, later.Retired),
		Milestones: overlay(failed.Milestones, later.Milestones),
	}
	for _, lost := range slices.Backward(slices.Concat(failed.forgotten, later.forgotten)) {
		f.remember(lost)
	}
	for r, before := range overlay(later.undo, failed.undo) {
		if f.hosts[r.host.ID] == r {
			before.MACs = r.host.MACs
			f.update(r, before)
			f.note(r, timeline.KindOrder, "the last change was taken back, as it could not be stored")
		}
	}
	later.err = failed.err
	close(later.done)
}

func overlay[K comparable, V any](older, newer map[K]V) map[K]V {
	maps.Copy(older, newer)
	return older
}

func (f *Fleet) setDown(err error) {
	switch {
	case err != nil && f.down == nil:
		f.opts.Log.Error().Err(err).Msg("no boot file or new lease is given until the store works; reservations go on")
	case err == nil && f.down != nil:
		f.opts.Log.Info().Msg("the store works again")
	}
	f.down = err
}

// save queues a host for the next commit.
func (f *Fleet) save(r *record) {
	h := r.host
	r.stored, f.pending.Hosts[h.ID] = true, &h
	f.saveTimeline(r)
}

func (f *Fleet) saveTimeline(r *record) {
	timeline := r.timeline
	f.pending.Timelines[r.host.ID] = &timeline
	delete(f.behind, r.host.ID)
}
