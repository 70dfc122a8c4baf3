package fleet

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// waiting gives what a host's turn in the cluster waits for.
func (f *Fleet) waiting(in inputs, p *site.Profile) []condition.Condition {
	switch {
	case in.site.Of(p.Cluster) == nil:
		return nil
	case p.Role != boot.RoleWorker && in.site.InPlace():
		return waitingInPlace(in, p)
	case in.site.Config.Cluster == nil:
		return nil
	case in.cluster.Bootstrapped && p.Role == boot.RoleBootstrap:
		return []condition.Condition{condition.New(condition.BootstrapComplete, "bootstrap is complete, so the cluster needs no bootstrap host",
			"give it another role, or start over with "+in.site.Config.Command("reset"))}
	case in.cluster.Bootstrapped && p.Lent():
		return roleConflicts(in)
	case in.cluster.Bootstrapped && p.Role == boot.RoleControlPlane:
		return surplus(in)
	case in.cluster.Bootstrapped:
		return nil
	case p.Role == boot.RoleWorker:
		return []condition.Condition{condition.New(condition.WaitingForBootstrap, "workers wait until bootstrap is complete", "see "+in.site.Config.Command("status"))}
	}
	// A host too many is held even once the others have begun.
	if conflicts := roleConflicts(in); conflicts != nil && (p.Role == boot.RoleBootstrap || surplus(in) != nil) {
		return conflicts
	}
	return f.waitingForPeers(in, p)
}

// waitingForPeers says what keeps bootstrap and the control plane from starting.
// Bootstrap cannot complete without all of them, and its certificates last a
// day. Once one has begun, the rest are not held up by each other.
func (f *Fleet) waitingForPeers(in inputs, self *site.Profile) (waiting []condition.Condition) {
	count := map[boot.Role]int{}
	var held []string
	for _, p := range in.site.ControlPlane {
		r := f.lookup(in, p.MACs[0])
		status := host.Describe(r.host, f.ownWorld(in, r))
		switch {
		case !r.host.Ordered() && (r.host.Write != nil || status.State == boot.StateInstalled && !status.Foreign && status.Role == p.Role):
			return nil
		case status.State != boot.StatePending && p != self:
			held = append(held, fmt.Sprintf("%s is %s", p.Hostname, status.State))
		}
		count[p.Role]++
		if p.Then == boot.RoleControlPlane {
			count[p.Then]++
		}
	}
	const together = "bootstrap and the control plane start together, and "
	waiting = roleConflicts(in)
	// Without the cluster's files the hosts are held anyway, and `cluster prepare` lends one.
	if count[boot.RoleBootstrap] == 0 && len(in.site.Cluster.Ignition) > 0 {
		cure := "give it to one"
		if in.site.Config.Cluster.ControlPlanes > 1 {
			cure += ", or lend one of the control plane with `role: bootstrap` and `then: control-plane` in its profile"
		}
		waiting = append(waiting, condition.New(condition.ClusterRoles, together+"0 hosts have the role bootstrap", cure))
	}
	if n, want := count[boot.RoleControlPlane], in.site.Config.Cluster.ControlPlanes; n < want {
		waiting = append(waiting, condition.New(condition.ClusterRoles, together+fmt.Sprintf("%d of %d hosts have the role control-plane", n, want),
			"assign the rest, or set `"+in.site.Config.Cluster.Setting("control_planes")+"`"))
	}
	if len(held) > 0 {
		waiting = append(waiting, condition.New(condition.WaitingForPeers, together+strings.Join(held, ", "), "see its reason"))
	}
	return waiting
}

func roleConflicts(in inputs) (conflicts []condition.Condition) {
	for _, problem := range site.RolesOf(in.site.Config.Cluster, in.site.ControlPlane).Conflicts() {
		conflicts = append(conflicts, problem.Condition())
	}
	return conflicts
}

// surplus keeps a host that was meant for another role or cluster from becoming an etcd member.
func surplus(in inputs) []condition.Condition {
	fault := site.RolesOf(in.site.Config.Cluster, in.site.ControlPlane).Surplus()
	if fault.Code == "" {
		return nil
	}
	return []condition.Condition{fault}
}
