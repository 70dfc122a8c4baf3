package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power/restart"
)

const (
	// bmcGrace is how long a BMC gets to answer, as one may be starting after a power cut too.
	bmcGrace = 3 * time.Minute
	// windowMargin is how far the renewal window may outlast the wait for the nodes.
	windowMargin = 10 * time.Minute
)

// startup follows modules/graceful-restart.adoc of openshift/openshift-docs. No step is
// harmful, so it goes on after the box has rebooted. It claims no host, as a power cut
// may have caught another operation, which now waits for the cluster.
type startup struct {
	wholeCluster
	// ApproveOnly opens the renewal window, and leaves the machines and the cordons alone.
	ApproveOnly bool `json:"approve_only,omitempty"`
	// Manual is true if the operator approves the CSRs.
	Manual bool `json:"manual,omitempty"`
}

// whyManual says why bootd approves no CSR of the cluster, or gives "".
func (work wholeCluster) whyManual() string {
	switch settings := work.planned.Config.Cluster; {
	case settings == nil:
		return "bootd.yaml has no `cluster` section"
	case settings.ManualCSRs:
		return "`" + settings.Setting("approve_csrs") + "` is off"
	}
	return ""
}

func (r *Runner) planStartup(_ context.Context, whole wholeCluster, _ ClusterRequest) clusterPlan {
	plan := clusterPlan{op: Operation{Startup: &startup{wholeCluster: whole, Manual: whole.whyManual() != ""}}}
	a := r.attempt(whole, plan.op, whole.planned)
	plan.warnings = a.switchOnWarnings()
	for _, hostname := range whole.leftOut {
		plan.warn("bootd leaves %s alone, as it would not boot its installed system: see `bootd show %[1]s`", hostname)
	}
	if plan.op.Startup.Manual {
		plan.warn("%s, so approve the nodes' CSRs yourself: %s lists them", whole.whyManual(), a.view.Config.Command("status"))
	}
	if down := a.downtime().Shutdown; down != nil && !down.StartBy.IsZero() && r.opts.Now().After(down.StartBy) {
		plan.warn("the cluster's certificates ran out on %s, so it may not start by itself", down.StartBy.UTC().Format(time.DateOnly))
	}
	return plan
}

func (r *Runner) planApproval(_ context.Context, whole wholeCluster, _ ClusterRequest) clusterPlan {
	plan := clusterPlan{op: Operation{Startup: &startup{wholeCluster: whole, ApproveOnly: true}}}
	if why := whole.whyManual(); why != "" {
		plan.refusal = fleet.Refuse("bootd approves no CSR, as %s: change that, or run `oc adm certificate approve` for those that %s lists", why, whole.planned.Config.Command("status"))
	}
	return plan
}

// switchOnWarnings names the machines that bootd cannot be sure to switch on.
func (a attempt) switchOnWarnings() []string {
	woken := a.forEach(a.Machines, func(v fleet.View) string {
		if restart.HasBMC(v) || !restart.Wakeable(v) {
			return ""
		}
		return v.Hostname
	})
	warnings := a.forEach(a.Machines, func(v fleet.View) string {
		if restart.HasBMC(v) || restart.Wakeable(v) {
			return ""
		}
		return fmt.Sprintf("bootd cannot switch on %s, which has no BMC and is behind a router: switch it on yourself", v.Hostname)
	})
	if len(woken) > 0 {
		warnings = append(warnings, fmt.Sprintf("bootd can switch on %s only by Wake-on-LAN: where the firmware has that off, switch the machine on yourself", strings.Join(woken, ", ")))
	}
	return warnings
}

func (work startup) subject() Subject {
	if work.ApproveOnly {
		return work.about("approve", "renewal window")
	}
	return work.about("startup", "startup")
}

