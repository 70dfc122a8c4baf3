package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/group"
	"github.com/bootd/bootd/lab/hall"
)

const (
	failoverTarget = 5 * time.Second
	failoverRounds = 3
	// failoverRetry is far below any client's, so that the figure is the server's.
	failoverRetry = 100 * time.Millisecond
)

// failover strikes the active box with each fault, and times the services from then.
func failover(t *track) (err error) {
	g, err := group.New(t.ctx, t.lab, filepath.Join(t.dir, "etcd"), t.machines)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	if err := g.Start(t.ctx); err != nil {
		return err
	}
	if err := hall.Storm(t.ctx, g.Hall.Machines(0, t.machines), 30*time.Second, hall.Installed); err != nil {
		return err
	}
	g.Hall.Retry, g.Hall.Patience = failoverRetry, 0
	clients := t.machines
	newLease := func(ctx context.Context) error {
		clients++
		_, err := g.Hall.Machines(clients, 1)[0].Lease(ctx, hall.Linux)
		return err
	}
	services := []attempt{newLease, g.AskDNS, g.AskAPI}
	fmt.Printf("Seconds until a new lease, DNS and the API answer again, and the longest gap as the box comes back,\n"+
		"with %d installed hosts; target %s:\n", t.machines, failoverTarget)
	for _, fault := range group.Faults {
		var columns [4][]float64
		for range min(t.rounds, failoverRounds) {
			row, err := t.failOver(g, fault, services)
			if err != nil {
				return fmt.Errorf("%s: %w", fault.Name, err)
			}
			for i, seconds := range row {
				columns[i] = append(columns[i], seconds)
			}
		}
		met := slices.Max(slices.Concat(columns[:]...)) < failoverTarget.Seconds()
		fmt.Printf("  %-26s %s  %s  %s  %s  %s\n", fault.Name, spread(columns[0]), spread(columns[1]), spread(columns[2]), spread(columns[3]), verdict(met))
	}
	return nil
}

// An attempt asks a service once.
type attempt = func(context.Context) error

// failOver gives each service's outage after a fault, and then the longest after its mending.
func (t *track) failOver(g *group.Group, fault group.Fault, services []attempt) ([]float64, error) {
	active, standby, err := g.Settled(t.ctx)
	if err != nil {
		return nil, err
	}
	struck, err := t.outages(services, func() error { return errors.Join(fault.Strike(t.ctx, active), standby.AwaitActive(t.ctx)) })
	if err != nil {
		return nil, err
	}
	mended, err := t.outages(services, func() error {
		mendErr := fault.Mend(t.ctx, active)
		_, _, err := g.Settled(t.ctx)
		return errors.Join(mendErr, err)
	})
	return append(struck, slices.Max(mended)), err
}

// outages gives each service's most seconds without an answer, from just before an event
// until all have answered after it.
func (t *track) outages(services []attempt, event func() error) ([]float64, error) {
	outages := make([]float64, len(services))
	happening, happened := context.WithCancel(t.ctx)
	var clients errgroup.Group
	for i, ask := range services {
		clients.Go(func() error {
			for last, over := time.Now(), false; !over; time.Sleep(20 * time.Millisecond) {
				over = happening.Err() != nil
				if err := group.Eventually(t.ctx, ask); err != nil {
					return err
				}
				outages[i], last = max(outages[i], time.Since(last).Seconds()), time.Now()
			}
			return nil
		})
	}
	err := event()
	happened()
	return outages, errors.Join(err, clients.Wait())
}

// leasesOnEtcd has three members on the disk of the database, and starts each turn with an
// empty store.
func leasesOnEtcd(t *track) error {
	hosts := [3]*lab.Host{t.box, t.client, t.backend}
	addresses := [3]netip.Addr{netip.MustParseAddr(boxAddress), netip.MustParseAddr(clientAddress), netip.MustParseAddr(backendAddress)}
	members, err := group.NewEtcd(t.ctx, filepath.Join(t.dir, "etcd"), hosts, addresses)
	if err != nil {
		return err
	}
	store := filepath.Join(t.dir, "store")
	onBolt, boltErr := t.leaseSite(store)
	onEtcd, err := t.leaseSite(store)
	if err := errors.Join(err, boltErr); err != nil {
		return err
	}
	settings, err := os.ReadFile(filepath.Join(onEtcd.Dir, "bootd.yaml"))
	if err != nil {
		return err
	}
	turns := 0
	withEtcd := server{name: "bootd", start: func() (func(), error) {
		turns++
		if err := onEtcd.Write("bootd.yaml", string(settings)+members.Settings(fmt.Sprint("/turn", turns))); err != nil {
			return nil, err
		}
		if _, err := onEtcd.Run(t.ctx, "store", "move", "etcd", "--new"); err != nil {
			return nil, err
		}
		return t.bootd(onEtcd).start()
	}}
	withBolt := server{name: "on bbolt", start: t.bootd(onBolt).start}
	return t.leaseRace("new leases/s, on etcd", store, withEtcd, withBolt)
}
