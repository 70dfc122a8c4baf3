package ops

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

// departure is a node that leaves its cluster. A removal, a replacement and a reinstall
// share its steps, which are those of openshift-docs,
// modules/restore-replace-stopped-etcd-member.adoc and nodes-nodes-working-deleting-bare-metal.adoc.
type departure struct {
	Cluster      clusterRef `json:"cluster"`
	MAC          boot.MAC   `json:"mac"`
	Hostname     string     `json:"hostname"`
	Address      netip.Addr `json:"address,omitzero"`
	ControlPlane bool       `json:"control_plane,omitempty"`
	// Cordoned is true if the node was so before, and so stays so after a cancel.
	Cordoned bool `json:"cordoned,omitempty"`
	// BestEffort is true if --force went past the check when the operation was planned.
	BestEffort bool `json:"best_effort,omitempty"`
	// UID and Member tell the old Node and etcd member from new ones of the same name.
	// Where they are zero, the name decides.
	UID    types.UID `json:"uid,omitempty"`
	Member uint64    `json:"member,omitempty"`

	// overridden is the refusal that --force has gone past, for the proposal.
	overridden error
}

// nodeIn gives the cluster of which a host's installed system is a node, or nil. A worker
// cannot have joined an API that has never answered, but etcd starts before the API does.
func (r *Runner) nodeIn(v fleet.View) *site.Snapshot {
	install, role := v.Host.Installed, v.Owned.Role
	if install == nil || install.Custom || role != boot.RoleWorker && role != boot.RoleControlPlane {
		return nil
	}
	var named string
	if v.Profile != nil {
		named = v.Profile.Cluster
	}
	home := r.opts.Fleet.Site().Home(install.ClusterID, named)
	switch {
	case home == nil || len(home.Cluster.Ignition) == 0 && home.Cluster.Kubeconfig == nil:
		return nil
	case home.Cluster.ID != "" && home.Cluster.ID != install.ClusterID && (install.ClusterID != "" || v.Profile == nil):
		return nil
	case role == boot.RoleWorker && !r.opts.Watchers.Of(home).HasAnswered():
		return nil
	}
	return home
}

// isWholeControlPlane reports whether a cluster was built with one control-plane node.
func isWholeControlPlane(home *site.Snapshot) bool {
	return home.InPlace() || home.Config.Cluster != nil && home.Config.Cluster.ControlPlanes == 1
}

// departureOf gives nil for a host that is no node. It makes no request.
func (r *Runner) departureOf(v fleet.View) *departure {
	home := r.nodeIn(v)
	if home == nil {
		return nil
	}
	return &departure{
		Cluster: refTo(home), MAC: v.MAC(), Hostname: v.Owned.Hostname, Address: cmp.Or(v.Owned.IP, v.LastAddress),
		ControlPlane: v.Owned.Role == boot.RoleControlPlane,
	}
}

// planDeparture asks a host's cluster whether it can spare the host, and gives why not.
// The departure is nil for a host that is no node. It is also nil if that is forced, and
// there is no cluster to leave: none has ever answered, or it ends with this host.
func (r *Runner) planDeparture(ctx context.Context, v fleet.View, terms Terms) (d *departure, refusal error) {
	d = r.departureOf(v)
	switch {
	case d == nil && terms.Force:
		return nil, nil
	case d == nil:
		return nil, r.checkNoUnrecordedNode(ctx, v)
	}
	home := r.nodeIn(v)
	alone := d.ControlPlane && isWholeControlPlane(home)
	switch {
	case terms.Force && (alone || !r.opts.Watchers.Of(home).HasAnswered()):
		return nil, nil
	case alone:
		return d, fleet.Refuse("%s is the whole control plane, so etcd and the cluster would be lost with it: start over with %s, or go past this with --force",
			d.Hostname, home.Config.Command("reset"))
	}
	err := d.Cluster.withAPI(r, func(m *cluster.Maintenance) error { return d.inspect(ctx, r, m) })
	earlier, _ := r.get(terms.After)
	switch {
	case err == nil:
	case terms.After != "" && !earlier.bestEffort():
		// The operation before this one may be the cause, so the first step decides, once that is done.
	case terms.Force:
		d.BestEffort, d.overridden = true, err
	default:
		return d, unsafe(d.Hostname, err)
	}
	return d, nil
}

