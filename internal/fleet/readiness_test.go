package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/timeline"
)

func TestANodeThatGoesDownHasAReasonAndATimeline(t *testing.T) {
	s, m := withW1(t)
	since := time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	ready := fleet.ClusterFacts{Ready: map[string]bool{"w1": true}}
	notReady := fleet.ClusterFacts{Down: map[string]fleet.DownNode{"w1": {Condition: "Ready=False: no network", Since: since}}}
	gone := fleet.ClusterFacts{Down: map[string]fleet.DownNode{"w1": {Gone: true}}}
	for i, c := range []struct {
		facts fleet.ClusterFacts
		entry timeline.Kind
		code  condition.Code
		cause string
	}{
		// A host that has yet to join has not gone down.
		{facts: gone},
		{facts: notReady},
		{facts: ready, entry: timeline.KindJoined},
		{notReady, timeline.KindNodeNotReady, condition.NodeNotReady, "its node has not been Ready since 2026-05-01 12:00:00 UTC (Ready=False: no network)"},
		{gone, timeline.KindNodeGone, condition.NodeGone, "its node is gone from the cluster"},
		{facts: ready, entry: timeline.KindNodeReady},
		{fleet.ClusterFacts{Ready: ready.Ready, UnreadSince: since}, "", condition.NodeUnknown,
			"its node may not be Ready, as the cluster's API has told nothing of it since 2026-05-01 12:00:00 UTC"},
		{fleet.ClusterFacts{ShutDown: true, UnreadSince: since}, "", condition.ClusterShutDown, "its cluster is shut down"},
		// Nothing is known just after a restart.
		{facts: fleet.ClusterFacts{}},
		{facts: ready},
	} {
		before := len(m.View().Timeline)
		s.Fleet.UseFacts(c.facts)
		for range 2 {
			s.Must(s.Fleet.Review(t.Context()))
		}
		v := m.View()
		added := v.Timeline[before:]
		if len(added) != min(1, len(c.entry)) || slices.ContainsFunc(added, func(e timeline.Entry) bool { return e.Kind != c.entry || e.Repeats > 0 }) {
			t.Errorf("step %d added %+v", i, added)
		}
		if reason := append(v.Reasons, condition.Condition{})[0]; reason.Code != c.code || reason.Cause != c.cause {
			t.Errorf("step %d gave %+v", i, v.Reasons)
		}
	}

	s.Fleet.UseFacts(notReady)
	s.Fleet.UseOperation(fleet.Operation{ID: "abc", Title: "the removal of w1"})
	if got := m.View().Reason(); got != "the removal of w1 is under way: follow it with `bootd operations abc --watch`" {
		t.Errorf("in an operation the reason is %q", got)
	}
}
