package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
)

// shutdown follows modules/graceful-shutdown.adoc of openshift/openshift-docs.
type shutdown struct {
	wholeCluster
	StartBy time.Time `json:"start_by,omitzero"`
	// HaltOnly leaves out the steps that need the API.
	HaltOnly bool `json:"halt_only,omitempty"`
	// Last is the host that held the API's address, on platform baremetal.
	Last boot.MAC `json:"last,omitzero"`
}

func (r *Runner) planShutdown(ctx context.Context, whole wholeCluster, request ClusterRequest) clusterPlan {
	work := &shutdown{wholeCluster: whole}
	plan := clusterPlan{op: Operation{Shutdown: work, Force: request.Force}}
	a := r.attempt(whole, plan.op, whole.planned)
	var nodes []*corev1.Node
	err := a.withAPI(func(api *cluster.Maintenance) (err error) {
		nodes, err = api.Nodes(ctx)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if !slices.ContainsFunc(work.Machines, func(m machine) bool { return slices.Contains(api.NodeNames(m.Hostname), node.Name) }) {
				plan.warn("bootd will neither halt nor switch on the node %s, which is no installed host of its own: do both yourself", node.Name)
			}
		}
		work.StartBy, _ = api.SignerExpiry(ctx) // The deadline says so if it is not known.
		return nil
	})
	earlier := a.downtime().Shutdown
	if earlier != nil && work.StartBy.IsZero() {
		work.StartBy = earlier.StartBy
	}
	work.HaltOnly = err != nil
	switch {
	case len(work.Machines) == 0:
		plan.refusal = fleet.Refuse("nothing was done, as no host is installed as a node of this cluster: see `bootd hosts`")
	case request.Force:
	case work.HaltOnly && earlier == nil:
		plan.refusal = fleet.Refuse("nothing was done, as bootd can neither back up nor drain the cluster (%v): mend that, or add --force to only halt the machines", err)
	case whole.leftOut != nil:
		plan.refusal = fleet.Refuse("nothing was done, as an install or a rediscovery of %s is due or under way: let it end or cancel it, or add --force to leave that machine running", strings.Join(whole.leftOut, ", "))
	}
	if a.view.Config.Cluster.IsBareMetal() {
		work.Last = a.holderOfAPIAddress()
	}
	plan.warnings = slices.Concat([]string{cluster.Shutdown{StartBy: work.StartBy}.Deadline()}, plan.warnings, a.forEach(work.Machines, func(v fleet.View) string {
		err := r.opts.Restarter.CheckHalt(ctx, v)
		if err == nil {
			return ""
		}
		return fmt.Sprintf("bootd cannot halt %s (%v): if it runs, halt it yourself when its turn comes", v.Hostname, err)
	}), a.switchOnWarnings())
	if !work.HaltOnly && len(work.withRole(boot.RoleWorker)) > 0 {
		plan.warn("the pods that are evicted lose what they keep in emptyDir volumes")
	}
	return plan
}

// holderOfAPIAddress gives zero unless a control-plane host on bootd's own link has it.
func (a attempt) holderOfAPIAddress() boot.MAC {
	holder, err := a.opts.Fleet.Neighbour(a.view.Config.Cluster.APIAddress)
	if err != nil || holder.Role != boot.RoleControlPlane {
		return boot.MAC{}
	}
	return holder.MAC()
}

func (work shutdown) subject() Subject {
	s := work.about("shutdown", "shutdown")
	s.controlPlane = work.Cluster.Key
	for _, m := range work.Machines {
		s.Hosts = append(s.Hosts, m.MAC)
	}
	return s
}

func (work shutdown) steps(r *Runner, op Operation) (steps []step) {
	add := func(harmful bool, name string, do func(attempt, context.Context) (string, error)) {
		s := work.step(r, op, name, do)
		s.harmful = harmful
		steps = append(steps, s)
	}
	workers, controlPlane := work.withRole(boot.RoleWorker), work.withRole(boot.RoleControlPlane)
	if !work.HaltOnly {
		add(false, "back up etcd", attempt.backUpBeforeShutdown)
		add(true, "cordon the nodes", attempt.cordonAll)
		if len(workers) > 0 {
			add(true, "drain the workers", attempt.drainWorkers)
		}
	}
	var last []machine
	if i := slices.IndexFunc(controlPlane, func(m machine) bool { return m.MAC == work.Last }); i >= 0 {
		last = []machine{controlPlane[i]}
		controlPlane = slices.Delete(controlPlane, i, i+1)
	}
	for _, group := range []struct {
		name     string
		machines []machine
	}{{"the workers", workers}, {"the control plane", controlPlane}, {"the holder of the API's address", last}} {
		if len(group.machines) == 0 {
			continue
		}
		add(true, fmt.Sprintf("halt %s (%s)", group.name, hostnames(group.machines)), func(a attempt, ctx context.Context) (string, error) {
			return a.halt(ctx, group.machines, work.StartBy)
		})
		add(false, "wait for "+group.name+" to go down", func(a attempt, ctx context.Context) (string, error) { return a.awaitDown(ctx, group.machines) })
	}
	add(false, "check that every machine is down", attempt.concludeShutdown)
	return steps
}

// cleanup never waits, as that would keep the startup from beginning.
func (work shutdown) cleanup(r *Runner, op Operation) step {
	return work.step(r, op, "uncordon the nodes, unless the halting has begun", func(a attempt, ctx context.Context) (string, error) {
		startup := a.view.Config.Command("startup")
		if down := a.downtime().Shutdown; down != nil {
			return "", skipf("it has begun, so they stay cordoned until %s; %s", startup, down.Deadline())
		}
		if err := a.uncordon(ctx); err != nil {
			return "", failf("%v; %s does it", err, startup)
		}
		return "", nil
	})
}
