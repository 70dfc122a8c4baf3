package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/fleet"
)

// installedRig has a healthy cluster whose install is complete. Its watcher does not run.
func installedRig(t *testing.T) *rig {
	r, _ := healthyRig(t)
	r.fleet.store(prepared, released, apiAnswered, BootstrapComplete, installComplete)
	return r
}

// awaitVerdict waits for a "verdict failed, checks" that starts with want.
func (r *rig) awaitVerdict(want string) {
	r.t.Helper()
	await(r.t, func() string {
		h := r.Status().Health
		if h.Healthy != (h.Verdict == VerdictHealthy) {
			r.t.Fatalf("the health is %+v", h)
		}
		return fmt.Sprint(h.Verdict, " ", h.FailedNames())
	}, strings.HasPrefix, want)
}

func (r *rig) pass(d time.Duration) { r.fleet.edit(func() { r.fleet.now = r.fleet.now.Add(d) }) }

func TestHealthFollowsTheCluster(t *testing.T) {
	r := installedRig(t)
	r.awaitVerdict("unknown")
	background(t, r.Run)
	r.awaitVerdict("healthy")
	eventually(t, "the last phase ends by itself", func() bool { return r.fleet.has(reportPassed) })

	// The clock stands still, so a node and the API each cause a check of their own.
	r.apply(nodeObject("w0", "False"))
	r.awaitVerdict("unhealthy nodes")
	eventually(t, "the fleet is told", func() bool { return r.fleet.facts().Down["w0"].Condition == "Ready=False" })
	r.apply(nodeObject("w0", "True"))
	r.awaitVerdict("healthy")
	r.awaitReady("cp0 w0")

	r.api.Stop()
	r.awaitVerdict("unhealthy api")
	eventually(t, "the node is unknown", func() bool { return r.Status().Hosts[1].Node == NodeUnknown })
	status := r.Status()
	if !status.PendingCSRsUnreadable || !strings.Contains(status.Detail, "NOT healthy") || status.Version != "4.19.0" || status.ConsoleURL == "" || status.APIURL == "" {
		t.Errorf("without the API the status is %+v", status)
	}
	if node := r.report().Nodes[0].Node; node != NodeUnknown {
		t.Errorf("without the API the report has a node that is %s", node)
	}
	r.api.Start()
	r.awaitVerdict("healthy")
	eventually(t, "all is read again", func() bool { return r.Status().Hosts[1].Node == NodeReady && !r.Status().PendingCSRsUnreadable })

	r.apply(operatorObject("dns", "False", "True"))
	r.pass(checkInterval)
	r.awaitVerdict("unhealthy operators")
	if at := r.Status().CheckedAt; !at.Equal(installTime.Add(checkInterval)) {
		t.Errorf("it was checked at %s", at)
	}

	r.api.Delete(nodeObject("w0", ""))
	eventually(t, "the node is gone", func() bool { return r.fleet.facts().Down["w0"].Gone })
	r.setFiles("first", "{")
	r.awaitVerdict("unhealthy api")
	eventually(t, "nothing is read without a kubeconfig", func() bool { return !r.fleet.facts().UnreadSince.IsZero() })
}

func TestChecksRestBetweenRuns(t *testing.T) {
	r := installedRig(t)
	background(t, r.Run)
	eventually(t, "a check has seen the nodes watched", func() bool {
		last := r.current().lastCheckup.Load()
		return last != nil && last.seen.live
	})
	runs := r.api.Requests("list machineconfigpools")
	r.pass(confirmInterval - time.Second)
	r.awaitPasses()
	if more := r.api.Requests("list machineconfigpools") - runs; more > 0 {
		t.Errorf("the checks ran %d more times", more)
	}
}

func TestAnOldCheckIsNoVerdict(t *testing.T) {
	for _, jump := range []time.Duration{staleAfter + time.Second, -time.Hour} {
		r := installedRig(t)
		stop := background(t, r.Run)
		r.awaitVerdict("healthy")
		stop()
		r.pass(jump)
		if h := r.Status().Health; h.Healthy || h.Verdict != VerdictUnknown || len(h.Checks) > 0 || !h.CheckedAt.Equal(installTime) {
			t.Errorf("after %s the health is %+v", jump, h)
		}
	}
}

func TestAnOpenWatchDoesNotHideThatTheAPIFails(t *testing.T) {
	r := installedRig(t)
	background(t, r.Run)
	r.awaitReady("cp0 w0")
	r.api.Refuse("list nodes", http.StatusInternalServerError)
	r.report()
	r.awaitVerdict("unhealthy nodes")
	eventually(t, "the node is unknown", func() bool { return r.Status().Hosts[1].Node == NodeUnknown })
}

func TestReportsTakeTurnsAndAnAbandonedOneCountsForNothing(t *testing.T) {
	r := installedRig(t)
	c := r.newController(r.fleet.Site())
	r.running.Store(c)
	r.report()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		if _, err := r.Report(ctx); !errors.Is(err, context.Canceled) || !r.Status().Healthy {
			t.Fatalf("got %v, and %+v", err, r.Status().Health)
		}
	}

	c.checking <- struct{}{}
	before := r.api.Requests("list nodes")
	waiting, giveUp := context.WithTimeout(t.Context(), 20*testInterval)
	defer giveUp()
	if _, err := r.Report(waiting); err == nil || r.api.Requests("list nodes") != before {
		t.Error("a report ran beside another")
	}
}

func TestANodeInAnOperationSaysSo(t *testing.T) {
	r := installedRig(t)
	r.fleet.hosts[2].Operation = fleet.Operation{ID: "abc", Title: "the removal of w0"}
	r.apply(strings.Replace(nodeObject("w0", "True"), "spec: {}", "spec: {unschedulable: true}", 1))
	if got := verdict(r.report()); got != "nodes failed: w0: it is cordoned, while the removal of w0 is under way" || r.Status().Hosts[2].Operation.ID != "abc" {
		t.Errorf("got %s", got)
	}
}

func TestAClusterThatIsShutDownIsNotHealthy(t *testing.T) {
	r := installedRig(t)
	background(t, r.Run)
	r.awaitVerdict("healthy")
	must(t, r.Registry.ChangeDowntime(t.Context(), r.fleet.Site().Cluster, func(d *Downtime) { d.Shutdown = &Shutdown{Since: installTime} }))
	r.awaitVerdict("shut-down")
	r.api.Stop()
	r.awaitReady("")
	if down := r.fleet.facts().Down; len(down) > 0 || len(r.Status().Failed()) > 0 {
		t.Errorf("it counts as a fault: %v, %v", down, r.Status().Failed())
	}
}

func TestTheEtcdOperatorJudgesAMemberThatGivesNoAnswer(t *testing.T) {
	r := installedRig(t)
	subnet := fmt.Sprintf("127.215.%d.", os.Getpid()%256)
	r.api.ServeEtcd(subnet, "e0", "e1", "e2")
	// A firewall hides the third.
	for _, address := range []string{subnet + "1:2379", subnet + "2:2379"} {
		r.network.Store(address, address)
	}
	wantCheck := func(want string) {
		t.Helper()
		if got := verdict(r.report()); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	r.apply(etcdMembers("3 members are available", "False"))
	wantCheck("etcd warning: bootd gets no answer from e2, but the etcd operator last found every member healthy")
	for _, status := range []string{etcdMembers("2 of 3 members are available, e2 is unhealthy", "True"), etcdObject("EtcdBootstrapMemberRemoved=True")} {
		r.apply(status)
		wantCheck("etcd failed: 2 of 3 members are healthy, and not e2")
	}
}
