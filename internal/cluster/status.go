package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
)

// Step is what a cluster is waiting for.
type Step string

// The steps, in order.
const (
	StepPrepare      Step = "prepare"
	StepAssign       Step = "assign"
	StepInstall      Step = "install"
	StepAPI          Step = "api"
	StepControlPlane Step = "control-plane"
	StepEtcd         Step = "etcd"
	StepComplete     Step = "bootstrap-complete"
)

// Status is how far a cluster has come.
type Status struct {
	ClusterID         string    `json:"cluster_id"`
	BootstrapComplete bool      `json:"bootstrap_complete"`
	CompletedAt       time.Time `json:"bootstrap_completed_at,omitzero"`
	Step              Step      `json:"step"`
	Detail            string    `json:"detail"`
	Hosts             []Member  `json:"hosts"`
}

// Member is a host with a role in the cluster.
type Member struct {
	MAC      boot.MAC   `json:"mac"`
	Hostname string     `json:"hostname"`
	Role     boot.Role  `json:"role"`
	State    boot.State `json:"state"`
	Reason   string     `json:"reason"`
	// LastStep is the last entry of its timeline, and LastSeen that entry's time.
	LastStep string    `json:"last_step"`
	LastSeen time.Time `json:"last_seen,omitzero"`
}

// Status joins the hosts' timelines with the latest probe.
func (w *Watcher) Status() Status {
	files := w.Fleet.Site().Cluster
	name := files.Key()
	status := Status{ClusterID: files.ID, Hosts: []Member{}}
	for _, v := range members(w.Fleet.Hosts()) {
		member := Member{MAC: v.MAC(), Hostname: v.Hostname, Role: v.Role, State: v.State, Reason: v.Reason, LastStep: "not seen yet"}
		if n := len(v.Timeline); n > 0 {
			member.LastStep, member.LastSeen = v.Timeline[n-1].Text, v.Timeline[n-1].Time
		}
		status.Hosts = append(status.Hosts, member)
	}

	probe := finding{StepAPI, "the API has not been probed yet"}
	w.mu.Lock()
	if w.probed == name {
		probe = w.latest
	}
	w.mu.Unlock()

	status.CompletedAt, status.BootstrapComplete = w.Fleet.Reached(files, fleet.BootstrapComplete)
	switch {
	case status.BootstrapComplete:
		status.Step, status.Detail = StepComplete, "the control plane runs by itself, and the bootstrap host can go"
	case files.Kubeconfig == nil:
		status.Step, status.Detail = StepPrepare, "cluster/auth/kubeconfig is missing: run `openshift-install create ignition-configs --dir cluster` in the site directory"
	default:
		found := explain(probe, status.Hosts)
		status.Step, status.Detail = found.step, found.detail
	}
	return status
}

// explain gives the hosts as the cause when they are why the API is behind.
func explain(probe finding, hosts []Member) finding {
	var missing, behind []string
	for _, role := range []boot.Role{boot.RoleBootstrap, boot.RoleControlPlane} {
		if !slices.ContainsFunc(hosts, func(m Member) bool { return m.Role == role }) {
			missing = append(missing, string(role))
		}
	}
	for _, m := range hosts {
		if m.Role != boot.RoleWorker && !installed(m.State) {
			behind = append(behind, fmt.Sprintf("%s is %s (%s)", m.Hostname, m.State, cmp.Or(m.Reason, m.LastStep)))
		}
	}
	switch {
	case probe.step == StepAPI && len(missing) > 0:
		return finding{StepAssign, fmt.Sprintf("no host has the role %s (see `bootd assign`), and %s", strings.Join(missing, " or "), probe.detail)}
	case probe.step == StepAPI && len(behind) > 0:
		return finding{StepInstall, strings.Join(behind, "; ")}
	case probe.step == StepControlPlane && len(behind) > 0:
		return finding{probe.step, probe.detail + ": " + strings.Join(behind, "; ")}
	}
	return probe
}

// members gives this cluster's hosts: bootstrap, the control plane, workers.
func members(views []fleet.View) []fleet.View {
	views = slices.DeleteFunc(views, func(v fleet.View) bool { return !v.Role.Installs() || v.Foreign })
	slices.SortStableFunc(views, func(a, b fleet.View) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Hostname, b.Hostname))
	})
	return views
}

func installed(state boot.State) bool {
	return state == boot.StateInstalled || state == boot.StateJoined
}
