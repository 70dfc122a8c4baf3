package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store/etcd"
)

// Kind is what an event is about.
type Kind string

// The kinds.
const (
	KindHealth    Kind = "health"
	KindPhase     Kind = "phase"
	KindOperation Kind = "operation"
	KindHost      Kind = "host"
	KindFailover  Kind = "failover"
)

// Event is one piece of news. It is built field by field, from what the API shows to any reader.
type Event struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// State is a verdict, a phase's name, an operation's state, for a host
	// held, stuck, failed or down, or for a group of boxes redundant or alone.
	State     string                `json:"state"`
	Text      string                `json:"text"`
	Cluster   string                `json:"cluster,omitempty"`
	Checks    []cluster.Check       `json:"checks,omitempty"`
	Operation string                `json:"operation,omitempty"`
	MAC       boot.MAC              `json:"mac,omitzero"`
	Hostname  string                `json:"hostname,omitempty"`
	Reasons   []condition.Condition `json:"reasons,omitempty"`
}

// Site is a site at one moment.
type Site struct {
	Clusters   []cluster.Status
	Operations []ops.Progress
	// Hosts has none without a profile or an install, as anyone can make more of those.
	Hosts []fleet.View
	// Group is nil without failover.
	Group *failover.Status
}

// observation is the state of one subject. A subject with nothing to tell has none.
type observation struct {
	// subject and state are stored. Each change of state is news.
	subject, state string
	// unknown means that the state cannot be seen now, so what was told stands.
	unknown bool
	// final is true of something that has ended, and so can be no blip.
	final bool
	event Event
}

// observe gives the group first, then clusters, then operations, then hosts.
func (s Site) observe() (all []observation) {
	if s.Group != nil {
		all = append(all, observeGroup(*s.Group))
	}
	for _, status := range s.Clusters {
		all = append(all, observeCluster(status)...)
	}
	for _, op := range s.Operations {
		if op.State != ops.Running {
			all = append(all, observeOperation(op))
		}
	}
	for _, v := range s.Hosts {
		if o := observeHost(v); o.state != "" || o.unknown {
			all = append(all, o)
		}
	}
	return all
}

// observeGroup runs on the active box. A change of that box is news too.
func observeGroup(group failover.Status) observation {
	state, rest := "alone", "and no other box is ready to take over"
	if slices.ContainsFunc(group.Boxes, func(box etcd.Box) bool { return box.Address != group.Self.Address && !box.FilesDiffer }) {
		state, rest = "redundant", "and another box is ready to take over"
	}
	event := Event{Kind: KindFailover, State: state, Text: fmt.Sprintf("bootd is active on %s, %s", group.Self, rest)}
	return observation{subject: "failover", state: state + " " + group.Self.Address.String(), event: event}
}

func observeCluster(status cluster.Status) (all []observation) {
	key, name := status.Dir+"/"+status.ClusterID, strings.TrimSpace("the cluster "+status.Name)
	for _, phase := range status.Phases {
		if phase.State != cluster.PhaseDone {
			continue
		}
		event := Event{Kind: KindPhase, State: string(phase.Name), Cluster: status.Name, Text: fmt.Sprintf("%s has finished the phase %s", name, phase.Name)}
		all = append(all, observation{subject: "phase/" + key + "/" + event.State, state: string(phase.State), final: true, event: event})
	}
	health := observation{
		subject: "health/" + key, state: string(status.Verdict) + " " + status.FailedNames(),
		event: Event{Kind: KindHealth, State: string(status.Verdict), Cluster: status.Name, Checks: status.Failed()},
	}
	switch status.Verdict {
	case cluster.VerdictHealthy:
		health.event.Text = name + " is healthy"
	case cluster.VerdictShutDown:
		health.event.Text = name + " is " + status.Detail
	case cluster.VerdictUnhealthy:
		health.event.Text = name + " is NOT healthy"
		for _, check := range status.Failed() {
			health.event.Text += fmt.Sprintf("; %s fails: %s", check.Name, check.Detail)
		}
	default:
		health.unknown = true
	}
	return append(all, health)
}

func observeOperation(op ops.Progress) observation {
	text := fmt.Sprintf("%s is %s", op.Title, op.State)
	if op.State == ops.Failed {
		text = op.Title + " has failed: " + op.Error
	}
	for _, step := range op.Steps {
		if step.State == ops.Stuck {
			text += ": " + step.Note
		}
	}
	event := Event{Kind: KindOperation, State: string(op.State), Operation: op.ID, Text: text}
	return observation{subject: "operation/" + op.ID, state: event.State, final: !op.Open(), event: event}
}

// expected has the reasons that are no trouble: the waits of every install, and what the operator has asked for.
var expected = []condition.Code{
	condition.WaitingForPeers, condition.WaitingForBootstrap,
	condition.Ordered, condition.InOperation, condition.EraseOrdered, condition.Erasing,
}

func observeHost(v fleet.View) observation {
	has := func(codes ...condition.Code) bool {
		return slices.ContainsFunc(v.Reasons, func(c condition.Condition) bool { return slices.Contains(codes, c.Code) })
	}
	alarming := slices.DeleteFunc(slices.Clone(v.Reasons), func(c condition.Condition) bool { return slices.Contains(expected, c.Code) })
	o := observation{subject: "host/" + v.MAC().String()}
	switch {
	case v.State == boot.StateFailed:
		o.state = "failed"
	case v.Stuck != nil:
		o.state = "stuck"
	case v.State == boot.StateHeld && len(alarming) > 0:
		o.state = "held"
	case has(condition.NodeNotReady, condition.NodeGone):
		o.state = "down"
	default:
		o.unknown = has(condition.NodeUnknown)
		return o
	}
	text := fmt.Sprintf("%s is %s: %s", cmp.Or(v.Hostname, v.MAC().String()), o.state, condition.Join(alarming))
	o.event = Event{Kind: KindHost, State: o.state, MAC: v.MAC(), Hostname: v.Hostname, Reasons: v.Reasons, Text: text}
	if v.Home != nil {
		o.event.Cluster = v.Home.Config.ClusterName()
	}
	return o
}
