package answer

import (
	"fmt"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/services/balancer"
	"github.com/bootd/bootd/internal/site/config"
)

// Networks gives the site's own networks.
func (a *Answers) Networks() []netip.Prefix {
	var networks []netip.Prefix
	for _, subnet := range a.Config.Subnets() {
		networks = append(networks, subnet.CIDR)
	}
	return networks
}

// Pool gives the balancer for one of the four ports. schedulable tells whether
// the control plane runs workloads.
func (a *Answers) Pool(port uint16, schedulable func() bool) *balancer.Pool {
	pool := &balancer.Pool{Name: fmt.Sprint("port ", port), Log: a.Log}
	switch port {
	case config.APIPort:
		pool.Check = balancer.Readyz
	case config.MachineConfigPort:
		pool.Allowed = a.Networks() // it hands the cluster's secrets to whoever asks
	default:
		pool.Sticky = true
	}
	pool.Backends = func() (backends []netip.AddrPort) {
		members := a.Fleet.Directory().Members
		for _, role := range backendRoles(port, members, schedulable) {
			for _, address := range members[role] {
				backends = append(backends, netip.AddrPortFrom(address, port))
			}
		}
		return backends
	}
	return pool
}

func backendRoles(port uint16, members map[boot.Role][]netip.Addr, schedulable func() bool) []boot.Role {
	if port == config.APIPort || port == config.MachineConfigPort {
		return []boot.Role{boot.RoleBootstrap, boot.RoleControlPlane}
	}
	if schedulable() || len(members[boot.RoleWorker]) == 0 {
		return []boot.Role{boot.RoleControlPlane, boot.RoleWorker}
	}
	return []boot.Role{boot.RoleWorker}
}
