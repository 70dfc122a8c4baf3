package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/timeline"
)

// leaseSilence is two renewals of a kubelet's lease.
const leaseSilence = 20 * time.Second

// halt goes past a machine that cannot be asked, so that the rest still stop in good order.
func (a attempt) halt(ctx context.Context, machines []machine, startBy time.Time) (string, error) {
	err := a.changeDowntime(ctx, func(d *cluster.Downtime) {
		since := a.op.Reached
		// A command that is run again to check on a cluster that is down has not shut it down.
		if d.Shutdown != nil && a.op.Shutdown.HaltOnly {
			since = d.Shutdown.Since
		}
		d.Shutdown = &cluster.Shutdown{Since: since, StartBy: startBy}
	})
	if err != nil {
		return "", err
	}
	failures := a.forEach(machines, func(v fleet.View) string {
		err := a.opts.Restarter.Halt(ctx, v)
		if err == nil {
			return ""
		}
		return fmt.Sprintf("cannot ask %s: %v", v.Hostname, err)
	})
	switch {
	case len(failures) == 0:
		return "", nil
	case a.op.resumed:
		return "", skipf("bootd was stopped during this step, so these may be going down already: %s", clauses(failures))
	}
	return "", failf("%s", clauses(failures))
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
	return "", failf("still up after %s: %s", a.Timeout, strings.Join(up, ", "))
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
