package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power/restart"
)

// checkSpared refuses if a host cannot be down now: because etcd would lose its quorum,
// because bootd cannot tell, or because an operation is at work on another node of its
// control plane. Only an installed control-plane node counts.
func (r *Runner) checkSpared(ctx context.Context, v fleet.View) error {
	d := r.departureOf(v)
	if d == nil || !d.ControlPlane {
		return nil
	}
	if err := r.canSpare(ctx, d); err != nil {
		return unsafe(d.Hostname, err)
	}
	return nil
}

// canSpare takes control-plane nodes of one cluster.
func (r *Runner) canSpare(ctx context.Context, down ...*departure) error {
	ref := down[0].Cluster
	if err := r.checkNoOtherAtWork(ref, down); err != nil {
		return err
	}
	return ref.withAPI(r, func(m *cluster.Maintenance) error { return r.checkQuorum(ctx, m, down...) })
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

// unsafe words the refusal for a failed check.
func unsafe(hostname string, err error) error {
	if _, answered := errors.AsType[quorumError](err); answered {
		return fleet.Refuse("the cluster cannot spare %s, as %v: bring the control plane to full health first, or go past this with --force", hostname, err)
	}
	return fleet.Refuse("bootd cannot check that the cluster can spare %s (%v): mend that, or go past this with --force", hostname, err)
}
