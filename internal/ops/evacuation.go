package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
)

// evacuation has the steps that an uncordon undoes. The first changes nothing.
func (d *departure) evacuation(r *Runner, op Operation) []step {
	check := step{name: "check that the cluster's API answers", do: func(ctx context.Context) (string, error) {
		err := d.check(ctx, r)
		switch {
		case !isFault(err) || ctx.Err() != nil:
			return "", err
		case op.Force:
			return "", passError{error: fmt.Errorf("--force goes past this: %w", err), state: Skipped, overrides: true}
		}
		return "", unsafe(d.Hostname, err)
	}}
	steps := []step{
		check,
		d.step(r, op, "cordon "+d.Hostname, "oc adm cordon "+d.Hostname, d.cordon),
		d.step(r, op, "drain "+d.Hostname+", if it is Ready", "see that its pods start elsewhere", func(ctx context.Context, m *cluster.Maintenance) (string, error) {
			return d.drain(ctx, m, op)
		}),
	}
	if !d.ControlPlane {
		return steps
	}
	steps[0].name = "check that etcd keeps its quorum without " + d.Hostname
	return append(steps, step{name: "back up etcd on another node", do: func(ctx context.Context) (string, error) { return d.backUp(ctx, r, op) }})
}

// check gives why the cluster cannot spare the node now.
func (d *departure) check(ctx context.Context, r *Runner) error {
	return d.Cluster.withAPI(r, func(m *cluster.Maintenance) error {
		if d.ControlPlane {
			return r.checkQuorum(ctx, m, d)
		}
		_, err := m.Nodes(ctx)
		return err
	})
}

// recheck is for the moment before the node goes down. A drain may have taken hours.
func (d *departure) recheck(ctx context.Context, r *Runner, op Operation) error {
	if _, err := d.Cluster.view(r); err != nil || op.Force {
		return err
	}
	err := d.check(ctx, r)
	if isFault(err) {
		return fmt.Errorf("it is not safe to take %s down now: %w", d.Hostname, err)
	}
	return err
}

func (d *departure) cordon(ctx context.Context, m *cluster.Maintenance) (string, error) {
	node, err := m.NodeOf(ctx, d.Hostname)
	if err != nil || node == nil {
		return "it has no Node", err
	}
	return "", m.Cordon(ctx, node.Name)
}

func (d *departure) uncordon(ctx context.Context, m *cluster.Maintenance) (string, error) {
	if d.Cordoned {
		return "it stays cordoned, as it was before", nil
	}
	node, err := m.NodeOf(ctx, d.Hostname)
	if err != nil || node == nil {
		return "it has no Node", err
	}
	return "", m.Uncordon(ctx, node.Name)
}

func (d *departure) drain(ctx context.Context, m *cluster.Maintenance, op Operation) (string, error) {
	node, err := m.NodeOf(ctx, d.Hostname)
	if err != nil || !kube.NodeReady(node).IsTrue() {
		return "it is not Ready, so it needs no drain", err
	}
	pods, err := m.Drain(ctx, node.Name)
	if err != nil || len(pods) == 0 {
		return "", err
	}
	blocked := slices.DeleteFunc(slices.Clone(pods), func(p kube.RemainingPod) bool { return p.Blocked == "" })
	switch {
	case len(blocked) == 0, op.Force && len(blocked) < len(pods):
		return "", waitf("%s", listPods(pods))
	case op.Force:
		return "", skipf("--force goes past this: %s", listPods(blocked))
	}
	return "", waitf("%s; make room for it elsewhere, or cancel this and run the command with --force", listPods(blocked))
}

// listPods names the first few.
func listPods(pods []kube.RemainingPod) string {
	const most = 3
	var lines []string
	for _, pod := range pods[:min(len(pods), most)] {
		lines = append(lines, pod.String())
	}
	if len(pods) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(pods)-most))
	}
	return strings.Join(lines, "; ")
}

func (d *departure) backUp(ctx context.Context, r *Runner, op Operation) (string, error) {
	if _, err := d.Cluster.view(r); err != nil {
		return "", err
	}
	dir := "/home/core/assets/backup-" + op.ID
	failure := errors.New("no other control-plane node is installed")
	// Just after its start bootd knows no node to be Ready, so each installed one is tried.
	for _, v := range (fleet.Part{Fleet: r.opts.Fleet, Dir: d.Cluster.Dir}).HostsWithRoles() {
		if v.Role != boot.RoleControlPlane || !v.State.Installed() || slices.Contains(v.MACs, d.MAC) {
			continue
		}
		failure = r.opts.Restarter.BackUpEtcd(ctx, v.MAC(), dir)
		if failure == nil {
			return fmt.Sprintf("it is in %s on %s", dir, v.Hostname), nil
		}
	}
	if op.Force && ctx.Err() == nil {
		return "", skipf("--force goes on without a backup: %v", failure)
	}
	return "", fmt.Errorf("%w; to go on without a backup, cancel this and run the command with --force", failure)
}
