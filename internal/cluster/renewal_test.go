package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
)

const year = 365 * 24 * time.Hour

// newRenewal is the request of w0, a year after its install and a month after its last heartbeat.
func newRenewal(ready corev1.ConditionStatus) *csrCase {
	s := newCSRCase(clientSigner)
	s.age, s.node = year, nodeAt("w0", ready, time.Minute, time.Minute)
	s.CreationTimestamp.Time = installTime.Add(year)
	s.beat(30 * 24 * time.Hour)
	return s
}

func (s *csrCase) beat(ago time.Duration) {
	s.node.Status.Conditions[0].LastHeartbeatTime.Time = installTime.Add(s.age - ago)
}

func TestOnlyANodeThatIsDownMayRenew(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*csrCase)
		refusal string
	}{
		"not Ready":         {change: func(*csrCase) {}},
		"Ready, and silent": {change: func(s *csrCase) { s.node.Status.Conditions[0].Status = "True" }},
		"first night":       {change: func(s *csrCase) { s.age = 23 * time.Hour; s.beat(9 * time.Hour) }},
		"Ready":             {func(s *csrCase) { s.node.Status.Conditions[0].Status = "True"; s.beat(6 * time.Minute) }, "Ready node"},
		"no node":           {func(s *csrCase) { s.node = nil }, "over 24 h ago"},
		"unknown":           {func(s *csrCase) { s.rename("w1") }, "no host"},
		"replaced":          {func(s *csrCase) { s.host.Role, s.host.Hostname = "", "" }, "no host"},
		"adopted":           {func(s *csrCase) { s.host.Host.Installed.Adopted = true }, "did not write"},
		"ordered":           {func(s *csrCase) { s.host.Host.Order = &host.Order{Unconfirmed: true} }, "to be reinstalled"},
		"made in advance":   {func(s *csrCase) { s.CreationTimestamp.Time = installTime.Add(year / 2) }, "still had a certificate"},
		"other requester":   {func(s *csrCase) { s.Spec.Username = "system:node:w1" }, "requester is"},
	} {
		s := newRenewal("Unknown")
		c.change(s)
		err := s.validate(t)
		if _, renewal := errors.AsType[renewalError](err); renewal != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func (r *rig) applyNode(node *corev1.Node) {
	node.APIVersion, node.Kind = "v1", "Node"
	manifest, err := json.Marshal(node)
	must(r.t, err)
	r.apply(string(manifest))
}

func (r *rig) changeDowntime(change func(*Downtime)) {
	must(r.t, r.Registry.ChangeDowntime(r.t.Context(), r.fleet.Site().Cluster, change))
}

func TestARenewalNeedsTheWindowAndASilentLease(t *testing.T) {
	r, s, now := newRig(t, installedHost(boot.RoleWorker, "w0")), newRenewal("True"), installTime.Add(year)
	lease := func(renewed time.Time) {
		r.apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: w0, namespace: kube-node-lease}, spec: {renewTime: '" + renewed.Format(time.RFC3339Nano) + "'}}")
	}
	r.fleet.now = now
	r.applyNode(s.node)
	lease(now.Add(-time.Hour))
	request := r.submit("renewal", s)
	r.start()
	const closed = "renewal: w0 has joined already, and is down: if its certificate ran out while it was off, run `bootd cluster approve`"
	// The second has ended, and the third is what a clock that was set back leaves.
	for _, until := range []time.Time{{}, now, now.Add(24 * time.Hour)} {
		r.changeDowntime(func(d *Downtime) { d.ApproveUntil = until })
		r.awaitPasses()
		await(t, r.pending, equal, closed)
	}
	lease(now)
	await(t, r.pending, equal, "renewal: w0 is a Ready node already: the node does not need it, so run `oc adm certificate deny renewal`")
	r.changeDowntime(func(d *Downtime) { d.ApproveUntil = now.Add(time.Minute) })
	r.awaitPasses()
	if r.api.Requests(updateCSRs) > 0 || r.Status().ApprovingUntil.IsZero() {
		t.Fatalf("a running node's request was approved, or the status has no window: %+v", r.Status())
	}
	lease(now.Add(-time.Hour))
	r.awaitApproval(request)
}

func TestTheWindowApprovesNothingWithApproveCSRsOff(t *testing.T) {
	r, s := newRig(t, installedHost(boot.RoleWorker, "w0")), newRenewal("Unknown")
	r.fleet.now, r.Config.Cluster.ManualCSRs = installTime.Add(year), true
	r.changeDowntime(func(d *Downtime) { d.ApproveUntil = installTime.Add(year + time.Minute) })
	r.applyNode(s.node)
	r.submit("renewal", s)
	r.start()
	await(t, r.pending, strings.HasSuffix, "is off: run `oc adm certificate approve renewal`")
}

func TestTheControlPlanesRequestsComeFirst(t *testing.T) {
	m := membership{hosts: []fleet.View{installedHost(boot.RoleControlPlane, "cp0"), installedHost(boot.RoleWorker, "w0")}}
	csrs := map[string]*kube.CSR{}
	for i, name := range append(slices.Repeat([]string{"w0"}, 20), "cp0") {
		s := newCSRCase(clientSigner)
		s.rename(name)
		s.sign(t)
		s.Name = name
		csrs[fmt.Sprint(i)] = &s.CSR
	}
	if all := m.pendingInTurn(csrs); len(all) != len(csrs) || all[0].Name != "cp0" {
		t.Errorf("of %d requests the first is %s's", len(all), all[0].Name)
	}
}

func TestAShutdownEndsOnceTheOperatorHasUncordonedARunningNode(t *testing.T) {
	r, s := newRig(t, installedHost(boot.RoleWorker, "w0")), newRenewal("True")
	r.changeDowntime(func(d *Downtime) {
		d.Shutdown, d.Cordoned = &Shutdown{Since: installTime.Add(year - time.Hour)}, []string{"w0"}
	})
	r.applyNode(s.node)
	r.start()
	r.awaitReady("w0")
	s.beat(0)
	s.node.Spec.Unschedulable = true
	r.applyNode(s.node)
	r.awaitPasses()
	r.api.Stop()
	r.awaitReady("")
	if status := r.Status(); status.Shutdown == nil || status.Hosts[0].Node != "" {
		t.Fatalf("the status is %+v", status)
	}
	s.node.Spec.Unschedulable = false
	r.applyNode(s.node)
	r.api.Start()
	eventually(t, "the shutdown ends", func() bool { return !r.fleet.facts().ShutDown && len(r.fleet.facts().Downtime.Cordoned) == 0 })
}