// checkNoUnrecordedNode refuses a host that may run a node though bootd has no record of
// its install: one that was forgotten, or installed without bootd.
func (r *Runner) checkNoUnrecordedNode(ctx context.Context, v fleet.View) error {
	isNode := v.Role == boot.RoleControlPlane || v.Role == boot.RoleWorker
	recorded := v.Host.Installed != nil || v.Host.Write != nil
	if !isNode || recorded || v.Home == nil || !r.opts.Watchers.Of(v.Home).HasAnswered() || r.opts.Restarter.Agents.Running(v) {
		return nil
	}
	// A node of that name is then the other host's.
	if slices.ContainsFunc(r.opts.IPAM.Conflicts(v.MACs, v.Hostname, netip.Addr{}), func(c ipam.Conflict) bool { return c.How == ipam.Installed }) {
		return nil
	}
	err := refTo(v.Home).withAPI(r, func(m *cluster.Maintenance) error {
		node, err := m.NodeOf(ctx, v.Hostname)
		// etcd runs on without a kubelet.
		if node != nil && (kube.NodeReady(node).IsTrue() || kube.IsMaster(node)) {
			return fleet.Refuse("the cluster has a node %s, and bootd has no record of installing it on %s, so it would go without a drain or a check of etcd: "+
				"if bootd did install it, `bootd rediscover %[2]s` reads that from its disk; else take it out of the cluster yourself, or go past this with --force", node.Name, v.MAC())
		}
		return err
	})
	switch {
	case !isFault(err):
		return err
	case r.memberOf(v) != nil:
		return unsafe(v.Hostname, err)
	}
	return nil
}

// inspect notes what the cluster has of the node, and checks the quorum.
func (d *departure) inspect(ctx context.Context, r *Runner, m *cluster.Maintenance) error {
	node, err := m.NodeOf(ctx, d.Hostname)
	if err != nil {
		return err
	}
	if node != nil {
		d.UID, d.Cordoned = node.UID, node.Spec.Unschedulable
		d.ControlPlane = d.ControlPlane || kube.IsMaster(node)
	}
	if !d.ControlPlane {
		return nil
	}
	others := r.goingDown([]*departure{d})
	etcd, err := m.Members(ctx)
	if err != nil {
		return err
	}
	d.Member = etcd.MemberOf(d.Hostname, d.Address).ID
	return judgeQuorum(etcd, []*departure{d}, others)
}

// controlPlane is for [Subject]. d may be nil.
func (d *departure) controlPlane() string {
	if d == nil || !d.ControlPlane {
		return ""
	}
	return d.Cluster.Key
}

// warnings is for a proposal. d may be nil.
func (d *departure) warnings() (warnings []string) {
	if d == nil {
		return nil
	}
	warnings = append(warnings, "the drain loses the pods' emptyDir data, and nothing starts a pod again that has no controller")
	if d.ControlPlane {
		warnings = append(warnings, d.Hostname+" is a member of etcd, which is one member short until another has joined")
	}
	if d.overridden != nil {
		warnings = append(warnings, fmt.Sprintf("--force goes past this: %v. What bootd then cannot do in the cluster is left to you", d.overridden))
	}
	return warnings
}

// placeIn tells a proposal what the host of a removal or a reinstall is in its cluster. d may be nil.
func (d *departure) placeIn(r *Runner, p *Proposal) {
	if d == nil {
		return
	}
	p.Node = boot.RoleWorker
	if !d.ControlPlane {
		return
	}
	p.Node = boot.RoleControlPlane
	for _, v := range r.opts.Fleet.HostsWithRoles() {
		if peer := r.departureOf(v); peer != nil && peer.ControlPlane && peer.Cluster == d.Cluster && peer.MAC != d.MAC {
			p.Peers = append(p.Peers, peer.MAC)
		}
	}
}

// step gives a harmful step in the cluster. byHand is how the operator would take it.
func (d *departure) step(r *Runner, op Operation, name, byHand string, work clusterWork) step {
	return step{name: name, harmful: true, do: func(ctx context.Context) (string, error) {
		note, err := d.Cluster.do(ctx, r, work)
		if err == nil {
			r.opts.Fleet.Note(d.MAC, timeline.KindOrder, "done: "+name)
		}
		if op.bestEffort() && isFault(err) && ctx.Err() == nil {
			return "", skipf("%v; that is left to you: %s", err, byHand)
		}
		return note, err
	}}
}

// cleanup is for an operation that ends after done steps, counted from the first of
// evacuation. Once the kubelet is stopped, the node stays cordoned.
func (d *departure) cleanup(r *Runner, op Operation, done int, next *arrival) step {
	switch {
	case done <= 0:
		return step{}
	case done <= len(d.evacuation(r, op)):
		return d.undo(r, d.step(r, op, "uncordon "+d.Hostname, "oc adm uncordon "+d.Hostname, d.uncordon))
	case d.needsGuardOff(next):
		return d.undo(r, d.guardOn(r, op))
	}
	return step{}
}

// undo makes a cleanup of a step, which a reset of the cluster leaves nothing to do.
func (d *departure) undo(r *Runner, s step) step {
	do := s.do
	s.do = func(ctx context.Context) (string, error) {
		if _, err := d.Cluster.view(r); err != nil {
			return "", skipf("%v", err)
		}
		return do(ctx)
	}
	return s
}
