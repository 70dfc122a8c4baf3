package cluster

import (
	"context"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
)

// probeInPlace takes probeBootstrap's place for a single node. Its API answers from
// the live system, goes with that, and comes back from the disk, where
// bootstrap-in-place-post-reboot.sh says `complete` before the node is even Ready.
// So only the cluster version tells that the bootstrap is over.
func probeInPlace(ctx context.Context, client *kube.Client) (waiting progress, done bool) {
	version, err := client.ClusterVersion(ctx)
	if err != nil {
		return progress{StepControlPlane, err.Error()}, false
	}
	problem := versionProblem(version)
	if problem != "" {
		return progress{StepControlPlane, "waiting for the single node's cluster version: " + problem}, false
	}
	return progress{}, true
}

// orSingleNode gives the address of a node that bootstraps in place, if the cluster
// has one, in place of a balancer's. An installed node comes before a held one.
func (c *controller) orSingleNode(address netip.Addr) netip.Addr {
	if c.files.InPlace == nil {
		return address
	}
	for _, v := range members(c.Fleet.HostsWithRoles()) {
		if v.Role != boot.RoleControlPlane || !v.Address.IsValid() {
			continue
		}
		if v.Host.Installed != nil {
			return v.Address
		}
		address = v.Address
	}
	return address
}
