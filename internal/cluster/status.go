package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
)

// Step is what a cluster is waiting for.
type Step string

// The steps, in order.
const (
	StepSettings          Step = "settings"
	StepAssign            Step = "assign"
	StepPrepare           Step = "prepare"
	StepInstall           Step = "install"
	StepAPI               Step = "api"
	StepControlPlane      Step = "control-plane"
	StepEtcd              Step = "etcd"
	StepHandover          Step = "handover"
	StepLentHost          Step = "lent-host"
	StepBootstrapComplete Step = "bootstrap-complete"
	StepOperators         Step = "operators"
	StepConsole           Step = "console"
	StepInstallComplete   Step = "install-complete"
)

// Status is how far a cluster has come, and how it is now.
type Status struct {
	// Name is that in the settings, if they have one.
	Name string `json:"name,omitempty"`
	// Dir is where its files are, from the site directory.
	Dir                  string    `json:"dir"`
	ClusterID            string    `json:"cluster_id"`
	Phase                PhaseName `json:"phase"`
	BootstrapComplete    bool      `json:"bootstrap_complete"`
	BootstrapCompletedAt time.Time `json:"bootstrap_completed_at,omitzero"`
	InstallComplete      bool      `json:"install_complete"`
	InstallCompletedAt   time.Time `json:"install_completed_at,omitzero"`
	Step                 Step      `json:"step"`
	// Summary says what the step waits for. Detail is that, and then each host of Behind.
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// Next is what the operator must do before the cluster can go on, if anything.
	Next condition.Condition `json:"next,omitzero"`
	// Behind has the hosts in trouble, and then the others that the cluster waits for.
	Behind      []boot.MAC   `json:"behind"`
	Phases      []Phase      `json:"phases"`
	Hosts       []Member     `json:"hosts"`
	PendingCSRs []PendingCSR `json:"pending_csrs"`
	// Shutdown is nil unless the cluster is down on purpose.
	Shutdown *Shutdown `json:"shutdown,omitempty"`
	// ApprovingUntil is zero unless the renewal window is open.
	ApprovingUntil time.Time `json:"approving_until,omitzero"`
	// PendingCSRsUnreadable is true while the API does not list them, after it has once
	// answered. PendingCSRs then has those that were last seen.
	PendingCSRsUnreadable bool `json:"pending_csrs_unreadable,omitempty"`
	// APIURL is the kubeconfig's, and APIAddress the one in the settings or the single node's.
	APIURL     string     `json:"api_url,omitempty"`
	APIAddress netip.Addr `json:"api_address,omitzero"`
	Health
}

// NodeState is what the API last said of a host's node. It is empty until the
// API has answered, and for the bootstrap host.
type NodeState string

// The states of a node.
const (
	NodeAbsent   NodeState = "absent"
	NodeNotReady NodeState = "not-ready"
	NodeReady    NodeState = "ready"
	// NodeUnknown was Ready when the API last told of it.
	NodeUnknown NodeState = "unknown"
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
	// Trouble is true if it will not get on without the operator, or an install of it has failed.
	Trouble bool `json:"trouble,omitempty"`
	Stuck   bool `json:"stuck,omitempty"`
	// Ordered is true while an order to reinstall is open.
	Ordered bool `json:"ordered,omitempty"`
	// Operation is the open one that it is in.
	Operation fleet.Operation `json:"operation,omitzero"`
	// LastStep is the last entry of its timeline, and LastSeen that entry's time.
	LastStep string    `json:"last_step"`
	LastSeen time.Time `json:"last_seen,omitzero"`
}