func (work startup) steps(r *Runner, op Operation) (steps []step) {
	add := func(applies bool, name string, do func(attempt, context.Context) (string, error)) {
		if applies {
			steps = append(steps, work.step(r, op, name, do))
		}
	}
	switchOn := func(group string, machines []machine) {
		add(!work.ApproveOnly && len(machines) > 0, fmt.Sprintf("switch on %s (%s)", group, hostnames(machines)),
			func(a attempt, ctx context.Context) (string, error) { return a.switchOn(ctx, machines) })
	}
	switchOn("the control plane", work.withRole(boot.RoleControlPlane))
	add(true, "wait for the API", attempt.awaitAPI)
	add(!work.Manual, "open the window for the CSRs of nodes that are down", attempt.openWindow)
	switchOn("the workers", work.withRole(boot.RoleWorker))
	add(true, "wait for the nodes", attempt.awaitNodes)
	add(!work.Manual, "close the window", attempt.closeWindow)
	add(!work.ApproveOnly, "uncordon what a shutdown cordoned", func(a attempt, ctx context.Context) (string, error) {
		return strings.Join(a.downtime().Cordoned, ", "), a.retry(a.uncordon(ctx), "run "+a.view.Config.Command("startup")+" again")
	})
	add(!work.ApproveOnly, "wait for a clean report", attempt.awaitReport)
	return steps
}

func (work startup) cleanup(r *Runner, op Operation) step {
	return work.step(r, op, "leave no window open", attempt.closeWindow)
}

// checkAge keeps a request that came back with an old backup from being carried out.
func (a attempt) checkAge() error {
	if a.opts.Now().Sub(a.op.Started).Abs() >= host.OrderLifetime {
		return fleet.Refuse("the request is a day old: run the command again")
	}
	return nil
}

func (a attempt) switchOn(ctx context.Context, machines []machine) (string, error) {
	if err := a.checkAge(); err != nil {
		return "", err
	}
	failures := a.forEach(machines, func(v fleet.View) string {
		if !runsItsInstall(v) {
			return ""
		}
		var err error
		if restart.HasBMC(v) {
			err = a.opts.Restarter.Switch(ctx, v.MAC(), true)
			if err != nil {
				_ = a.opts.Restarter.Wake(v.MAC()) // The BMC's error is the one to mend.
			}
		} else if restart.Wakeable(v) {
			err = a.opts.Restarter.Wake(v.MAC())
		}
		if err == nil {
			return ""
		}
		return fmt.Sprintf("switch on %s yourself (%v)", v.Hostname, err)
	})
	if len(failures) > 0 && a.within(bmcGrace) {
		return "", waitError{errors.New(clauses(failures))}
	}
	a.Machines = machines
	return clauses(append(failures, a.switchOnWarnings()...)), nil
}

func (a attempt) wakeAgain(machines []machine) {
	if a.op.Startup.ApproveOnly || a.checkAge() != nil {
		return
	}
	a.forEach(machines, func(v fleet.View) string {
		if runsItsInstall(v) {
			restart.WakeAgain(v)
		}
		return ""
	})
}

func (a attempt) awaitAPI(ctx context.Context) (string, error) {
	a.wakeAgain(a.withRole(boot.RoleControlPlane))
	// An API server without etcd answers a ping.
	err := a.withAPI(func(api *cluster.Maintenance) error {
		_, err := api.Nodes(ctx)
		return err
	})
	return "", a.retry(err, fmt.Sprintf("see that the control plane (%s) is switched on, and run the command again", hostnames(a.withRole(boot.RoleControlPlane))))
}

func (a attempt) openWindow(ctx context.Context) (string, error) {
	if err := a.checkAge(); err != nil {
		return "", err
	}
	until := a.opts.Now().Add(a.Timeout + windowMargin)
	return "until " + until.UTC().Format("15:04 MST") + " at most", a.changeDowntime(ctx, func(d *cluster.Downtime) { d.ApproveUntil = until })
}

func (a attempt) closeWindow(ctx context.Context) (string, error) {
	return "", a.changeDowntime(ctx, func(d *cluster.Downtime) { d.ApproveUntil = time.Time{} })
}

