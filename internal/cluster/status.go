package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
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
	StepPrepare           Step = "prepare"
	StepAssign            Step = "assign"
	StepInstall           Step = "install"
	StepAPI               Step = "api"
	StepControlPlane      Step = "control-plane"
	StepEtcd              Step = "etcd"
	StepBootstrapComplete Step = "bootstrap-complete"
	StepOperators         Step = "operators"
	StepConsole           Step = "console"
	StepInstallComplete   Step = "install-complete"
)

var completed = finding{StepInstallComplete, "the cluster is installed, and `bootd cluster report` checks it"}

// Status is how far a cluster has come.
type Status struct {
	ClusterID            string       `json:"cluster_id"`
	Phase                PhaseName    `json:"phase"`
	BootstrapComplete    bool         `json:"bootstrap_complete"`
	BootstrapCompletedAt time.Time    `json:"bootstrap_completed_at,omitzero"`
	InstallComplete      bool         `json:"install_complete"`
	InstallCompletedAt   time.Time    `json:"install_completed_at,omitzero"`
	Step                 Step         `json:"step"`
	Detail               string       `json:"detail"`
	Phases               []Phase      `json:"phases"`
	Hosts                []Member     `json:"hosts"`
	PendingCSRs          []PendingCSR `json:"pending_csrs"`
}

// NodeState is what the API last said of a host's node. It is empty until the
// API has answered, and for the bootstrap host.
type NodeState string

// The states of a node.
const (
	NodeAbsent   NodeState = "absent"
	NodeNotReady NodeState = "not-ready"
	NodeReady    NodeState = "ready"
)

// Member is a host with a role in the cluster.
type Member struct {
	MAC      boot.MAC   `json:"mac"`
	Hostname string     `json:"hostname"`
	Role     boot.Role  `json:"role"`
	IP       netip.Addr `json:"ip"`
	State    boot.State `json:"state"`
	Reason   string     `json:"reason"`
	Node     NodeState  `json:"node,omitempty"`
	// LastStep is the last entry of its timeline, and LastSeen that entry's time.
	LastStep string    `json:"last_step"`
	LastSeen time.Time `json:"last_seen,omitzero"`
}

// Status joins the hosts' timelines with the API's latest answers.
func (w *Watcher) Status() Status {
	s := w.current()
	r, _ := s.roster()
	status := Status{ClusterID: s.files.ID, Hosts: []Member{}, PendingCSRs: *s.left.Load()}
	for _, v := range r.hosts {
		status.Hosts = append(status.Hosts, r.member(v, status.PendingCSRs))
	}
	found := *s.found.Load()
	status.BootstrapCompletedAt, status.BootstrapComplete = w.Fleet.Reached(s.files, fleet.BootstrapComplete)
	status.InstallCompletedAt, status.InstallComplete = w.Fleet.Reached(s.files, installComplete)
	status.Phases, status.Phase = s.phases()

	switch {
	case status.InstallComplete:
		found = completed
	case s.api == nil:
		found = finding{StepPrepare, s.unusable}
	}
	found = explain(found, status.BootstrapComplete, status.Hosts)
	status.Step, status.Detail = found.step, found.detail
	return status
}

func (r roster) member(v fleet.View, left []PendingCSR) Member {
	m := Member{MAC: v.MAC(), Hostname: v.Hostname, Role: v.Role, IP: v.Address, State: v.State, Reason: v.Reason(), LastStep: "not seen yet"}
	if n := len(v.Timeline); n > 0 {
		m.LastStep, m.LastSeen = v.Timeline[n-1].Text, v.Timeline[n-1].Time
	}
	switch n, exists := r.nodeOf(v); {
	case r.nodes == nil || v.Role == boot.RoleBootstrap:
	case n.ready():
		m.Node = NodeReady
	case exists:
		m.Node = NodeNotReady
	default:
		m.Node = NodeAbsent
	}
	for _, c := range slices.Backward(left) {
		if m.Reason == "" && m.State == boot.StateInstalled && slices.Contains(r.names(v), c.Node) {
			m.Reason = fmt.Sprintf("CSR %s is pending: %s", c.Name, c.Reason)
		}
	}
	return m
}

// Standing gives its state, such as "installed, and not a node".
func (m Member) Standing() string {
	switch {
	case m.State == boot.StateInstalled && m.Node == NodeAbsent:
		return "installed, and not a node"
	case m.State == boot.StateInstalled && m.Node == NodeNotReady:
		return "installed, and its node is not Ready"
	}
	return string(m.State)
}

func (m Member) behind() bool {
	return !installed(m.State) || m.Node == NodeAbsent || m.Node == NodeNotReady
}

func (m Member) String() string {
	if m.Reason != "" {
		return fmt.Sprintf("%s is %s (%s; last step: %s)", m.Hostname, m.Standing(), m.Reason, m.LastStep)
	}
	return fmt.Sprintf("%s is %s (%s)", m.Hostname, m.Standing(), m.LastStep)
}

// explain adds the hosts that the cluster is waiting for.
func explain(found finding, bootstrapped bool, hosts []Member) finding {
	if found.step == StepPrepare {
		return found
	}
	needed := slices.DeleteFunc(slices.Clone(hosts), func(m Member) bool {
		return bootstrapped && m.Role == boot.RoleBootstrap || !bootstrapped && m.Role == boot.RoleWorker
	})
	behind := describe(needed, Member.behind)

	if bootstrapped && slices.Contains([]Step{StepAPI, StepControlPlane, StepEtcd}, found.step) {
		found.step = StepBootstrapComplete
	}
	if found.step == StepAPI {
		var missing []string
		for _, role := range []boot.Role{boot.RoleBootstrap, boot.RoleControlPlane} {
			if !slices.ContainsFunc(hosts, func(m Member) bool { return m.Role == role }) {
				missing = append(missing, string(role))
			}
		}
		switch {
		case len(missing) > 0:
			return finding{StepAssign, fmt.Sprintf("no host has the role %s (see `bootd assign`), and %s", strings.Join(missing, " or "), found.detail)}
		case slices.ContainsFunc(needed, func(m Member) bool { return !installed(m.State) }):
			return finding{StepInstall, behind}
		case behind == "":
			// The first API server runs there.
			behind = describe(needed, func(m Member) bool { return m.Role == boot.RoleBootstrap })
		}
	}
	if behind != "" {
		found.detail += "; " + behind
	}
	return found
}

func describe(hosts []Member, wanted func(Member) bool) string {
	var lines []string
	for _, m := range hosts {
		if wanted(m) {
			lines = append(lines, m.String())
		}
	}
	return strings.Join(lines, "; ")
}

// members gives this cluster's hosts: bootstrap, the control plane, workers. A
// replaced host has no role.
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