// Status joins the hosts' timelines with the API's latest answers.
func (w *Watcher) Status() Status {
	c := w.current()
	m, _ := c.membership()
	status := Status{Name: c.config.ClusterName(), Dir: c.config.Cluster.Dir(), ClusterID: c.files.ID, Behind: []boot.MAC{}, Hosts: []Member{}, PendingCSRs: *c.pendingCSRs.Load()}
	m.unread = !c.Registry.Of(c.files).UnreadSince.IsZero()
	for _, v := range m.hosts {
		status.Hosts = append(status.Hosts, m.member(v, status.PendingCSRs))
	}
	if c.client != nil {
		status.APIURL = c.client.URL
	}
	if c.config.Cluster != nil {
		status.APIAddress = c.orSingleNode(c.config.Cluster.APIAddress)
	}
	// The probe records a milestone before it moves on, so in this order the step
	// is never ahead of the milestones.
	p := *c.progress.Load()
	recorded := c.milestones()
	status.InstallCompletedAt, status.InstallComplete = recorded[installComplete]
	status.BootstrapCompletedAt, status.BootstrapComplete = recorded[BootstrapComplete]
	status.Phases, status.Phase = phases(recorded, w.Now())
	status.Health = c.health(status.InstallComplete)
	status.PendingCSRsUnreadable = recorded.hasAnswered() && (m.unread || !c.csrsRead.Load())

	if status.InstallComplete {
		p = progress{completed.step, completed.detail + ", and " + status.summary()}
	}
	now := explain(p, status.BootstrapComplete, c.files.InPlace != nil, status.Hosts)
	if c.client == nil && !status.InstallComplete {
		now = beforeKubeconfig(w.Fleet.Site(), c.clientErr)
	}
	downtime := c.Registry.Of(c.files).Downtime
	status.Shutdown = downtime.Shutdown
	if status.Shutdown != nil {
		next := condition.New(condition.ClusterShutDown, status.Shutdown.String(), c.config.Command("startup")+" starts it")
		now = standing{progress: progress{now.step, next.Cause + "; " + next.Cure}, next: next}
	}
	status.Step, status.Summary, status.Detail, status.Next = now.step, now.detail, now.String(), now.next
	for _, m := range now.behind {
		status.Behind = append(status.Behind, m.MAC)
	}
	if downtime.windowOpen(w.Now()) {
		status.ApprovingUntil = downtime.ApproveUntil
	}
	return status
}

// member describes a host. An installed host gets the reason of its newest pending
// CSR, if it has none of its own but that its node is down.
func (m membership) member(v fleet.View, pending []PendingCSR) Member {
	member := Member{MAC: v.MAC(), Hostname: v.Hostname, Role: v.Role, IP: v.Address, State: v.State, Reason: v.Reason(), Operation: v.Operation, LastStep: "not seen yet"}
	member.Stuck, member.Ordered = v.Stuck != nil, v.Host.Ordered()
	member.Trouble = v.State == boot.StateFailed || member.Stuck || slices.ContainsFunc(v.Reasons, isTrouble)
	if len(v.Timeline) > 0 {
		last := v.Timeline[len(v.Timeline)-1]
		member.LastStep, member.LastSeen = last.Text, last.Time
	}
	if m.nodes != nil && v.Role != boot.RoleBootstrap {
		member.Node = m.nodeState(m.nodeOf(v))
	}
	unexplained := len(v.Reasons) == 0 || v.Reasons[0].Code == condition.NodeNotReady || v.Reasons[0].Code == condition.NodeGone
	for _, csr := range pending {
		if unexplained && v.State == boot.StateInstalled && slices.Contains(m.nodeNames(v.Hostname), csr.Node) {
			member.Reason = fmt.Sprintf("CSR %s is pending: %s", csr.Name, csr.Reason)
			member.Trouble = true
		}
	}
	return member
}

func (m membership) nodeState(node *corev1.Node) NodeState {
	switch {
	case node == nil:
		return NodeAbsent
	case isReady(node) && m.unread:
		return NodeUnknown
	case isReady(node):
		return NodeReady
	}
	return NodeNotReady
}

// Standing gives its state, such as "installed, and not a node".
func (m Member) Standing() string {
	switch {
	case m.State == boot.StateInstalled && m.Node == NodeAbsent:
		return "installed, and not a node"
	case m.State == boot.StateInstalled && m.Node == NodeNotReady:
		return "installed, and its node is not Ready"
	case m.State == boot.StateJoined && m.Node == NodeUnknown:
		return "joined, when last seen"
	}
	return string(m.State)
}

// behind reports whether the cluster may be waiting for this host.
func (m Member) behind() bool {
	return !m.State.Installed() || m.Node == NodeAbsent || m.Node == NodeNotReady
}

func (m Member) String() string {
	if m.Reason != "" {
		return fmt.Sprintf("%s is %s (%s; last step: %s)", m.Hostname, m.Standing(), m.Reason, m.LastStep)
	}
	return fmt.Sprintf("%s is %s (%s)", m.Hostname, m.Standing(), m.LastStep)
}
