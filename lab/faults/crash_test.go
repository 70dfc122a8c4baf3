//go:build real

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/hall"
)

const (
	installers = 6
	leasers    = 4
)

var seed = flag.Uint64("seed", 1, "chooses the moments of the crashes, and what a power cut keeps")

func TestKillsUnderLoad(t *testing.T) {
	r := newRig(t, hall.Settings, installers)
	r.crashUnderLoad(200, func(*rand.Rand) { r.kill() })
}

func TestPowerCutsUnderLoad(t *testing.T) {
	const cuts = 100
	r, lost := newRig(t, hall.Settings, installers), 0
	r.mountVolatile()
	r.crashUnderLoad(cuts, func(chance *rand.Rand) {
		r.must(r.bootd.Kill())
		r.disk.Cut()
		r.awaitDeath()
		disk, n, err := r.disk.Restart(chance)
		r.must(err)
		r.disk, lost = disk, lost+n
	})
	r.Logf("the cuts lost %d pages and names", lost)
	r.must(expect(lost >= cuts/4, "too few cuts fell before a sync"))
}

// load is what the machines have been told. They go on asking through the crashes.
type load struct {
	*rig
	ending atomic.Bool
	// ended is closed when a machine has found a fault.
	ended <-chan struct{}

	acks, goAheads, orders, broken atomic.Int64

	mu      sync.Mutex
	holders map[netip.Addr]boot.MAC
	// installs counts each installer's orders and its first install.
	installs map[boot.MAC]uint32
}

func (r *rig) crashUnderLoad(crashes int, crash func(*rand.Rand)) {
	chance := rand.New(rand.NewPCG(*seed, 0))
	ctx, cancel := context.WithCancel(r.ctx)
	machines, ctx := errgroup.WithContext(ctx)
	defer func() { cancel(); _ = machines.Wait() }()
	l := &load{rig: r, ended: ctx.Done(), holders: map[netip.Addr]boot.MAC{}, installs: map[boot.MAC]uint32{}}
	for range leasers {
		machines.Go(func() error { return l.lease(ctx) })
	}
	for _, m := range r.machines {
		machines.Go(func() error {
			if err := l.install(ctx, r.installer(m)); err != nil {
				return fmt.Errorf("%s: %w", m.MAC, err)
			}
			return nil
		})
	}

	// Every fifth crash comes during the start. The others wait until bootd has
	// answered, so that a slow box tests as much as a fast one.
	startup := 100 * time.Millisecond
	for n := 0; n < crashes && ctx.Err() == nil; n++ {
		began, window := time.Now(), startup
		if r.startQuickly(); n%5 != 0 {
			l.awaitMore(&l.acks, leasers)
			startup, window = time.Since(began), 30*time.Millisecond
			l.awaitMore(&l.goAheads, 1)
		}
		time.Sleep(time.Duration(chance.Float64() * float64(window)))
		crash(chance)
	}
	r.startQuickly()
	l.ending.Store(true)
	r.must(machines.Wait())
	crash(chance)

	r.Logf("seed %d, %d crashes: %d new leases, %d go-aheads, %d orders, %d requests without an answer",
		*seed, crashes, l.acks.Load(), l.goAheads.Load(), l.orders.Load(), l.broken.Load())
	least := int64(crashes * 4 / 5)
	r.must(expect(l.acks.Load() >= leasers*least && l.goAheads.Load() >= least && l.orders.Load() >= least/4 && l.broken.Load() >= least, "the load was too light"))
	l.checkStore()
}

func (l *load) awaitMore(count *atomic.Int64, more int64) {
	deadline := time.After(patience)
	for want := count.Load() + more; count.Load() < want; {
		select {
		case <-time.After(time.Millisecond):
		case <-l.ended:
			return
		case <-deadline:
			l.Fatal("bootd does not answer after a crash")
		}
	}
}

