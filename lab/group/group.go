// Package group is a site of two boxes and a third voter, with real etcd and keepalived,
// and a hall of machines. etcd has a network of its own, so that each can be cut alone.
package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

const (
	clusterSettings = hall.Settings + "network: {gateway: 198.18.0.254}\ncluster: {name: okd, base_domain: example.com, ingress_address: 198.18.0.6}\n"
	imageSize       = 64 << 10
	// patience is far above a failover's time, which is for the benchmark to judge.
	patience = 90 * time.Second
)

var (
	// Address is the one that moves.
	Address = hall.Box.Addr()
	// Ingress is the cluster's, and moves with it.
	Ingress = netip.MustParseAddr("198.18.0.6")
	node    = netip.MustParsePrefix("198.18.0.11/24")
)

// A Group is made with nothing running but etcd.
type Group struct {
	Boxes [2]*Box
	Etcd  *Etcd
	Hall  *hall.Hall

	api *httptest.Server
	// runtime is in memory, and has each box's.
	runtime string
}

// New gives both boxes the same files, with a worker's profile for each of the hall's first
// machines. The first box has the site's store, which is yet to be moved to etcd. dir is
// for etcd, and must not exist.
func New(ctx context.Context, l *lab.Lab, dir string, workers int) (g *Group, err error) {
	g = &Group{}
	machines, hosts, err := g.wire(ctx, l, dir)
	if err != nil {
		return nil, err
	}
	g.runtime, err = os.MkdirTemp("/dev/shm", "bootd-group-")
	if err != nil {
		return nil, err
	}
	for i := range g.Boxes {
		b := &Box{Host: hosts[i], Address: boxAddress("198.18", i).Addr(), member: g.Etcd.Members[i], runtime: filepath.Join(g.runtime, memberNames[i])}
		b.Site, err = b.Host.Bootd(clusterSettings + g.Etcd.Settings("/bootd") + fmt.Sprintf("failover: {address: %s, more_addresses: [%s]}", Address, Ingress))
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
		b.API, g.Boxes[i] = client.Client{Dir: b.Site.Dir}, b
		err = errors.Join(
			os.Mkdir(b.runtime, 0o700),
			hall.Furnish(ctx, b.Site, imageSize, g.Hall.Machines(0, workers)),
			b.Site.Write("profiles/52-54-00-00-00-11.yaml", "role: control-plane\nhostname: cp0\nip: "+node.Addr().String()+"\n"))
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
	}
	if err := errors.Join(g.serveAPI(l, machines), hall.Bootstrapped(g.Boxes[0].Site)); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func boxAddress(network string, i int) netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf("%s.0.%d/24", network, 2+i))
}

// wire makes the networks, the hosts, etcd and the hall.
func (g *Group) wire(ctx context.Context, l *lab.Lab, dir string) (machines *lab.Network, hosts [3]*lab.Host, err error) {
	machines, machinesErr := l.Network()
	members, membersErr := l.Network()
	if err := errors.Join(machinesErr, membersErr); err != nil {
		return nil, hosts, err
	}
	var addresses [3]netip.Addr
	for i := range hosts {
		addresses[i] = boxAddress("198.19", i).Addr()
		hosts[i], err = l.Host(machines, boxAddress("198.18", i))
		if err == nil {
			err = hosts[i].Connect(members, boxAddress("198.19", i))
		}
		if err != nil {
			return nil, hosts, err
		}
	}
	g.Etcd, err = NewEtcd(ctx, dir, hosts, addresses)
	if err != nil {
		return nil, hosts, err
	}
	g.Hall, err = hall.New(ctx, l, machines, hosts[0], hosts[1])
	return machines, hosts, err
}

// serveAPI stands in for the cluster's API behind the balancer, which passes bytes alone.
func (g *Group) serveAPI(l *lab.Lab, machines *lab.Network) error {
	host, err := l.Host(machines, node)
	if err != nil {
		return err
	}
	listener, err := host.ListenTCP(6443)
	if err != nil {
		return err
	}
	g.api = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ErrorLog: log.New(io.Discard, "", 0)}}
	g.api.StartTLS()
	return nil
}

// Close leaves bootd and etcd to the lab.
func (g *Group) Close() error {
	for _, b := range g.Boxes {
		// A frozen child would outlive the parent that the lab ends.
		if b != nil && b.keepalived != nil {
			b.keepalived.KillGroup()
		}
	}
	if g.api != nil {
		g.api.CloseClientConnections()
		g.api.Close()
	}
	g.Hall.Close()
	return os.RemoveAll(g.runtime)
}

// Start moves the store to etcd, starts both boxes, and waits until they have settled.
func (g *Group) Start(ctx context.Context) error {
	if _, err := g.Boxes[0].Site.Run(ctx, "store", "move", "etcd"); err != nil {
		return err
	}
	for _, b := range g.Boxes {
		if err := errors.Join(b.StartBootd(), b.StartKeepalived(ctx)); err != nil {
			return err
		}
	}
	_, _, err := g.Settled(ctx)
	return err
}

// Settled waits until one box is active and has the address alone, and the other is fit to
// take over, also in keepalived's eyes.
func (g *Group) Settled(ctx context.Context) (active, standby *Box, err error) {
	// keepalived checks each second, and then waits for three adverts before it moves the address.
	const steady = 3500 * time.Millisecond
	var last *Box
	var since time.Time
	err = Eventually(ctx, func(ctx context.Context) error {
		active, standby, err = g.roles(ctx)
		if err != nil || active != last {
			last, since = active, time.Now()
		}
		if err == nil && time.Since(since) < steady {
			return errors.New("the roles keep changing")
		}
		return err
	})
	return active, standby, err
}

func (g *Group) roles(ctx context.Context) (active, standby *Box, err error) {
	for _, b := range g.Boxes {
		s, err := b.API.Failover(ctx)
		if err != nil {
			return nil, nil, err
		}
		holders := slices.DeleteFunc(slices.Clone(s.Boxes), func(box etcd.Box) bool { return !box.HoldsAddress })
		if s.Unfit != "" || s.Active == nil || len(s.Boxes) != 2 || len(holders) != 1 {
			return nil, nil, fmt.Errorf("%s says %+v", b.Address, s)
		}
		if s.Role == failover.Active {
			active = b
		} else {
			standby = b
		}
	}
	if active == nil || standby == nil {
		return nil, nil, errors.New("both boxes have the same role")
	}
	return active, standby, nil
}

// Eventually gives check's last complaint, if it has not passed in time.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return errors.Join(last, err)
		}
		last = err
		time.Sleep(50 * time.Millisecond)
	}
}