// missingNodes says why each node is not back. One that reads Ready counts only once it
// has been heard from, as that may be left from before the outage.
func (a attempt) missingNodes(ctx context.Context) error {
	return a.withAPI(func(api *cluster.Maintenance) error {
		nodes, err := api.Sightings(ctx)
		if err != nil {
			return err
		}
		var missing []string
		pending := a.watcher.Status().PendingCSRs
		hosts := a.watcher.Fleet.HostsWithRoles()
		for _, node := range nodes {
			isLeftOut := func(v fleet.View) bool {
				return v.Host.Ordered() && slices.Contains(api.NodeNames(v.Hostname), node.Name)
			}
			heard := !node.Heard.Before(a.op.Started.Truncate(time.Second))
			csr := slices.IndexFunc(pending, func(csr cluster.PendingCSR) bool { return csr.Node == node.Name })
			switch {
			case heard && node.Ready.IsTrue(), slices.ContainsFunc(hosts, isLeftOut):
			case heard:
				missing = append(missing, fmt.Sprintf("%s has %s", node.Name, node.Ready))
			case csr >= 0:
				missing = append(missing, fmt.Sprintf("%s waits for the CSR %s (%s)", node.Name, pending[csr].Name, pending[csr].Reason))
			default:
				missing = append(missing, node.Name+" has not been heard from")
			}
		}
		if missing != nil {
			return errors.New(clauses(missing))
		}
		return nil
	})
}

const missingNodeCure = "see that each machine is switched on, and run the command again; `bootd remove` takes a dead one out"

// awaitNodes lets a startup go on without a dead node, so that the others are uncordoned.
func (a attempt) awaitNodes(ctx context.Context) (string, error) {
	a.wakeAgain(a.Machines)
	err := a.missingNodes(ctx)
	if err != nil && !a.within(a.Timeout) && !a.op.Startup.ApproveOnly {
		return "", failf("not back after %s: %v", a.Timeout, err)
	}
	return "", a.retry(err, missingNodeCure)
}

func (a attempt) awaitReport(ctx context.Context) (string, error) {
	// The wait for the nodes has had its time, and a clean report will not come without them.
	if err := a.missingNodes(ctx); err != nil && a.gaveUpOnNodes() {
		return "", fleet.Refuse("bootd has not seen every node come back (%v): %s", err, missingNodeCure)
	}
	report, err := a.watcher.Report(ctx)
	cordoned := a.cordonedNodes(ctx)
	if failed := unexcused(report, len(cordoned)); failed != nil {
		err = errors.New(clauses(failed))
	}
	if err == nil && !report.OK {
		return "", skipf("it cannot be clean while these stay cordoned: %s", strings.Join(cordoned, ", "))
	}
	return "", a.retry(err, "the nodes are back, and "+a.view.Config.Command("report")+" shows what still fails")
}

// unexcused gives the failures of a report that the operator's cordons do not explain.
// Each cordoned node is one problem of the nodes, and keeps its pool from being ready.
func unexcused(report cluster.Report, cordons int) (failed []string) {
	for _, check := range report.Checks {
		excused := check.Name == "nodes" && len(check.Problems) == cordons || check.Name == "machine-config-pools" && cordons > 0
		if check.State == cluster.CheckFailed && !excused {
			failed = append(failed, check.Name+": "+check.Detail)
		}
	}
	return failed
}

// cordonedNodes gives none if the API does not answer, which the report says too.
func (a attempt) cordonedNodes(ctx context.Context) (names []string) {
	_ = a.withAPI(func(api *cluster.Maintenance) error {
		nodes, err := api.Nodes(ctx)
		for _, node := range nodes {
			if node.Spec.Unschedulable {
				names = append(names, node.Name)
			}
		}
		return err
	})
	return names
}

// gaveUpOnNodes reports whether the wait for the nodes timed out. A startup goes on past no other failure.
func (a attempt) gaveUpOnNodes() bool {
	return slices.Contains(slices.Collect(maps.Values(a.op.Passed)), Failed)
}
