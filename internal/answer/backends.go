package answer

import (
	"fmt"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/services/balancer"
	"github.com/bootd/bootd/internal/site/config"
)

// Pool gives the balancer for one of the four ports. schedulable tells whether
// the control plane runs workloads.
func (a *Answers) Pool(port uint16, schedulable func() bool) *balancer.Pool {
	pool := &balancer.Pool{Name: fmt.Sprint("port ", port), Log: a.Log}
	switch port {
	case config.APIPort:
		pool.Check = balancer.Readyz
	case config.MachineConfigPort:
		pool.Admit = a.Fleet.AdmitNode // it hands the cluster's secrets to whoever asks
	default:
		pool.Sticky = true
	}
	pool.Backends = func() (backends []netip.AddrPort) {
		for _, address := range a.backends(port, schedulable) {
			backends = append(backends, netip.AddrPortFrom(address, port))
		}
		return backends
	}
	return pool
}

func (a *Answers) backends(port uint16, schedulable func() bool) []netip.Addr {
	directory, cluster := a.IPAM.Directory(), a.Fleet.Site().Cluster.ID
	controlPlane := directory.Members(cluster, boot.RoleControlPlane)
	if port == config.APIPort || port == config.MachineConfigPort {
		if a.Fleet.Cluster().Bootstrapped {
			return controlPlane
		}
		return append(directory.Members(cluster, boot.RoleBootstrap), controlPlane...)
	}
	workers := directory.Members(cluster, boot.RoleWorker)
	if schedulable() || len(workers) == 0 {
		return append(controlPlane, workers...)
	}
	return workers
}
