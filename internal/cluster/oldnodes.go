package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
)

// isOldNode reports whether a node that has a host's name is that of an earlier system.
func isOldNode(node *corev1.Node, v fleet.View) bool {
	install := v.Host.Installed
	switch {
	case node == nil:
		return false
	case install == nil:
		return v.Host.Write != nil
	}
	return !install.Adopted && !install.Custom && node.CreationTimestamp.Add(clockSlack).Before(install.Since)
}

// oldNodeError is why a new system gets no certificate yet. See pkg/ovnwebhook/nodeadmission.go
// of ovn-kubernetes, which lets no Node change its chassis.
func oldNodeError(node *corev1.Node) error {
	return condition.New(CSROldNode, fmt.Sprintf("the Node %s is the old system's, and the new one would get no pod network under it", node.Name),
		fmt.Sprintf("unless an operation is about to delete it, run `oc delete node %s`", node.Name))
}

// deleteRemovedNodes deletes each Node that the kubelet of a removed machine has registered
// again, with the certificate on its disk. A name that a host has now is left alone.
func (r *reconciler) deleteRemovedNodes(ctx context.Context, m membership) {
	all := r.Fleet.HostsWithRoles()
	for _, v := range all {
		install := v.Host.Installed
		if install == nil || install.RemovedAs == "" || install.ClusterID != r.files.ID {
			continue
		}
		v.Hostname = install.RemovedAs
		node := m.nodeOf(v)
		if node == nil || slices.ContainsFunc(all, func(other fleet.View) bool { return slices.Contains(m.nodeNames(other.Hostname), node.Name) }) {
			continue
		}
		if err := r.client.DeleteNode(ctx, node.Name, node.UID); err != nil {
			r.warn(ctx, err.Error())
			continue
		}
		r.Log.Warn().Str("node", node.Name).Stringer("mac", v.MAC()).Msg("deleted the Node of a removed host, which had registered again")
	}
}
