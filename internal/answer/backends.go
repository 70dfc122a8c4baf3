package answer

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/services/balancer"
	"github.com/bootd/bootd/internal/site/config"
)

type poolKey struct {
	dir  string
	port uint16
}

// Balance serves one port of the cluster in dir until ctx ends.
func (a *Answers) Balance(ctx context.Context, dir string, front netip.AddrPort, l net.Listener) error {
	pool := a.Pool(dir, front.Port())
	pool.Source = front.Addr()
	a.pools.Store(pool, poolKey{dir, front.Port()})
	defer a.pools.Delete(pool)
	return pool.Serve(ctx, l)
}

// Pools gives the balancers that serve the cluster in dir, by port.
func (a *Answers) Pools(dir string) map[uint16]*balancer.Pool {
	pools := map[uint16]*balancer.Pool{}
	for pool, key := range a.pools.Range {
		if key := key.(poolKey); key.dir == dir {
			pools[key.port] = pool.(*balancer.Pool)
		}
	}
	return pools
}

// Pool gives the balancer for one of the four ports of the cluster in dir.
func (a *Answers) Pool(dir string, port uint16) *balancer.Pool {
	pool := &balancer.Pool{Name: fmt.Sprint("port ", port), Log: a.Log}
	if dir != config.SectionDir {
		pool.Name += " of " + path.Base(dir)
	}
	switch port {
	case config.APIPort:
		pool.Check = balancer.Readyz
	case config.MachineConfigPort:
		// It hands the cluster's secrets to whoever asks.
		pool.Admit = func(address netip.Addr) bool { return a.Fleet.AdmitNode(dir, address) }
	default:
		pool.Sticky = true
	}
	pool.Backends = func() (backends []netip.AddrPort) {
		for _, address := range a.backends(dir, port) {
			backends = append(backends, netip.AddrPortFrom(address, port))
		}
		return backends
	}
	return pool
}

func (a *Answers) backends(dir string, port uint16) []netip.Addr {
	directory, view := a.IPAM.Directory(), fleet.Part{Fleet: a.Fleet, Dir: dir}.Site()
	// A cluster without an ID, as after a reset, keeps the machines of its last one.
	belongs := func(m ipam.Membership) bool {
		return view.Home(m.ID, m.Name) == view && (view.Cluster.ID == "" || m.ID == "" || m.ID == view.Cluster.ID)
	}
	controlPlane := directory.Members(boot.RoleControlPlane, belongs)
	if port == config.APIPort || port == config.MachineConfigPort {
		if a.Fleet.Facts(view).Bootstrapped {
			return controlPlane
		}
		return append(directory.Members(boot.RoleBootstrap, belongs), controlPlane...)
	}
	// The checks find where the routers are. With one control-plane node they are on
	// it, schedulable or not (pkg/asset/manifests/ingress.go of openshift/installer).
	return append(controlPlane, directory.Members(boot.RoleWorker, belongs)...)
}
