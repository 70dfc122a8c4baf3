package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/profiles"
)

func TestPhasesFollowEachOther(t *testing.T) {
	for _, c := range []struct {
		seconds map[Milestone]int
		want    string
	}{
		{nil, "inventory: active 0, waiting 0, waiting 0, waiting 0, waiting 0, waiting 0"},
		{map[Milestone]int{prepared: 0, released: 10, apiAnswered: 30}, "control-plane: done 10, done 20, active 70, waiting 0, waiting 0, waiting 0"},
		{
			map[Milestone]int{prepared: 0, released: 10, apiAnswered: 30, BootstrapComplete: 40, installComplete: 50},
			"workers: done 10, done 20, done 10, active 60, waiting 0, waiting 0",
		},
		{
			map[Milestone]int{prepared: 0, released: 10, apiAnswered: 30, BootstrapComplete: 40, installComplete: 50, allJoined: 60, reportPassed: 65},
			"report: done 10, done 20, done 10, done 20, done 0, done 5",
		},
	} {
		recorded := Milestones{}
		for m, s := range c.seconds {
			recorded[m] = installTime.Add(time.Duration(s) * time.Second)
		}
		all, current := phases(recorded, installTime.Add(100*time.Second))
		var parts []string
		for _, p := range all {
			parts = append(parts, fmt.Sprint(p.State, " ", p.Seconds))
		}
		if got := string(current) + ": " + strings.Join(parts, ", "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestHostsEndTheirPhases(t *testing.T) {
	bootstrap, cp := installedHost(boot.RoleBootstrap, "b"), installedHost(boot.RoleControlPlane, "cp0")
	held, joined := cp, cp
	held.State, joined.State = boot.StateHeld, boot.StateJoined
	reused := withProfile(bootstrap, profiles.Profile{Then: boot.RoleWorker})
	for name, c := range map[string]struct {
		hosts        []fleet.View
		bootstrapped bool
		want         []Milestone
	}{
		"no bootstrap":      {[]fleet.View{cp}, false, []Milestone{prepared}},
		"one held":          {[]fleet.View{bootstrap, cp, held}, false, []Milestone{prepared}},
		"still bootstraps":  {[]fleet.View{bootstrap, joined}, false, []Milestone{prepared, released}},
		"one only written":  {[]fleet.View{bootstrap, joined, cp}, true, []Milestone{prepared, released}},
		"a worker is to be": {[]fleet.View{reused, joined}, true, []Milestone{prepared, released}},
		"all joined":        {[]fleet.View{bootstrap, joined}, true, []Milestone{prepared, released, allJoined}},
	} {
		if got := hostMilestones(c.hosts, c.bootstrapped); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheHostThatIsBehindIsNamed(t *testing.T) {
	member := func(name string, role boot.Role, node NodeState) Member {
		return Member{Hostname: name, Role: role, State: boot.StateInstalled, Node: node, LastStep: "written"}
	}
	hosts := []Member{
		member("b", boot.RoleBootstrap, ""), member("cp0", boot.RoleControlPlane, NodeReady),
		member("cp1", boot.RoleControlPlane, NodeAbsent), member("w0", boot.RoleWorker, NodeNotReady),
	}
	held := Member{Hostname: "cp0", Role: boot.RoleControlPlane, State: boot.StateHeld, Reason: "its disk has data", LastStep: "booted"}
	const cp1 = "; cp1 is installed, and not a node (written)"
	for _, c := range []struct {
		step         Step
		bootstrapped bool
		hosts        []Member
		want         progress
	}{
		{StepAPI, false, hosts[:2], progress{StepAPI, "x; b is installed (written)"}},
		{StepAPI, false, hosts[1:], progress{StepAssign, "no host has the role bootstrap (see `bootd assign`), and x"}},
		{StepAPI, false, []Member{hosts[0], held}, progress{StepInstall, "waiting for bootstrap and the control plane to be installed; cp0 is held (its disk has data; last step: booted)"}},
		{StepControlPlane, false, hosts, progress{StepControlPlane, "x" + cp1}},
		{StepAPI, true, hosts, progress{StepBootstrapComplete, "x" + cp1 + "; w0 is installed, and its node is not Ready (written)"}},
	} {
		if got := explain(progress{c.step, "x"}, c.bootstrapped, false, c.hosts); got.step != c.want.step || got.String() != c.want.detail {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestTheStatusListsThisClustersHosts(t *testing.T) {
	seen := installedHost(boot.RoleWorker, "w1")
	seen.Timeline = timeline.Entries{{Text: "booted"}, {Time: installTime, Text: "written"}}
	foreign := installedHost(boot.RoleWorker, "foreign")
	foreign.Foreign = true
	r := newRig(t, seen, foreign, installedHost(boot.RoleWorker, "w0"), installedHost("", "replaced"),
		installedHost(boot.RoleControlPlane, "z"), installedHost(boot.RoleBootstrap, "b"))
	hosts := func() string {
		var all []string
		for _, m := range r.Status().Hosts {
			all = append(all, fmt.Sprintf("%s %s %s", m.Hostname, m.State, m.Node))
		}
		return strings.Join(all, ",")
	}
	if got := hosts(); got != "b installed ,z installed ,w0 installed ,w1 installed " {
		t.Errorf("before the API answers: %s", got)
	}
	if m := r.Status().Hosts[3]; m.LastStep != "written" || !m.LastSeen.Equal(installTime) {
		t.Errorf("w1 is %+v", m)
	}
	// A reinstall has left w0 with a node under each of its names.
	r.apply(nodeObject("z", "False"), nodeObject("w0", "Unknown"), nodeObject("w0.okd.bootd.invalid", "True"))
	r.start()
	await(t, hosts, equal, "b installed ,z installed not-ready,w0 joined ready,w1 installed absent")
}

func TestHistoryEndsTheBootstrapHostWithBootstrap(t *testing.T) {
	reused := withProfile(installedHost(boot.RoleBootstrap, "reused"), profiles.Profile{Then: boot.RoleWorker})
	reinstalled := installedHost(boot.RoleWorker, "w0")
	at := func(minutes int) time.Time { return installTime.Add(time.Duration(minutes) * time.Minute) }
	reinstalled.Timeline = timeline.Entries{
		{Time: at(-60), Kind: timeline.KindInstalled}, {Time: at(-50), Kind: timeline.KindJoined}, // in the cluster before
		{Time: at(1), Kind: timeline.KindGoAhead}, {Time: at(2), Kind: timeline.KindInstalled},
	}
	r := newRig(t, installedHost(boot.RoleBootstrap, "b"), reused, reinstalled)
	history := func() string {
		var text strings.Builder
		for _, h := range r.History() {
			fmt.Fprintf(&text, "%s:", h.Hostname)
			for _, s := range h.Spans {
				fmt.Fprintf(&text, " %s %s", s.Stage, s.From.Sub(installTime))
				if !s.To.IsZero() {
					fmt.Fprintf(&text, " to %s", s.To.Sub(installTime))
				}
			}
			text.WriteString("; ")
		}
		return text.String()
	}
	const others = "reused: starting 0s; w0: installing 1m0s to 2m0s starting 2m0s; "
	r.fleet.store(prepared)
	if got := history(); got != "b: starting 0s; "+others {
		t.Errorf("during bootstrap: %s", got)
	}
	r.fleet.now = at(20)
	r.fleet.store(BootstrapComplete)
	if got := history(); got != "b: starting 0s to 20m0s; "+others {
		t.Errorf("after bootstrap: %s", got)
	}
}
