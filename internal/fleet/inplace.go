package fleet

import (
	"fmt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
)

// waitingInPlace says what keeps a host other than a worker from a cluster that
// bootstraps in place. Each such install would start a cluster of its own.
func waitingInPlace(in inputs, p *site.Profile) []condition.Condition {
	hosts, reset := in.site.ControlPlane, "start over with "+in.site.Config.Command("reset")
	switch {
	case p.Role == boot.RoleBootstrap:
		return []condition.Condition{condition.New(condition.ClusterRoles, "the cluster's one node bootstraps in place, and needs no bootstrap host",
			"give this host another role, or "+reset)}
	case len(hosts) > 1:
		return []condition.Condition{condition.New(condition.ClusterRoles,
			fmt.Sprintf("the cluster has a single node, and %d hosts have the role control-plane or bootstrap", len(hosts)),
			"give the others the role worker; for a larger control plane, set `"+in.site.Config.Cluster.Setting("control_planes")+"` and prepare the cluster again")}
	case in.cluster.Bootstrapped:
		return []condition.Condition{condition.New(condition.BootstrapComplete, "the cluster has bootstrapped, and installing its single node again would lose it", reset)}
	}
	return nil
}
