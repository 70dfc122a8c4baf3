package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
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
	// BestEffort is true if --force has gone past the check. The cluster may then never
	// answer, so each step in it is tried once, and else left to the operator.
	BestEffort bool `json:"best_effort,omitempty"`
	// UID and Member tell the old Node and etcd member from new ones of the same name.
	// Where they are zero, the name decides.
	UID    types.UID `json:"uid,omitempty"`
	Member uint64    `json:"member,omitempty"`

	// overridden is the refusal that --force has gone past, for the proposal.
	overridden error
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
	if d == nil {
		return nil, nil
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
	_, err := d.Cluster.do(ctx, r, func(ctx context.Context, m *cluster.Maintenance) (string, error) { return "", d.inspect(ctx, r, m) })
	switch {
	case err == nil:
	case terms.Force:
		d.BestEffort, d.overridden = true, err
	case terms.After == "":
		// With an operation before it, the first step checks, once that is done.
		return d, unsafe(d.Hostname, err)
	}
	return d, nil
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

// step gives a harmful step in the cluster. byHand is how the operator would take it.
func (d *departure) step(r *Runner, name, byHand string, work clusterWork) step {
	return step{name: name, harmful: true, do: func(ctx context.Context) (string, error) {
		note, err := d.Cluster.do(ctx, r, work)
		if err == nil {
			r.opts.Fleet.Note(d.MAC, timeline.KindOrder, "done: "+name)
		}
		if d.BestEffort && isFault(err) && ctx.Err() == nil {
			return "", skipf("%v; that is left to you: %s", err, byHand)
		}
		return note, err
	}}
}

// evacuation has the steps that an uncordon undoes. The first changes nothing.
func (d *departure) evacuation(r *Runner, op Operation) []step {
	check := step{name: "check that the cluster's API answers", do: func(ctx context.Context) (string, error) {
		err := d.check(ctx, r, op)
		if isFault(err) && ctx.Err() == nil {
			return "", unsafe(d.Hostname, err)
		}
		return "", err
	}}
	steps := []step{
		check,
		d.step(r, "cordon "+d.Hostname, "oc adm cordon "+d.Hostname, d.cordon),
		d.step(r, "drain "+d.Hostname+", if it is Ready", "see that its pods start elsewhere", func(ctx context.Context, m *cluster.Maintenance) (string, error) {
			return d.drain(ctx, m, op)
		}),
	}
	if !d.ControlPlane {
		return steps
	}
	steps[0].name = "check that etcd keeps its quorum without " + d.Hostname
	return append(steps, step{name: "back up etcd on another node", do: func(ctx context.Context) (string, error) { return d.backUp(ctx, r, op) }})
}

// check gives why the cluster cannot spare the node now, unless the operation is forced.
func (d *departure) check(ctx context.Context, r *Runner, op Operation) error {
	if _, err := d.Cluster.view(r); err != nil || op.Force {
		return err
	}
	_, err := d.Cluster.do(ctx, r, func(ctx context.Context, m *cluster.Maintenance) (string, error) {
		if d.ControlPlane {
			return "", r.checkQuorum(ctx, m, d)
		}
		_, err := m.Nodes(ctx)
		return "", err
	})
	return err
}

// recheck is for the moment before the node goes down. A drain may have taken hours.
func (d *departure) recheck(ctx context.Context, r *Runner, op Operation) error {
	err := d.check(ctx, r, op)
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

// stopKubelet is the first step that a cancel cannot undo. etcd runs on without the
// kubelet, and is not started again once its member is removed.
func (d *departure) stopKubelet(r *Runner, op Operation) step {
	return step{name: "stop its kubelet for good, if it answers SSH", harmful: true, do: func(ctx context.Context) (string, error) {
		if err := d.recheck(ctx, r, op); err != nil {
			return "", err
		}
		_, err := r.opts.Restarter.Command(ctx, d.MAC, "systemctl disable --now kubelet.service")
		if err != nil && ctx.Err() == nil {
			return "", skipf("%v", err)
		}
		return "", err
	}}
}

// deletion has the steps that take a node out of the cluster's records. next is the node
// that takes its place, or nil.
func (d *departure) deletion(r *Runner, next *arrival) (steps []step) {
	name, byHand := "delete the Node "+d.Hostname, "oc delete node "+d.Hostname
	if d.ControlPlane {
		steps = append(steps, d.step(r, "remove its etcd member", "run `etcdctl member remove` in a healthy etcd pod", d.removeMember))
		name += " and its etcd secrets"
		byHand += fmt.Sprintf("; oc -n openshift-etcd delete secret etcd-{peer,serving,serving-metrics}-%s", d.Hostname)
	}
	if d.needsGuardOff(next) {
		steps = append(steps, d.step(r, "turn etcd's quorum guard off", "", setGuard(false)))
	}
	return append(steps, d.step(r, name, byHand, d.deleteNode))
}

// needsGuardOff reports whether a new member is to join in this one's place.
func (d *departure) needsGuardOff(next *arrival) bool {
	return d.ControlPlane && next != nil && next.ControlPlane && next.Cluster == d.Cluster
}

func setGuard(on bool) clusterWork {
	return func(ctx context.Context, m *cluster.Maintenance) (string, error) {
		return "", m.SetQuorumGuard(ctx, on)
	}
}

func (d *departure) removeMember(ctx context.Context, m *cluster.Maintenance) (string, error) {
	etcd, err := m.Members(ctx)
	if err != nil {
		return "", err
	}
	id := etcd.MemberOf(d.Hostname, d.Address).ID
	if id == 0 || d.Member != 0 && id != d.Member {
		return "it is no member", nil
	}
	return "", m.RemoveEtcdMember(ctx, id)
}

func (d *departure) deleteNode(ctx context.Context, m *cluster.Maintenance) (string, error) {
	nodes, err := m.Nodes(ctx)
	if err != nil {
		return "", err
	}
	names := m.NodeNames(d.Hostname)
	for _, node := range nodes {
		if slices.Contains(names, node.Name) {
			err = errors.Join(err, m.DeleteNode(ctx, node.Name, cmp.Or(d.UID, node.UID)))
		}
	}
	for _, name := range names {
		if err == nil && d.ControlPlane {
			err = m.DeleteEtcdSecrets(ctx, name)
		}
	}
	return "", err
}

// cleanup is for an operation that ends after done steps, counted from the first of
// evacuation. Once the kubelet is stopped, the node stays cordoned.
func (d *departure) cleanup(r *Runner, op Operation, done int, next *arrival) step {
	switch {
	case done <= 0:
		return step{}
	case done <= len(d.evacuation(r, op)):
		return d.undo(r, d.step(r, "uncordon "+d.Hostname, "oc adm uncordon "+d.Hostname, d.uncordon))
	case d.needsGuardOff(next):
		return d.undo(r, d.guardOn(r))
	}
	return step{}
}

func (d *departure) guardOn(r *Runner) step {
	s := d.step(r, "turn etcd's quorum guard on again", "", setGuard(true))
	s.harmful = false
	return s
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
