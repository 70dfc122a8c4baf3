package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	// shutdownBackupDir is where OKD's manual puts a backup. The script keeps only the last.
	shutdownBackupDir = "/home/core/assets/backup"
	// evictionGrace is how long evicted pods get to end.
	evictionGrace = 5 * time.Minute
	// leaseSilence is two renewals of a kubelet's lease.
	leaseSilence = 20 * time.Second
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
	s.controlPlane = work.Cluster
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
			return fmt.Sprintf("it has begun, so they stay cordoned until %s; %s", startup, down.Deadline()), nil
		}
		if err := a.uncordon(ctx); err != nil {
			return fmt.Sprintf("%v; %s does it", err, startup), nil
		}
		return "", nil
	})
}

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
		return "there is no backup: " + why, nil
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
		return err.Error(), nil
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

// halt goes past a machine that cannot be asked, so that the rest still stop in good order.
func (a attempt) halt(ctx context.Context, machines []machine, startBy time.Time) (string, error) {
	err := a.changeDowntime(ctx, func(d *cluster.Downtime) {
		d.Shutdown = &cluster.Shutdown{Since: a.op.Reached, StartBy: startBy}
	})
	if err != nil {
		return "", err
	}
	return clauses(a.forEach(machines, func(v fleet.View) string {
		err := a.opts.Restarter.Halt(ctx, v)
		if err == nil {
			return ""
		}
		return fmt.Sprintf("cannot ask %s: %v", v.Hostname, err)
	})), nil
}

// stillUp gives the hosts that bootd has not seen go, and those that are only silent.
func (a attempt) stillUp(ctx context.Context, machines []machine) (up, silent []string) {
	presence := map[string]*restart.Presence{}
	for _, m := range machines {
		presence[m.Hostname] = new(restart.Present)
	}
	a.forEach(machines, func(v fleet.View) string {
		*presence[v.Hostname] = a.opts.Restarter.Presence(ctx, v)
		return ""
	})
	for _, m := range machines {
		switch *presence[m.Hostname] {
		case restart.Present:
			up = append(up, m.Hostname)
		case restart.Silent:
			silent = append(silent, m.Hostname)
		case restart.Off:
		}
	}
	return up, silent
}

// stillReporting gives the hosts whose kubelets the cluster still hears, as it would
// one that only bootd cannot reach. It gives none once the API has gone.
func (a attempt) stillReporting(ctx context.Context, hosts []string) (heard []string) {
	_ = a.withAPI(func(api *cluster.Maintenance) error {
		nodes, err := api.Sightings(ctx)
		for _, hostname := range hosts {
			if slices.ContainsFunc(nodes, func(node cluster.Sighting) bool {
				return slices.Contains(api.NodeNames(hostname), node.Name) && a.opts.Now().Sub(node.Heard) < leaseSilence
			}) {
				heard = append(heard, hostname)
			}
		}
		return err
	})
	return heard
}

func (a attempt) awaitDown(ctx context.Context, machines []machine) (string, error) {
	up, silent := a.stillUp(ctx, machines)
	if up == nil && silent != nil {
		up = a.stillReporting(ctx, silent)
	}
	switch {
	case up == nil:
		return "", nil
	case a.within(a.Timeout):
		return "", waitf("still up: %s", strings.Join(up, ", "))
	}
	return fmt.Sprintf("still up after %s: %s", a.Timeout, strings.Join(up, ", ")), nil
}

func (a attempt) concludeShutdown(ctx context.Context) (string, error) {
	up, silent := a.stillUp(ctx, a.Machines)
	down := *cmp.Or(a.downtime().Shutdown, &cluster.Shutdown{Since: a.op.Started})
	if up != nil {
		return "", fleet.Refuse("bootd has not seen %s go down, and cuts no power: halt what still runs, and run this again to check; %s", strings.Join(up, ", "), down.Deadline())
	}
	down.Complete = true
	if err := a.changeDowntime(ctx, func(d *cluster.Downtime) { d.Shutdown = &down }); err != nil {
		return "", err
	}
	seen := a.forEach(a.Machines, func(v fleet.View) string {
		state := "is off"
		if slices.Contains(silent, v.Hostname) {
			state = "no longer answers"
		}
		a.opts.Fleet.Note(v.MAC(), timeline.KindOff, state+", as its cluster is shut down")
		return v.Hostname + " " + state
	})
	return clauses(seen), nil
}
