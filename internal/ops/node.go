package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/site"
)

// Terms are what an operator has said beside a command's hosts.
type Terms struct {
	// Plan is the ID of the plan that was agreed to, or "" for the plan as it stands.
	Plan string
	// Force goes past the refusals that protect a cluster.
	Force bool
	// After is the ID of an operation that must be done first, or "".
	After string
}

func (t Terms) operation() Operation { return Operation{Force: t.Force, After: t.After} }

// clusterRef names a cluster in a stored operation.
type clusterRef struct {
	Dir string `json:"dir"`
	Key string `json:"key"`
}

func refTo(view *site.Snapshot) clusterRef { return clusterRef{view.Dir(), view.Cluster.Key()} }

// view refuses once the cluster has been reset.
func (ref clusterRef) view(r *Runner) (*site.Snapshot, error) {
	view := r.opts.Fleet.Site().InDir(ref.Dir)
	if view == nil || view.Cluster.Key() != ref.Key {
		return nil, fleet.Refuse("the cluster in %s/ has been reset", ref.Dir)
	}
	return view, nil
}

// clusterWork is what a step does in a cluster. Its results are those of [step].do.
type clusterWork func(context.Context, *cluster.Maintenance) (note string, err error)

func (ref clusterRef) do(ctx context.Context, r *Runner, work clusterWork) (string, error) {
	view, err := ref.view(r)
	if err != nil {
		return "", err
	}
	m, err := r.opts.Watchers.Of(view).Maintenance()
	if err != nil {
		return "", err
	}
	defer m.Close()
	return work(ctx, m)
}

// nodeIn gives the cluster of which a host's installed system is a node, or nil. A worker
// cannot have joined an API that has never answered, but etcd starts before the API does.
func (r *Runner) nodeIn(v fleet.View) *site.Snapshot {
	install, role := v.Host.Installed, v.Owned.Role
	if install == nil || install.Custom || role != boot.RoleWorker && role != boot.RoleControlPlane {
		return nil
	}
	var named string
	if v.Profile != nil {
		named = v.Profile.Cluster
	}
	home := r.opts.Fleet.Site().Home(install.ClusterID, named)
	switch {
	case home == nil || len(home.Cluster.Ignition) == 0 && home.Cluster.Kubeconfig == nil:
		return nil
	case home.Cluster.ID != "" && home.Cluster.ID != install.ClusterID && (install.ClusterID != "" || v.Profile == nil):
		return nil
	case role == boot.RoleWorker && !r.opts.Watchers.Of(home).HasAnswered():
		return nil
	}
	return home
}

// isWholeControlPlane reports whether a cluster was built with one control-plane node.
func isWholeControlPlane(home *site.Snapshot) bool {
	return home.InPlace() || home.Config.Cluster != nil && home.Config.Cluster.ControlPlanes == 1
}

// CheckOutage refuses if these hosts cannot all be down at once: because etcd would
// lose its quorum, because bootd cannot tell, or because an operation is at work on
// another node of their control plane. Only installed control-plane nodes count.
func (r *Runner) CheckOutage(ctx context.Context, hosts ...fleet.View) error {
	byCluster := map[clusterRef][]*departure{}
	for _, v := range hosts {
		if d := r.departureOf(v); d != nil && d.ControlPlane {
			byCluster[d.Cluster] = append(byCluster[d.Cluster], d)
		}
	}
	for _, down := range byCluster {
		if err := r.canSpare(ctx, down...); err != nil {
			return unsafe(nodeNames(down), err)
		}
	}
	return nil
}

// canSpare takes control-plane nodes of one cluster.
func (r *Runner) canSpare(ctx context.Context, down ...*departure) error {
	ref := down[0].Cluster
	if err := r.checkNoOtherAtWork(ref, down); err != nil {
		return err
	}
	_, err := ref.do(ctx, r, func(ctx context.Context, m *cluster.Maintenance) (string, error) {
		return "", r.checkQuorum(ctx, m, down...)
	})
	return err
}

func (r *Runner) checkNoOtherAtWork(ref clusterRef, down []*departure) error {
	for _, op := range r.where(Operation.open) {
		subject := op.work().subject()
		if subject.controlPlane != ref.Key {
			continue
		}
		// One that waits for its turn has taken nothing yet.
		if op.Done == 0 || len(down) == 1 && slices.Contains(subject.Hosts, down[0].MAC) {
			continue
		}
		return quorumError{fmt.Errorf("%s is under way, and etcd can spare only one control-plane node at a time", subject.Title)}
	}
	return nil
}

// quorumError is a check's answer, where any other error means that there is none.
type quorumError struct{ error }

func (r *Runner) checkQuorum(ctx context.Context, m *cluster.Maintenance, down ...*departure) error {
	// A node may come back while etcd is asked, so this comes first.
	others := r.goingDown(down)
	etcd, err := m.Members(ctx)
	if err != nil {
		return err
	}
	return judgeQuorum(etcd, down, others)
}

// judgeQuorum takes the others from [Runner.goingDown].
func judgeQuorum(etcd cluster.Etcd, down, others []*departure) error {
	var ids []uint64
	for _, d := range slices.Concat(down, others) {
		ids = append(ids, etcd.MemberOf(d.Hostname, d.Address).ID)
	}
	if err := etcd.CheckQuorum(ids[:len(down)]...); err != nil {
		return quorumError{err}
	}
	if err := etcd.CheckQuorum(ids...); err != nil {
		return quorumError{fmt.Errorf("%w, counting %s, which bootd has restarted or switched within %.0f minutes and has not seen boot",
			err, nodeNames(others), restart.ShutdownGrace.Minutes())}
	}
	return nil
}

// placeIn tells a proposal what the host of a removal or a reinstall is in its cluster. d may be nil.
func (d *departure) placeIn(r *Runner, p *Proposal) {
	if d == nil {
		return
	}
	p.Node = boot.RoleWorker
	if !d.ControlPlane {
		return
	}
	p.Node = boot.RoleControlPlane
	for _, v := range r.opts.Fleet.HostsWithRoles() {
		if peer := r.departureOf(v); peer != nil && peer.ControlPlane && peer.Cluster == d.Cluster && peer.MAC != d.MAC {
			p.Peers = append(p.Peers, peer.MAC)
		}
	}
}

// unsafe words the refusal for a failed check.
func unsafe(hostname string, err error) error {
	if _, answered := errors.AsType[quorumError](err); answered {
		return fleet.Refuse("the cluster cannot spare %s, as %v: bring the control plane to full health first, or go past this with --force", hostname, err)
	}
	return fleet.Refuse("bootd cannot check that the cluster can spare %s (%v): mend that, or go past this with --force", hostname, err)
}
