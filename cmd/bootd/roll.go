package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
)

// turn is one host of a command that reinstalls, removes or erases several.
type turn struct {
	admin.Host
	plan admin.Plan
}

// node gives the host's role in its cluster, or "" if it is no node.
func (t turn) node() boot.Role {
	if t.plan.Proposal == nil {
		return ""
	}
	return t.plan.Proposal.Node
}

func (t turn) name() string { return hostName(t.Hostname, t.MAC) }

// lineUp previews each host, and fails if any would be refused. It gives the hosts
// that are no nodes, then the workers, then the control plane.
func lineUp(ctx context.Context, hosts []admin.Host, preview func(ctx context.Context, mac string) (admin.Plan, error)) (turns []turn, err error) {
	for _, h := range hosts {
		t := turn{Host: h}
		t.plan, err = preview(ctx, h.MAC.String())
		if err == nil && t.plan.Proposal != nil && t.plan.Proposal.Refusal != "" {
			err = errors.New(t.plan.Proposal.Refusal)
		}
		if err != nil && len(hosts) > 1 {
			err = fmt.Errorf("nothing was done, because of %s: %w", t.name(), err)
		}
		if err != nil {
			return nil, err
		}
		turns = append(turns, t)
	}
	order := []boot.Role{"", boot.RoleWorker, boot.RoleControlPlane}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(slices.Index(order, a.node()), slices.Index(order, b.node())) })
	return turns, nil
}

// keepControlPlane refuses to take so many control-plane nodes away for good that etcd
// would refuse the last of them, with the others gone already.
func keepControlPlane(turns []turn, force bool) error {
	for _, t := range turns {
		if force || t.node() != boot.RoleControlPlane {
			continue
		}
		peers := t.plan.Proposal.Peers
		left := slices.DeleteFunc(slices.Clone(peers), func(mac boot.MAC) bool {
			return slices.ContainsFunc(turns, func(other turn) bool { return other.MAC == mac })
		})
		switch {
		case len(left) == 0:
			return errors.New("nothing was done, as that takes a whole control plane away, and the cluster with it: start over with `bootd cluster reset`, or to retire the cluster, add --force")
		case len(left) == 1 && len(peers) > 1:
			return errors.New("nothing was done, as that leaves one control-plane node, and etcd would lose its quorum on the way: add the new nodes first, or add --force")
		}
	}
	return nil
}

// sequence says in which order the hosts go, for the question. It is "" without two nodes.
func sequence(turns []turn) string {
	var names []string
	for _, t := range turns {
		if t.node() != "" {
			names = append(names, t.name())
		}
	}
	if len(names) < 2 {
		return ""
	}
	return " The nodes go one after another: " + phrases(names...) + fmt.Sprintf(". None begins more than %.0f hours from now.", host.OrderLifetime.Hours())
}

// roll carries out a command for hosts that are lined up.
type roll[T any] struct {
	// start begins with a host, once the operation after is done, and gives the ID of its own, if any.
	start func(ctx context.Context, t turn, after string) (started T, id string, err error)
	// follow waits for the outcome. last is false for a node that another waits for.
	follow func(started T, last bool) (T, error)
}

// run starts everything before it follows anything, so that the daemon goes on without
// the command. Hosts that are no nodes start side by side. The nodes stop at the first that fails.
func (r roll[T]) run(ctx context.Context, turns []turn) []hostResult[T] {
	var others []admin.Host
	byMAC := map[string]turn{}
	for _, t := range turns {
		if t.node() == "" {
			others, byMAC[t.MAC.String()] = append(others, t.Host), t
		}
	}
	results := forEach(ctx, others, func(ctx context.Context, mac string) (T, error) {
		started, _, err := r.start(ctx, byMAC[mac], "")
		return started, err
	})
	nodes := turns[len(others):]
	inTurn := r.followNodes(nodes, r.startNodes(ctx, nodes))
	for i, started := range results {
		if started.OK {
			outcome, err := r.follow(*started.Result, true)
			results[i] = resultOf(others[i], &outcome, err)
		}
	}
	return append(results, inTurn...)
}

func (r roll[T]) startNodes(ctx context.Context, nodes []turn) (results []hostResult[T]) {
	var after string
	var stopped error
	for _, t := range nodes {
		if stopped != nil {
			results = append(results, resultOf[T](t.Host, nil, stopped))
			continue
		}
		started, id, err := r.start(ctx, t, after)
		if err != nil {
			results, stopped = append(results, resultOf[T](t.Host, nil, err)), fmt.Errorf("nothing was done, as %s failed before it", t.name())
			continue
		}
		results, after = append(results, resultOf(t.Host, &started, nil)), cmp.Or(id, after)
	}
	return results
}

// followNodes does not wait behind a node that has failed, as its operation may stay open.
func (r roll[T]) followNodes(nodes []turn, results []hostResult[T]) []hostResult[T] {
	var stopped error
	for i, t := range nodes {
		switch {
		case !results[i].OK:
		case stopped != nil:
			results[i] = resultOf(t.Host, results[i].Result, stopped)
		default:
			outcome, err := r.follow(*results[i].Result, i == len(nodes)-1)
			results[i] = resultOf(t.Host, &outcome, err)
			if err != nil {
				stopped = fmt.Errorf("its turn has not come, as %s has not finished: `bootd operations` shows whether it still waits", t.name())
			}
		}
	}
	return results
}

// startedOperation is the start of a [roll] whose results are operations.
func startedOperation(op ops.Progress, err error) (ops.Progress, string, error) {
	return op, op.ID, err
}
