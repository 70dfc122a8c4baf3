package okd

import (
	"github.com/bootd/bootd/inventory"
)

// delayedHAFile, on the bootstrap host, lets etcd do without it once there are two
// masters. Otherwise it waits for three, for ever. See canRemoveEtcdBootstrap in
// openshift/cluster-etcd-operator, pkg/operator/bootstrapteardown.
const delayedHAFile = "/opt/openshift/assisted-install-bootstrap"

// mastersNeeded gives the number of Ready masters that bootstrap waits for.
func (c *core) mastersNeeded() int {
	if c.delayedHA {
		return min(2, c.controlPlanes)
	}
	return c.controlPlanes
}

// renderConfigs stores the machine config that the masters name. Until then only
// the bootstrap host has it.
func (r *round) renderConfigs() {
	if r.cluster.holds(RenderConfigs) {
		return
	}
	// Whoever sees the object must find this set.
	r.rendered.Store(true)
	r.put(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: rendered-master}}`)
}

// checkWipe finds a fault if a write would take a bootstrap host from a cluster that needs it.
func (b *boot) checkWipe(next inventory.Stamp) error {
	b.wasBootstrap = b.stamp != nil && b.stamp.Role == "bootstrap" && b.stamp.ClusterID == next.ClusterID
	if api := b.cluster.api(); b.wasBootstrap && api != nil && (!api.complete.Load() || !api.rendered.Load()) {
		return faultf("the bootstrap host is wiped while the cluster needs it")
	}
	return nil
}
