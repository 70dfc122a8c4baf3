package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootd/bootd/internal/cluster"
)

// stopKubelet is the first step that a cancel cannot undo. etcd runs on without the
// kubelet, and is not started again once its member is removed.
func (d *departure) stopKubelet(r *Runner, op Operation) step {
	return step{name: "stop its kubelet for good, if it answers SSH", harmful: true, do: func(ctx context.Context) (string, error) {
		if err := d.recheck(ctx, r, op); err != nil {
			return "", err
		}
		_, err := r.opts.Restarter.Command(ctx, d.MAC, "systemctl disable --now kubelet.service")
		if err != nil && ctx.Err() == nil {
			return "", skipf("%v", err)
		}
		return "", err
	}}
}

// deletion has the steps that take a node out of the cluster's records. next is the node
// that takes its place, or nil.
func (d *departure) deletion(r *Runner, op Operation, next *arrival) (steps []step) {
	name, byHand := "delete the Node "+d.Hostname, "oc delete node "+d.Hostname
	if d.ControlPlane {
		steps = append(steps, d.step(r, op, "remove its etcd member", "run `etcdctl member remove` in a healthy etcd pod", d.removeMember))
		name += " and its etcd secrets"
		byHand += fmt.Sprintf("; oc -n openshift-etcd delete secret etcd-{peer,serving,serving-metrics}-%s", d.Hostname)
	}
	if d.needsGuardOff(next) {
		steps = append(steps, d.step(r, op, "turn etcd's quorum guard off", guardCommand(`{"useUnsupportedUnsafeNonHANonProductionUnstableEtcd":true}`), setGuard(false)))
	}
	return append(steps, d.step(r, op, name, byHand, d.deleteNode))
}

// needsGuardOff reports whether a new member is to join in this one's place.
func (d *departure) needsGuardOff(next *arrival) bool {
	return d.ControlPlane && next != nil && next.ControlPlane && next.Cluster == d.Cluster
}

func guardCommand(overrides string) string {
	return fmt.Sprintf(`oc patch etcd/cluster --type=merge -p '{"spec":{"unsupportedConfigOverrides":%s}}'`, overrides)
}

func setGuard(on bool) clusterWork {
	return func(ctx context.Context, m *cluster.Maintenance) (string, error) {
		return "", m.SetQuorumGuard(ctx, on)
	}
}

func (d *departure) guardOn(r *Runner, op Operation) step {
	s := d.step(r, op, "turn etcd's quorum guard on again", guardCommand("null"), setGuard(true))
	s.harmful = false
	return s
}

func (d *departure) removeMember(ctx context.Context, m *cluster.Maintenance) (string, error) {
	etcd, err := m.Members(ctx)
	if err != nil {
		return "", err
	}
	id := etcd.MemberOf(d.Hostname, d.Address).ID
	if id == 0 || d.Member != 0 && id != d.Member {
		return "it is no member", nil
	}
	return "", m.RemoveEtcdMember(ctx, id)
}

func (d *departure) deleteNode(ctx context.Context, m *cluster.Maintenance) (string, error) {
	nodes, err := m.Nodes(ctx)
	if err != nil {
		return "", err
	}
	names := m.NodeNames(d.Hostname)
	for _, node := range nodes {
		if slices.Contains(names, node.Name) {
			err = errors.Join(err, m.DeleteNode(ctx, node.Name, cmp.Or(d.UID, node.UID)))
		}
	}
	for _, name := range names {
		if err == nil && d.ControlPlane {
			err = m.DeleteEtcdSecrets(ctx, name)
		}
	}
	return "", err
}
