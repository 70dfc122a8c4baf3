package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	soakHosts, soakStrangers = 50, 10
	// soakRound is the length of a round, in which each host is installed again.
	soakRound = 10 * time.Second
	// allowedGrowth, from the soak's middle third to its last, is above the noise of the collector.
	allowedGrowth = 1.1
)

var gauges = []string{"goroutines", "descriptors", "memory, MB", "records, kB"}

// soak has a small pool, as leases are remembered until their addresses come round again.
func soak(t *track) error {
	site, err := t.balancedSite(strings.Replace(clusterSettings, "10.16.255.250", "10.16.0.250", 1))
	if err != nil {
		return err
	}
	hosts := t.hall.Machines(0, soakHosts)
	if err := errors.Join(hall.Furnish(t.ctx, site, stormImage, hosts), hall.Bootstrapped(site), site.Serve(t.ctx)); err != nil {
		return err
	}
	if err := t.eventually(t.fetchPage); err != nil {
		return err
	}
	series := make([][]float64, len(gauges))
	for round, start := 0, time.Now(); time.Since(start) < t.soak || round < 3; round++ {
		if err := t.soakOnce(site, hosts, t.hall.Machines(soakHosts+round*soakStrangers, soakStrangers)); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		sample, err := t.sample(site)
		if err != nil {
			return err
		}
		for i, value := range sample {
			series[i] = append(series[i], value)
		}
	}
	fmt.Printf("A soak of %s, with %d installs; the most in each third:\n", t.soak, len(series[0])*soakHosts)
	for i, s := range series {
		third := len(s) / 3
		first, middle, last := slices.Max(s[:third]), slices.Max(s[third:2*third]), slices.Max(s[2*third:])
		fmt.Printf("  %-12s %7.1f %7.1f %7.1f  flat: %s\n", gauges[i], first, middle, last, verdict(last <= middle*allowedGrowth))
		if last > middle*allowedGrowth {
			err = errors.New("something grows")
		}
	}
	return err
}

// soakOnce reinstalls the hosts, discovers and forgets the strangers, and all the
// while uses DNS, the balancer and the event stream.
func (t *track) soakOnce(site *lab.Bootd, hosts, strangers []*hall.Machine) error {
	api := client.Client{Dir: site.Dir}
	round, cancel := context.WithTimeout(t.ctx, soakRound)
	defer cancel()
	var work errgroup.Group
	work.Go(func() error {
		for _, m := range hosts {
			if _, err := api.Order(t.ctx, m.MAC.String(), admin.Agreement{Force: true}); err != nil {
				return err
			}
		}
		return errors.Join(hall.Storm(t.ctx, hosts, time.Second, hall.Installed), hall.Storm(t.ctx, hosts, 0, hall.FromDisk))
	})
	for _, m := range strangers {
		work.Go(func() error {
			if _, err := m.Boot(round); round.Err() == nil {
				return fmt.Errorf("%s has left discovery: %w", m.MAC, err)
			}
			host, err := api.Forget(t.ctx, m.MAC.String())
			if err == nil && host.Inventory == nil {
				err = fmt.Errorf("%s was never scraped", m.MAC)
			}
			return err
		})
	}
	work.Go(func() error {
		if err := api.Events(round, func(admin.Event) error { return nil }); round.Err() == nil {
			return fmt.Errorf("the event stream has ended: %w", err)
		}
		return nil
	})
	work.Go(func() (err error) {
		for ; round.Err() == nil && err == nil; time.Sleep(50 * time.Millisecond) {
			err = errors.Join(t.askDNS(), t.askBalancer())
		}
		return err
	})
	return work.Wait()
}

// sample is in the order of gauges.
func (t *track) sample(site *lab.Bootd) (values []float64, err error) {
	metrics, err := get(t.ctx, &http.Transport{DialContext: t.box.Dial, DisableKeepAlives: true}, "http://127.0.0.1:8081/metrics")
	if err != nil {
		return nil, err
	}
	goroutines, goroutinesErr := figure(metrics, `(?m)^go_goroutines (\d+)`)
	descriptors, descriptorsErr := figure(metrics, `(?m)^process_open_fds (\d+)`)
	memory, memoryErr := memoryMB(site, "VmRSS")
	records, err := t.recordBytes(site)
	if err := errors.Join(goroutinesErr, descriptorsErr, memoryErr, err); err != nil {
		return nil, err
	}
	return []float64{goroutines, descriptors, memory, float64(records) / 1e3}, nil
}

// recordBytes leaves out the operations. Each reinstall is one, and is kept for a week.
func (t *track) recordBytes(site *lab.Bootd) (size int, err error) {
	dir, err := os.MkdirTemp(t.dir, "backup-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "site.tar.gz")
	if _, err := site.Run(t.ctx, "backup", "--no-images", archive); err != nil {
		return 0, err
	}
	if _, err := t.box.Run(t.ctx, "tar", "-C", dir, "-xf", archive, "state/bootd.db"); err != nil {
		return 0, err
	}
	records, err := store.ReadBolt(filepath.Join(dir, "state"), store.Hosts, store.InstallNumbers, store.Timelines, store.Leases,
		store.Milestones, store.Allocations, store.Sightings, store.Notified, store.Uptime, store.Downtimes)
	for _, bucket := range records {
		for _, value := range bucket {
			size += len(value)
		}
	}
	return size, err
}
