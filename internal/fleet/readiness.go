package fleet

import (
	"fmt"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/timeline"
)

// DownNode is why a host is not a Ready node.
type DownNode struct {
	// Gone is true if the cluster has no node of its name. The rest is then zero.
	Gone bool
	// Condition is the node's Ready condition in words, and Since its last change.
	Condition string
	Since     time.Time
}

// isMember reports whether the host is installed to be in one of the site's clusters.
func (v View) isMember() bool {
	return v.State.Installed() && v.Role.Installs() && !v.Foreign && v.Home != nil
}

// noteReadiness puts on a host's timeline that its node has joined, gone down or
// come back. It needs f.mu.
func (f *Fleet) noteReadiness(in inputs, r *record) {
	if r.host.Installed == nil || in.home(r) == nil {
		return
	}
	facts, hostname := f.Facts(in.home(r)), r.host.Installed.Hostname
	down, isDown := facts.Down[hostname]
	last := f.opts.Timelines.Of(r.id()).LastOfNode()
	var kind timeline.Kind
	var text string
	switch {
	case facts.Ready[hostname] && last == "":
		kind, text = timeline.KindJoined, "joined the cluster as a Ready node"
	case facts.Ready[hostname] && last != timeline.KindJoined:
		kind, text = timeline.KindNodeReady, "its node is Ready again"
	case !isDown || last == "":
		return
	case down.Gone:
		kind, text = timeline.KindNodeGone, "its node is gone from the cluster"
	default:
		kind, text = timeline.KindNodeNotReady, "its node is no longer Ready: "+down.Condition
	}
	if kind != last && f.view(in, r).isMember() {
		f.opts.Timelines.Add(r.id(), kind, text)
	}
}

// nodeReason says what is amiss with the node of a host that has once joined, or is zero.
// For any other host it names the operation that it is in, unless there is more to say.
func (f *Fleet) nodeReason(v View) condition.Condition {
	joined := v.isMember() && v.Timeline.Joined()
	if op := v.Operation; op.ID != "" && (joined || len(v.Reasons) == 0) {
		return condition.New(condition.InOperation, op.Title+" is under way", fmt.Sprintf("follow it with `bootd operations %s --watch`", op.ID))
	}
	if !joined {
		return condition.Condition{}
	}
	facts, cfg := f.Facts(v.Home), v.Home.Config
	down, isDown := facts.Down[v.Hostname]
	switch {
	case facts.ShutDown:
		return condition.New(condition.ClusterShutDown, "its cluster is shut down", cfg.Command("startup")+" starts it")
	case !facts.UnreadSince.IsZero():
		return condition.New(condition.NodeUnknown, "its node may not be Ready, as the cluster's API has told nothing of it since "+moment(facts.UnreadSince),
			"see "+cfg.Command("status"))
	case !isDown:
		return condition.Condition{}
	case down.Gone:
		return condition.New(condition.NodeGone, "its node is gone from the cluster",
			fmt.Sprintf("`bootd reboot %[1]s` lets its kubelet register again; if it was meant to leave, run `bootd remove %[1]s`", v.Hostname))
	}
	cause := "its node is not Ready"
	if !down.Since.IsZero() {
		cause = "its node has not been Ready since " + moment(down.Since)
	}
	return condition.New(condition.NodeNotReady, fmt.Sprintf("%s (%s)", cause, down.Condition),
		fmt.Sprintf("see that the machine is on and connected, and read `journalctl -u kubelet` there; if it is dead, run `bootd replace %s` followed by the MAC of a spare", v.Hostname))
}

// Operation names an open operation.
type Operation struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
