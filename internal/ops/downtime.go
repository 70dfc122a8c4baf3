package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
)

const (
	// DefaultTimeout has room for a server's self-test, and for the ten minutes that
	// OKD's manual allows a cluster to start.
	DefaultTimeout = 20 * time.Minute
	maxTimeout     = time.Hour
	// maxAtOnce bounds the machines that a step talks to at one time.
	maxAtOnce = 64
)

// ClusterRequest asks for a shutdown, a startup or an approval.
type ClusterRequest struct {
	// Name may be "" while the site has one cluster.
	Name string
	// Timeout is how long each step waits. Zero means [DefaultTimeout].
	Timeout time.Duration
	// Force is for a shutdown.
	Force bool
}

// ClusterAction plans one of the operations on a whole cluster.
type ClusterAction func(*Runner, context.Context, wholeCluster, ClusterRequest) clusterPlan

// The operations on a whole cluster.
var (
	Shutdown ClusterAction = (*Runner).planShutdown
	Startup  ClusterAction = (*Runner).planStartup
	Approve  ClusterAction = (*Runner).planApproval
)

type clusterPlan struct {
	op       Operation
	refusal  error
	warnings []string
}

func (p *clusterPlan) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// ProposeOnCluster tells what [Runner.StartOnCluster] would do.
func (r *Runner) ProposeOnCluster(ctx context.Context, action ClusterAction, request ClusterRequest) (Proposal, error) {
	plan, err := r.planOnCluster(ctx, action, request)
	if err != nil {
		return Proposal{}, err
	}
	return r.propose(plan.op, plan.refusal, plan.warnings...), nil
}

// StartOnCluster returns once the operation is stored, as each of its steps may take long.
func (r *Runner) StartOnCluster(ctx context.Context, action ClusterAction, request ClusterRequest) (Progress, error) {
	plan, err := r.planOnCluster(ctx, action, request)
	if err := cmp.Or(err, plan.refusal, ctx.Err()); err != nil {
		return Progress{}, err
	}
	return r.enqueue(ctx, plan.op)
}

func (r *Runner) planOnCluster(ctx context.Context, action ClusterAction, request ClusterRequest) (clusterPlan, error) {
	if request.Timeout < 0 || request.Timeout > maxTimeout {
		return clusterPlan{}, InvalidError{fmt.Errorf("the timeout is %s, and must be above 0 and at most 1h", request.Timeout)}
	}
	view, err := r.opts.Files().Refresh().Choose(request.Name)
	if err != nil {
		return clusterPlan{}, InvalidError{err}
	}
	work := wholeCluster{Cluster: refTo(view), Name: view.Config.ClusterName(), Timeout: cmp.Or(request.Timeout, DefaultTimeout), planned: view}
	for _, v := range (fleet.Part{Fleet: r.opts.Fleet, Dir: view.Dir()}).HostsWithRoles() {
		isNode := v.Role == boot.RoleControlPlane || v.Role == boot.RoleWorker
		switch {
		case !isNode || v.Foreign:
		case runsItsInstall(v):
			work.Machines = append(work.Machines, machine{MAC: v.MAC(), Hostname: v.Hostname, Role: v.Role})
		case v.Host.Installed != nil || v.Host.Write != nil:
			work.leftOut = append(work.leftOut, v.Hostname)
		}
	}
	slices.SortFunc(work.Machines, func(a, b machine) int { return cmp.Compare(a.Hostname, b.Hostname) })
	plan := action(r, ctx, work, request)
	if !r.opts.Fleet.Facts(view).Bootstrapped {
		plan.refusal = fleet.Refuse("bootd has not seen this cluster's bootstrap complete, so nothing was done: see %s", view.Config.Command("status"))
	}
	return plan, nil
}

// runsItsInstall is false for a host that its next boot would reinstall or rediscover.
func runsItsInstall(v fleet.View) bool { return v.State.Installed() && v.Plan == boot.Disk }

// wholeCluster is what a shutdown, a startup and an approval have in common.
type wholeCluster struct {
	Cluster  clusterRef    `json:"target"`
	Name     string        `json:"name,omitempty"`
	Machines []machine     `json:"machines"`
	Timeout  time.Duration `json:"timeout"`

	// These are set only while it is planned. leftOut has the hosts that are in the
	// middle of an install, or due for one.
	planned *site.Snapshot
	leftOut []string
}

