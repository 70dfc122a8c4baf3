package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/site"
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
	// begun has a MAC while its request lasts. After that, the timeline tells.
	begun sync.Map
}

// BeginOutage refuses to take a machine down if etcd cannot spare it, unless force is set.
// The caller must call end once it has restarted or switched the machine, or has failed to.
func (r *Runner) BeginOutage(ctx context.Context, v fleet.View, how Outage, force bool) (end func(), err error) {
	if !r.mayRunEtcd(v) {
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

// CheckSwitch refuses if a cluster cannot spare these hosts all at once, or bootd cannot tell.
func (r *Runner) CheckSwitch(ctx context.Context, hosts []fleet.View, how Outage) error {
	byCluster := map[string][]fleet.View{}
	for _, v := range hosts {
		if r.mayRunEtcd(v) {
			byCluster[v.Home.Dir()] = append(byCluster[v.Home.Dir()], v)
		}
	}
	for _, nodes := range byCluster {
		// A single node has no other way to restart.
		home := nodes[0].Home
		if how == Restart && (home.InPlace() || home.Config.Cluster != nil && home.Config.Cluster.ControlPlanes == 1) {
			continue
		}
		if err := r.canSpare(ctx, nodes); err != nil {
			return fleet.Refuse("nothing was done, as without %s %v: take one control-plane node down at a time, stop the whole cluster with `bootd cluster shutdown`, or add --force",
				nodeNames(nodes), err)
		}
	}
	return nil
}

// mayRunEtcd is true for a control-plane host of a cluster that is bootstrapped, unless it runs discovery.
func (r *Runner) mayRunEtcd(v fleet.View) bool {
	if v.Home == nil || v.Foreign || onDisk(v).Role != boot.RoleControlPlane || r.opts.Restarter.Agents.Running(v) {
		return false
	}
	_, bootstrapped := r.opts.Watchers.Of(v.Home).Registry.Of(v.Home.Cluster).Milestones[cluster.BootstrapComplete]
	return bootstrapped
}

// onDisk gives who a host's system is, which its profile may since have changed.
func onDisk(v fleet.View) host.Identity {
	if v.Host.Installed != nil && !v.Host.Installed.Replaced {
		return v.Host.Installed.Identity
	}
	return v.Identity
}

// canSpare takes nodes of one cluster.
func (r *Runner) canSpare(ctx context.Context, nodes []fleet.View) error {
	const unknown = "etcd may lose its quorum, which bootd cannot check (%w)"
	// A node may come back while etcd is asked, so this comes first.
	leaving := r.goingDown(nodes[0].Home)
	m, err := r.opts.Watchers.Of(nodes[0].Home).Maintenance()
	if err != nil {
		return fmt.Errorf(unknown, err)
	}
	defer m.Close()
	etcd, err := m.Members(ctx)
	if err != nil {
		return fmt.Errorf(unknown, err)
	}
	chosen := memberIDs(etcd, nodes)
	if chosen == nil {
		return nil
	}
	if err := etcd.CheckQuorum(chosen...); err != nil {
		return err
	}
	leaving = slices.DeleteFunc(leaving, func(v fleet.View) bool {
		return slices.ContainsFunc(nodes, func(node fleet.View) bool { return node.MAC() == v.MAC() })
	})
	if err := etcd.CheckQuorum(append(chosen, memberIDs(etcd, leaving)...)...); err != nil {
		return fmt.Errorf("%w, counting %s, which bootd is working on, or has restarted or switched in the last %.0f minutes and not seen boot",
			err, nodeNames(leaving), restart.ShutdownGrace.Minutes())
	}
	return nil
}

func memberIDs(etcd cluster.Etcd, hosts []fleet.View) (ids []uint64) {
	for _, v := range hosts {
		identity := onDisk(v)
		if member := etcd.MemberOf(identity.Hostname, cmp.Or(identity.IP, v.LastAddress)); member.ID != 0 {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// goingDown gives the control-plane hosts of a cluster that etcd may still take for
// healthy, though bootd has begun to take them down.
func (r *Runner) goingDown(home *site.Snapshot) []fleet.View {
	var busy []boot.MAC
	for request := range r.outages.begun.Range {
		busy = append(busy, *request.(*boot.MAC))
	}
	for _, op := range r.where(Operation.open) {
		if subject := op.work().subject(); subject.controlPlane != "" {
			busy = append(busy, subject.Hosts...)
		}
	}
	return slices.DeleteFunc(r.opts.Fleet.Hosts(), func(v fleet.View) bool {
		down := slices.Contains(busy, v.MAC()) || justSwitched(v.Timeline, r.opts.Now())
		return !down || !r.mayRunEtcd(v) || v.Home.Dir() != home.Dir()
	})
}

// justSwitched reports whether a machine may still be shutting down.
func justSwitched(entries timeline.Entries, now time.Time) bool {
	for _, e := range slices.Backward(entries) {
		switch e.Kind {
		case timeline.KindReboot, timeline.KindOff:
			return now.Sub(e.Time).Abs() < restart.ShutdownGrace
		case timeline.KindOffer, timeline.KindScript, timeline.KindToDisk, timeline.KindAnnounce:
			return false
		}
	}
	return false
}

func nodeNames(hosts []fleet.View) string {
	var names []string
	for _, v := range hosts {
		names = append(names, cmp.Or(onDisk(v).Hostname, v.MAC().String()))
	}
	return strings.Join(names, ", ")
}
