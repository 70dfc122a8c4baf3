package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
)

const (
	// shutdownBackupDir is where OKD's manual puts a backup. The script keeps only the last.
	shutdownBackupDir = "/home/core/assets/backup"
	// evictionGrace is how long evicted pods get to end.
	evictionGrace = 5 * time.Minute
)

func (a attempt) backUpBeforeShutdown(ctx context.Context) (string, error) {
	var failures []string
	for _, m := range a.withRole(boot.RoleControlPlane) {
		err := a.opts.Restarter.BackUpEtcd(ctx, m.MAC, shutdownBackupDir)
		if err == nil {
			return fmt.Sprintf("in %s on %s", shutdownBackupDir, m.Hostname), nil
		}
		failures = append(failures, err.Error())
	}
	why := cmp.Or(clauses(failures), "no host is of the control plane")
	if a.op.Force {
		return "", skipf("there is no backup: %s", why)
	}
	return "", fleet.Refuse("nothing was halted, as bootd cannot back up etcd (%s): mend that, or add --force to do without", why)
}

// cordonAll first stores which nodes it will cordon, so that after a crash none of
// them is taken for one that the operator had cordoned.
func (a attempt) cordonAll(ctx context.Context) (note string, err error) {
	err = a.withAPI(func(api *cluster.Maintenance) error {
		nodes, err := api.Nodes(ctx)
		if err != nil {
			return err
		}
		var ours, theirs []string
		for _, node := range nodes {
			if node.Spec.Unschedulable && !slices.Contains(a.downtime().Cordoned, node.Name) {
				theirs = append(theirs, node.Name)
			} else {
				ours = append(ours, node.Name)
			}
		}
		if theirs != nil {
			note = "cordoned already, and so to stay: " + strings.Join(theirs, ", ")
		}
		if err := a.changeDowntime(ctx, func(d *cluster.Downtime) { d.Cordoned = ours }); err != nil {
			return err
		}
		for _, node := range ours {
			if err := api.Cordon(ctx, node); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && a.op.Force {
		return "", skipf("--force goes past this: %v", err)
	}
	return note, a.retry(err, "nothing was halted; run it again, or with --force")
}

// drainWorkers goes on without the pods that stay, as OKD's manual does after 15 s for
// each node. With every node cordoned, a budget that refuses now will always refuse.
func (a attempt) drainWorkers(ctx context.Context) (string, error) {
	var left []string
	ending := false
	err := a.withAPI(func(api *cluster.Maintenance) error {
		nodes, err := api.Sightings(ctx)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			isWorker := func(m machine) bool { return slices.Contains(api.NodeNames(m.Hostname), node.Name) }
			if !node.Ready.IsTrue() || !slices.ContainsFunc(a.withRole(boot.RoleWorker), isWorker) {
				continue
			}
			pods, err := api.DrainControlled(ctx, node.Name)
			if err != nil {
				return err
			}
			for _, pod := range pods {
				left, ending = append(left, pod.String()), ending || pod.Blocked == ""
			}
		}
		return nil
	})
	if err != nil {
		left, ending = append(left, err.Error()), true
	}
	switch {
	case left == nil:
		return "", nil
	case ending && a.within(evictionGrace):
		return "", waitError{errors.New(clauses(left))}
	}
	return "what is left stops with its machine: " + clauses(left), nil
}
