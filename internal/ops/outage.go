package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/timeline"
)

// Outage is how a machine goes down.
type Outage int

// A machine comes back from a Restart by itself.
const (
	Restart Outage = iota
	SwitchOff
)

// outages knows the control-plane nodes that a request is taking down.
type outages struct {
	// checking is held from a check of the quorum until its node is in begun.
	checking sync.Mutex
	// begun has a pointer to the MAC while a request lasts. After that, the timeline tells.
	begun sync.Map
}

// BeginOutage refuses to take a machine down if [Runner.CheckSwitch] does, unless force is set.
// The caller must call end once it has restarted or switched the machine, or has failed to.
func (r *Runner) BeginOutage(ctx context.Context, v fleet.View, how Outage, force bool) (end func(), err error) {
	if r.memberOf(v) == nil && !r.isErasing(v) {
		return func() {}, nil
	}
	r.outages.checking.Lock()
	defer r.outages.checking.Unlock()
	if !force {
		if err := r.CheckSwitch(ctx, []fleet.View{v}, how); err != nil {
			return nil, err
		}
	}
	request := new(v.MAC())
	r.outages.begun.Store(request, true)
	return func() { r.outages.begun.Delete(request) }, nil
}

// CheckSwitch refuses to restart or switch off these hosts all at once if a cluster
// cannot spare them, if bootd cannot tell, or if one is being erased.
func (r *Runner) CheckSwitch(ctx context.Context, hosts []fleet.View, how Outage) error {
	byCluster := map[clusterRef][]*departure{}
	for _, v := range hosts {
		if r.isErasing(v) {
			return fleet.Refuse("%s is being erased, and a drive that loses power in its own erase may stay locked: wait for that, or go past this with --force", v.MAC())
		}
		// A single node has no other way to restart.
		if d := r.memberOf(v); d != nil && (how != Restart || !isWholeControlPlane(v.Home)) {
			byCluster[d.Cluster] = append(byCluster[d.Cluster], d)
		}
	}
	const cure = "take one control-plane node down at a time, stop the whole cluster with `bootd cluster shutdown`, or go past this with --force"
	for _, down := range byCluster {
		err := r.canSpare(ctx, down...)
		if _, answered := errors.AsType[quorumError](err); answered {
			return fleet.Refuse("the cluster cannot spare %s, as %v: %s", nodeNames(down), err, cure)
		}
		if err != nil {
			return fleet.Refuse("bootd cannot check that the cluster can spare %s (%v): %s", nodeNames(down), err, cure)
		}
	}
	return nil
}

// isErasing is false for a machine that has gone silent, which needs a restart.
func (r *Runner) isErasing(v fleet.View) bool {
	return v.Host.Erasing() && v.Host.SilentErase(r.opts.Now()) == nil
}

// memberOf gives nil unless a host may run the etcd of a cluster that is bootstrapped.
// One that bootd has not installed may, since a profile can describe a running node.
func (r *Runner) memberOf(v fleet.View) *departure {
	identity := v.Identity
	if v.Owned.Role != "" {
		identity = v.Owned
	}
	if v.Home == nil || v.Foreign || identity.Role != boot.RoleControlPlane || r.opts.Restarter.Agents.Running(v) {
		return nil
	}
	if !r.opts.Fleet.Facts(v.Home).Bootstrapped {
		return nil
	}
	return &departure{Cluster: refTo(v.Home), MAC: v.MAC(), Hostname: identity.Hostname, Address: cmp.Or(identity.IP, v.LastAddress), ControlPlane: true}
}

// goingDown gives the other control-plane nodes of a cluster that etcd may still take for
// healthy, though bootd has begun to restart or switch them.
func (r *Runner) goingDown(besides []*departure) (others []*departure) {
	var requested []boot.MAC
	for request := range r.outages.begun.Range {
		requested = append(requested, *request.(*boot.MAC))
	}
	for _, v := range r.opts.Fleet.HostsWithRoles() {
		down := slices.Contains(requested, v.MAC()) || justSwitched(v.Timeline, r.opts.Now())
		if !down || slices.ContainsFunc(besides, func(d *departure) bool { return d.MAC == v.MAC() }) {
			continue
		}
		if d := r.memberOf(v); d != nil && d.Cluster == besides[0].Cluster {
			others = append(others, d)
		}
	}
	return others
}

// justSwitched reports whether a machine may still be shutting down.
func justSwitched(entries timeline.Entries, now time.Time) bool {
	for _, e := range slices.Backward(entries) {
		switch e.Kind {
		case timeline.KindReboot, timeline.KindOff:
			return now.Sub(e.Time).Abs() < restart.ShutdownGrace
		case timeline.KindOffer, timeline.KindScript, timeline.KindToDisk, timeline.KindAnnounce, timeline.KindResult:
			return false
		}
	}
	return false
}

func nodeNames(nodes []*departure) string {
	var names []string
	for _, d := range nodes {
		names = append(names, d.Hostname)
	}
	return strings.Join(names, ", ")
}