// machine is a host that is installed as one of the cluster's nodes.
type machine struct {
	MAC      boot.MAC  `json:"mac"`
	Hostname string    `json:"hostname"`
	Role     boot.Role `json:"role"`
}

func (work wholeCluster) about(kind Kind, noun string) Subject {
	title := fmt.Sprintf("the %s of the cluster %s", noun, work.Name)
	return Subject{Kind: kind, Title: strings.TrimSpace(title), Dir: work.Cluster.Dir, wholeCluster: work.Cluster.Key}
}

func (work wholeCluster) withRole(role boot.Role) []machine {
	return slices.DeleteFunc(slices.Clone(work.Machines), func(m machine) bool { return m.Role != role })
}

func hostnames(machines []machine) string {
	var names []string
	for _, m := range machines {
		names = append(names, m.Hostname)
	}
	return strings.Join(names, ", ")
}

// attempt is one try at a step on a whole cluster.
type attempt struct {
	*Runner
	wholeCluster
	op      Operation
	view    *site.Snapshot
	watcher *cluster.Watcher
}

func (r *Runner) attempt(work wholeCluster, op Operation, view *site.Snapshot) attempt {
	return attempt{Runner: r, wholeCluster: work, op: op, view: view, watcher: r.opts.Watchers.Of(view)}
}

// step ends the operation if the cluster has been reset.
func (work wholeCluster) step(r *Runner, op Operation, name string, do func(attempt, context.Context) (string, error)) step {
	return step{name: name, do: func(ctx context.Context) (string, error) {
		view, err := work.Cluster.view(r)
		switch {
		case err == nil:
		case op.Error != "":
			return "the cluster is gone", nil
		default:
			return "", fleet.Refuse("bootd did not %s, as %v", name, err)
		}
		note, err := do(r.attempt(work, op, view), ctx)
		// What a stopping bootd has failed to do says nothing of the cluster.
		return note, cmp.Or(ctx.Err(), err)
	}}
}

// within reports whether the step began less than d ago, and has not timed out.
func (a attempt) within(d time.Duration) bool {
	return a.opts.Now().Sub(a.op.Reached).Abs() < min(d, a.Timeout)
}

// retry waits for a fault to pass, and once the step has timed out ends the operation.
func (a attempt) retry(err error, cure string) error {
	switch {
	case err == nil:
		return nil
	case a.within(a.Timeout):
		return waitError{err}
	}
	return fleet.Refuse("bootd gave up after %s (%v): %s", a.Timeout, err, cure)
}

func (a attempt) withAPI(use func(*cluster.Maintenance) error) error {
	return a.Cluster.withAPI(a.Runner, use)
}

func (a attempt) downtime() cluster.Downtime { return a.watcher.Registry.Of(a.view.Cluster).Downtime }

func (a attempt) changeDowntime(ctx context.Context, change func(*cluster.Downtime)) error {
	return a.watcher.Registry.ChangeDowntime(ctx, a.view.Cluster, change)
}

// uncordon takes back what a shutdown has cordoned.
func (a attempt) uncordon(ctx context.Context) error {
	return a.withAPI(func(api *cluster.Maintenance) error {
		for _, node := range a.downtime().Cordoned {
			if err := api.Uncordon(ctx, node); err != nil {
				return err
			}
		}
		return a.changeDowntime(ctx, func(d *cluster.Downtime) { d.Shutdown, d.Cordoned = nil, nil })
	})
}

// forEach calls do for the machines side by side, and gives what it said of each,
// unless that was "". A host that has been forgotten or replaced is passed over.
func (a attempt) forEach(machines []machine, do func(fleet.View) string) []string {
	said := make([]string, len(machines))
	var calls errgroup.Group
	calls.SetLimit(maxAtOnce)
	for i, m := range machines {
		calls.Go(func() error {
			v, err := a.opts.Fleet.Host(m.MAC)
			if err == nil && v.Hostname == m.Hostname {
				said[i] = do(v)
			}
			return nil
		})
	}
	_ = calls.Wait() // No call gives an error.
	return slices.DeleteFunc(said, func(text string) bool { return text == "" })
}

func clauses(all []string) string { return strings.Join(all, "; ") }