// lease brings one new machine after another. None asks twice, which would make
// up for a lease that was lost.
func (l *load) lease(ctx context.Context) error {
	for !l.ending.Load() {
		l.mu.Lock()
		m := l.stranger()
		l.mu.Unlock()
		switch _, err := m.Lease(ctx, hall.Linux); {
		case errors.Is(err, hall.ErrRefused): // An offer is no promise, and dies with bootd.
		case err != nil:
			return err
		default:
			if err := l.note(m); err != nil {
				return err
			}
			l.acks.Add(1)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}

func (l *load) note(m *hall.Machine) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if holder, taken := l.holders[m.Address]; taken && holder != m.MAC {
		return fmt.Errorf("%s was given to %s and to %s", m.Address, holder, m.MAC)
	}
	l.holders[m.Address] = m.MAC
	return nil
}

// install has a machine installed again and again, with one, two and three
// attempts in turn. Each step needs bootd to remember the one before.
func (l *load) install(ctx context.Context, i *installer) error {
	defer func() { l.broken.Add(int64(i.broken)) }()
	if err := retry(ctx, func() error { _, err := i.Lease(ctx, hall.Linux); return err }); err != nil {
		return err
	}
	for round := 0; ; round++ {
		attempts := 1 + round%host.MaxAttempts
		for attempt := 1; attempt <= attempts; attempt++ {
			if err := errors.Join(i.goAhead(ctx), l.note(i.Machine)); err != nil {
				return fmt.Errorf("install %d, attempt %d: %w", round+1, attempt, err)
			}
			l.goAheads.Add(1)
			if d, err := l.call(ctx, l.admin.Host, i); err != nil || d.Attempts != attempt || d.Order != nil {
				return errors.Join(err, fmt.Errorf("after go-ahead %d, bootd knows of %d and has the order %v", attempt, d.Attempts, d.Order))
			}
		}
		if err := errors.Join(i.succeed(ctx), i.isRefused(ctx)); err != nil {
			return fmt.Errorf("after install %d: %w", round+1, err)
		}
		if l.ending.Load() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.installs[i.MAC] = uint32(round + 1)
			return nil
		}
		order := func(ctx context.Context, name string) (admin.Detail, error) {
			return l.admin.Order(ctx, name, admin.Agreement{})
		}
		if d, err := l.call(ctx, order, i); err != nil || d.Install == nil || d.Install.ID != i.Stamp.InstallID {
			return errors.Join(err, fmt.Errorf("the install %s is known as %+v", i.Stamp.InstallID, d.Install))
		}
		l.orders.Add(1)
	}
}

func (l *load) call(ctx context.Context, api func(context.Context, string) (admin.Detail, error), i *installer) (d admin.Detail, err error) {
	err = retry(ctx, func() error {
		d, err = api(ctx, i.MAC.String())
		return err
	})
	return d, err
}

// checkStore reads a copy, as this program may not map a file that it serves.
func (l *load) checkStore() {
	dir := l.TempDir()
	_, err := l.box.Run(l.ctx, "cp", l.database(), dir)
	l.must(err)
	database := store.NewBolt(dir)
	defer database.Close()
	stored, _, err := database.Load()
	l.must(err)
	for address, mac := range l.holders {
		var got *lease.Lease
		l.must(json.Unmarshal(stored[store.Leases][address.String()], &got))
		l.must(expect(got != nil && got.MAC == mac && got.Expires.After(time.Now()), "%s was given to %s, and is stored as %+v", address, mac, got))
	}
	for _, m := range l.machines {
		var h *host.Host
		l.must(json.Unmarshal(stored[store.Hosts][m.MAC.Dashes()], &h))
		l.must(expect(h != nil && h.Installed != nil && h.Installed.ID == m.Stamp.InstallID && h.Number == l.installs[m.MAC] && h.Order == nil,
			"%s was installed %d times, and is stored as %+v", m.MAC, l.installs[m.MAC], h))
	}
	for id, record := range stored[store.Hosts] {
		var h host.Host
		l.must(json.Unmarshal(record, &h))
		l.must(expect(h.Order == nil, "%s has an order that nobody placed", id))
	}
}
