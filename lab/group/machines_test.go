//go:build real

package group_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/lab/group"
	"github.com/bootd/bootd/lab/hall"
)

// worker gives a machine with a profile that has never been on.
func (r *rig) worker() *hall.Machine {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.Hall.Machines(r.nextWorker, 1)[0]
	r.nextWorker++
	r.writes[m] = 1
	return m
}

func (r *rig) expectWrite(m *hall.Machine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes[m]++
}

// install boots a machine until it installs, as firmware without a system does. Once it
// has a go-ahead, that install must finish.
func (r *rig) install(m *hall.Machine) error {
	var failure error
	before := len(m.GoAheads)
	err := group.Eventually(r.ctx, func(ctx context.Context) error {
		outcome, err := m.Boot(ctx)
		if len(m.GoAheads) > before {
			failure = err
			return nil
		}
		return errors.Join(fmt.Errorf("%s has not installed: %s", m.MAC, outcome), err)
	})
	return errors.Join(err, failure)
}

func (r *rig) installed() *hall.Machine {
	r.Helper()
	m := r.worker()
	r.must(r.install(m))
	return m
}

// startInstalls returns once each machine has its go-ahead. finish lets them go on, and
// waits for their results.
func (r *rig) startInstalls(count int) (finish func()) {
	r.Helper()
	var installs errgroup.Group
	writing, resume := make(chan error, 2*count), make(chan struct{})
	for range count {
		m := r.worker()
		m.Writing = func() {
			writing <- nil
			<-resume
		}
		installs.Go(func() error {
			err := r.install(m)
			writing <- err
			return err
		})
	}
	for range count {
		r.must(<-writing)
	}
	return func() {
		r.Helper()
		close(resume)
		r.must(installs.Wait())
	}
}

// takeLease has a new client ask until it has an ACK.
func (r *rig) takeLease() error {
	r.mu.Lock()
	m := r.Hall.Machines(r.nextClient, 1)[0]
	r.nextClient++
	r.mu.Unlock()
	// A box refuses the offer of another, if it has given that address since.
	err := group.Eventually(r.ctx, func(ctx context.Context) error {
		_, err := m.Lease(ctx, hall.Linux)
		return err
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clients = append(r.clients, m)
	return err
}

func (r *rig) lease() {
	r.Helper()
	r.must(r.takeLease())
}

type work struct{ stop func() }

// startWork has machines take leases and install, one after another, until it is stopped.
func (r *rig) startWork() work {
	ctx, cancel := context.WithCancel(r.ctx)
	var loops errgroup.Group
	repeat := func(pause time.Duration, job func() error) {
		loops.Go(func() (err error) {
			for ; err == nil && ctx.Err() == nil; time.Sleep(pause) {
				err = job()
			}
			return err
		})
	}
	for range 4 {
		repeat(40*time.Millisecond, r.takeLease)
	}
	repeat(time.Second, func() error { return r.install(r.worker()) })
	return work{func() {
		r.Helper()
		cancel()
		r.must(loops.Wait())
	}}
}

// audit holds all that machines have ever been told against a backup from a box. A
// standby's copy may be a moment behind.
func (r *rig) audit(b *group.Box) {
	r.Helper()
	r.eventually(func(context.Context) error {
		dir := r.TempDir()
		archive := filepath.Join(dir, "site.tar.gz")
		r.run(b, "backup", "--no-images", archive)
		r.on(b.Host, "tar", "-C", dir, "-xf", archive, "state/bootd.db")
		records, err := store.ReadBolt(filepath.Join(dir, "state"), store.Hosts, store.Leases, store.Timelines)
		r.must(err)
		return errors.Join(r.auditLeases(records), r.auditInstalls(records))
	})
	r.Logf("%d leases and %d installed hosts agree with the store", len(r.clients), len(r.writes))
}

func (r *rig) auditLeases(records store.Records) error {
	holders := map[netip.Addr]boot.MAC{}
	for _, m := range slices.Concat(r.clients, slices.Collect(maps.Keys(r.writes))) {
		if other, taken := holders[m.Address]; taken {
			r.Fatalf("%s went to both %s and %s", m.Address, other, m.MAC)
		}
		holders[m.Address] = m.MAC
		var stored lease.Lease
		if json.Unmarshal(records[store.Leases][m.Address.String()], &stored) != nil || stored.MAC != m.MAC {
			return fmt.Errorf("%s was given %s, and the store has %+v", m.MAC, m.Address, stored)
		}
	}
	return nil
}

func (r *rig) auditInstalls(records store.Records) error {
	for m, want := range r.writes {
		var h host.Host
		var entries timeline.Entries
		err := errors.Join(json.Unmarshal(records[store.Hosts][m.MAC.Dashes()], &h), json.Unmarshal(records[store.Timelines][m.MAC.Dashes()], &entries))
		if err != nil {
			return fmt.Errorf("%s: %w", m.MAC, err)
		}
		if h.Ordered() {
			want-- // It is yet to be carried out.
		}
		given := slices.DeleteFunc(slices.Clone(entries), func(e timeline.Entry) bool { return e.Kind != timeline.KindGoAhead })
		if len(m.GoAheads) != want || m.Writes != want || len(given) != want {
			return fmt.Errorf("%s has had %d go-aheads and %d writes, not %d, and the store has %v", m.MAC, len(m.GoAheads), m.Writes, want, given)
		}
		if h.Installed == nil || h.Installed.ID != m.Stamp.InstallID {
			return fmt.Errorf("%s has the install %s, and the store has %+v", m.MAC, m.Stamp.InstallID, h.Installed)
		}
	}
	return nil
}
