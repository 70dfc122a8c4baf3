package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bootd/bootd/lab"
)

// perfdhcp is a relay for this subnet, which no run can fill.
const (
	leaseSubnet = "10.32.0.0/12"
	leaseRelay  = "10.32.0.1"
	leaseFirst  = "10.32.1.0"
	leaseLast   = "10.47.254.255"
)

func leasesOnTmpfs(t *track) error {
	dir, err := os.MkdirTemp("/dev/shm", "bootd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store := filepath.Join(dir, "store")
	return t.leases("new leases/s, on tmpfs", store, t.kea(store, 1.2))
}

func leasesOnDisk(t *track) error {
	store := filepath.Join(t.dir, "store")
	dnsmasq := server{"dnsmasq", 20, func() (func(), error) {
		return t.daemon(t.box, 67, "dnsmasq", fmt.Sprintf(
			"port=0\nno-ping\nquiet-dhcp\ndhcp-authoritative\ndhcp-lease-max=1000000\ndhcp-range=%s,%s,255.240.0.0,1h\ndhcp-leasefile=%s/leases\n",
			leaseFirst, leaseLast, store), "--no-daemon --conf-file={}")
	}}
	return t.leases("new leases/s, on disk", store, t.kea(store, 0.8), dnsmasq)
}

// kea has the threads that its manual gives for memfile, and logs no lease.
func (t *track) kea(store string, target float64) server {
	return server{"Kea", target, func() (func(), error) {
		return t.daemon(t.box, 67, "kea-dhcp4", fmt.Sprintf(`{"Dhcp4": {
			"interfaces-config": {"interfaces": ["eth0"], "dhcp-socket-type": "udp"},
			"multi-threading": {"enable-multi-threading": true, "thread-pool-size": 4, "packet-queue-size": 28},
			"lease-database": {"type": "memfile", "name": "%s/leases.csv", "lfc-interval": 0},
			"reservations-in-subnet": false,
			"subnet4": [{"id": 1, "subnet": %q, "pools": [{"pool": "%s - %s"}]}],
			"loggers": [{"name": "kea-dhcp4", "severity": "ERROR", "output_options": [{"output": "stderr"}]}]
		}}`, store, leaseSubnet, leaseFirst, leaseLast), "-c {}")
	}}
}

func (t *track) leases(what, store string, peers ...server) error {
	site, err := t.leaseSite(store)
	if err != nil {
		return err
	}
	return t.leaseRace(what, store, t.bootd(site), peers...)
}

// leaseSite has its state in the directory store.
func (t *track) leaseSite(store string) (*lab.Bootd, error) {
	site, err := t.box.Bootd(fmt.Sprintf("dhcp: {mode: server, subnets: [{cidr: %s, range: %s-%s}]}", leaseSubnet, leaseFirst, leaseLast))
	if err != nil {
		return nil, err
	}
	return site, os.Symlink(store, filepath.Join(site.Dir, "state"))
}

// leaseRace empties store before each turn.
func (t *track) leaseRace(what, store string, bootd server, peers ...server) error {
	_, addressErr := t.client.Run(t.ctx, "ip", "address", "add", leaseRelay, "dev", "eth0")
	_, routeErr := t.box.Run(t.ctx, "ip", "route", "add", leaseSubnet, "via", clientAddress)
	if err := errors.Join(addressErr, routeErr); err != nil {
		return err
	}
	offer := func(s server, rate float64, seconds string) (float64, error) {
		if err := errors.Join(os.RemoveAll(store), os.Mkdir(store, 0o700)); err != nil {
			return 0, err
		}
		return s.turn(func() (float64, error) { return t.perfdhcp(rate, seconds) })
	}
	best := map[string]float64{}
	return t.race(what, func(s server) (_ float64, err error) {
		if best[s.name] == 0 {
			if best[s.name], err = bestRate(func(rate float64) (float64, error) { return offer(s, rate, "1") }); err != nil {
				return 0, err
			}
		}
		return offer(s, best[s.name], t.seconds())
	}, bootd, peers...)
}

// bestRate finds the load at which a server completes the most. Past it, a server
// drops the REQUESTs that follow its own offers.
func bestRate(completed func(rate float64) (float64, error)) (best float64, err error) {
	rate, most := 250.0, 0.0
	for step, misses := 2.0, 0; misses < 3; rate *= step {
		got, err := completed(rate)
		switch {
		case err != nil:
			return 0, err
		case got > most:
			best, most, misses = rate, got, 0
		default:
			misses++
		}
		if step == 2 && got < 0.9*rate {
			rate, step, misses = rate/2, 1.15, 0
		}
	}
	return best, nil
}

// perfdhcp gives the exchanges a second that ended in an ACK.
func (t *track) perfdhcp(rate float64, seconds string) (float64, error) {
	report, err := t.load("perfdhcp", "-4", "-g", "single", "-l", leaseRelay, "-R", "1000000", "-p", seconds, "-r", strconv.Itoa(int(rate)), boxAddress)
	// Status 3 says that not every exchange ended.
	if err != nil && !strings.Contains(err.Error(), "exit status 3") {
		return 0, err
	}
	return figure(report, `Rate: ([\d.]+) 4-way`)
}
