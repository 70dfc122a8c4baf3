package cluster

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/lab/memstore"
	"github.com/bootd/bootd/profiles"
)

const updateCSRs = "update certificatesigningrequests"

// submit sends a request, and returns its manifest.
func (r *rig) submit(name string, s *csrCase) string {
	s.sign(r.t)
	s.APIVersion, s.Kind, s.Name = "certificates.k8s.io/v1", "CertificateSigningRequest", name
	manifest, err := json.Marshal(s.CSR)
	must(r.t, err)
	r.apply(string(manifest))
	return string(manifest)
}

// field returns a part of an object as the API has it, in JSON.
func (r *rig) field(manifest string, path ...string) func() string {
	return func() string {
		value, _, _ := unstructured.NestedFieldNoCopy(r.api.Get(manifest).Object, path...)
		text, _ := json.Marshal(value)
		return string(text)
	}
}

func (r *rig) awaitApproval(manifest string) {
	r.t.Helper()
	await(r.t, r.field(manifest, "status", "conditions"), strings.Contains, `"reason":"BootdApprove","status":"True","type":"Approved"`)
}

// pending returns the status's pending requests, as "name: reason; name: reason".
func (r *rig) pending() string {
	var all []string
	for _, csr := range r.Status().PendingCSRs {
		all = append(all, csr.Name+": "+csr.Reason)
	}
	return strings.Join(all, "; ")
}

func TestRightRequestsAreApprovedAndWrongOnesExplained(t *testing.T) {
	r := newRig(t, installedHost(boot.RoleWorker, "w0"))
	r.start()
	stranger, greedy := newCSRCase(clientSigner), newCSRCase(servingSigner)
	stranger.rename("w9")
	greedy.request.IPAddresses = append(greedy.request.IPAddresses, net.ParseIP("198.18.0.9"))
	r.submit("stranger", stranger)
	r.submit("greedy", greedy)
	r.submit("denied", newCSRCase(clientSigner).with("Denied"))
	r.submit("failed", newCSRCase(clientSigner).with("Failed"))
	r.awaitApproval(r.submit("client", newCSRCase(clientSigner).with("Other")))
	r.awaitApproval(r.submit("serving", newCSRCase(servingSigner)))

	const greedyReason = "the address 198.18.0.9 is not that of w0: if the node does have that, correct its profile or run `oc adm certificate approve greedy`; " +
		"if not, run `oc adm certificate deny greedy`"
	await(t, r.pending, strings.HasPrefix, "greedy: "+greedyReason+`; stranger: no host of this cluster is named "w9": if the machine is yours`)
	if reason := r.Status().Hosts[0].Reason; reason != "CSR greedy is pending: "+greedyReason {
		t.Errorf("the host's reason is %q", reason)
	}
	r.awaitPasses()
	if approved, warned := r.log.count("approved a CSR"), r.log.count("is left pending"); approved != 2 || warned != 2 {
		t.Errorf("the log has %d approvals and %d warnings", approved, warned)
	}

	// A request is judged again when the hosts change.
	r.fleet.edit(func() { r.fleet.hosts = append(r.fleet.hosts, installedHost(boot.RoleWorker, "w9")) })
	await(t, r.pending, equal, "greedy: "+greedyReason)
}

func TestTheSettingsCanLeaveRequestsToTheOperator(t *testing.T) {
	for want, change := range map[string]func(*rig){
		"`cluster.approve_csrs` is off":       func(r *rig) { r.Config.Cluster.ManualCSRs = true },
		"bootd.yaml has no `cluster` section": func(r *rig) { r.Config.Cluster = nil },
	} {
		r := newRig(t, installedHost(boot.RoleControlPlane, "w0"))
		r.place(r.api, "198.18.0.21")
		change(r)
		r.submit("client", newCSRCase(clientSigner))
		stop := r.start()
		await(t, r.pending, equal, "client: it matches its host, but "+want+": run `oc adm certificate approve client`")
		stop()
		if r.api.Requests(updateCSRs) > 0 {
			t.Errorf("it approved, although %s", want)
		}
	}
}

func TestAStandbyShowsRequestsAndChangesNothing(t *testing.T) {
	r := newRig(t, withProfile(installedHost(boot.RoleWorker, "w0"), gpuProfile))
	shared := &memstore.Shared{Backend: &r.fleet.disk}
	shared.Standby.Store(true)
	r.fleet.open(shared)
	r.Registry = r.fleet.registry
	const node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w0"}}`
	r.apply(node)
	r.submit("serving", newCSRCase(servingSigner))
	r.start()
	await(t, r.pending, strings.HasPrefix, "serving: it matches its host, and is for the active box to approve")
	r.awaitPasses()
	if approvals, taints := r.api.Requests(updateCSRs), r.field(node, "spec", "taints")(); approvals > 0 || taints != "null" {
		t.Errorf("it made %d approvals, and the Node has the taints %s", approvals, taints)
	}
}

func TestABoxWhoseFilesDifferApprovesAndLeavesNodesAlone(t *testing.T) {
	r := newRig(t, withProfile(installedHost(boot.RoleWorker, "w0"), gpuProfile))
	r.fleet.hold = condition.Condition{Code: condition.FilesDiffer}
	const node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w0"}}`
	taints := r.field(node, "spec", "taints")
	r.apply(node)
	r.start()
	r.awaitApproval(r.submit("serving", newCSRCase(servingSigner)))
	r.awaitPasses()
	if taints() != "null" {
		t.Errorf("the Node has the taints %s", taints())
	}
	r.fleet.edit(func() { r.fleet.hold = condition.Condition{} })
	await(t, taints, strings.Contains, "gpu")
}

func TestARefusedApprovalIsShownAndTriedAgain(t *testing.T) {
	r := newRig(t, installedHost(boot.RoleWorker, "w0"))
	r.api.Refuse(updateCSRs, http.StatusForbidden)
	request := r.submit("client", newCSRCase(clientSigner))
	r.start()
	await(t, r.pending, strings.HasPrefix, "client: it matches its host, but approving it failed: ")
	// A conflict is no fault: the request has changed, and is judged again.
	r.api.Refuse(updateCSRs, http.StatusConflict)
	await(t, r.pending, equal, "")
	r.api.Refuse(updateCSRs, 0)
	r.awaitApproval(request)
}

func TestNothingIsApprovedWhileAWatchIsBroken(t *testing.T) {
	for _, watch := range []string{"watch nodes", "watch certificatesigningrequests"} {
		r := newRig(t, installedHost(boot.RoleWorker, "w0"))
		r.api.Refuse(watch, http.StatusServiceUnavailable)
		request := r.submit("client", newCSRCase(clientSigner))
		stop := r.start()
		eventually(t, "both kinds are listed", func() bool {
			return r.api.Requests("watch nodes") > 0 && r.api.Requests("watch certificatesigningrequests") > 0
		})
		r.awaitPasses()
		if r.api.Requests(updateCSRs) > 0 {
			t.Errorf("it approved without its %s", watch)
		}
		r.api.Refuse(watch, 0)
		r.awaitApproval(request)
		stop()
	}
}

var gpuProfile = profiles.Profile{Labels: map[string]string{"pool": "gpu", "infra": ""}, Taints: []profiles.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}}}

func TestANodeGetsWhatItLacksAndKeepsTheRest(t *testing.T) {
	const theirs = `{"effect":"NoExecute","key":"gpu","timeAdded":"2026-05-01T12:00:00Z"}`
	const wantTaints = `[` + theirs + `,{"effect":"NoSchedule","key":"gpu","value":"yes"}]`
	node := func(ready, taints string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: w0, labels: {theirs: kept, pool: old}}, spec: {future: kept, taints: [%s]}, status: {%s}}", taints, conditions("Ready="+ready))
	}
	r := newRig(t, withProfile(installedHost(boot.RoleWorker, "w0"), gpuProfile))
	labels, taints := r.field(node("", ""), "metadata", "labels"), r.field(node("", ""), "spec", "taints")
	r.apply(node("False", theirs))
	r.start()
	await(t, taints, equal, wantTaints)
	if got := labels(); got != `{"pool":"old","theirs":"kept"}` {
		t.Errorf("before it is Ready, it has the labels %s", got)
	}

	r.apply(node("True", theirs+", {key: gpu, value: 'no', effect: NoSchedule}"))
	await(t, labels, equal, `{"infra":"","pool":"gpu","theirs":"kept"}`)
	await(t, taints, equal, wantTaints)
	await(t, r.field(node("", ""), "spec", "future"), equal, `"kept"`)

	r.awaitPasses()
	if n := r.log.count("gave a node its profile's labels and taints"); n != 2 {
		t.Errorf("it patched %d times", n)
	}
}

func TestOnlyNodesOfInstalledHostsAreChanged(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"no cluster section": func(r *rig) { r.Config.Cluster = nil },
		"no profile":         func(r *rig) { r.fleet.hosts[0].Profile = nil },
		"to be reinstalled":  func(r *rig) { r.fleet.hosts[0].State = boot.StatePending },
		"bootstrap":          func(r *rig) { r.fleet.hosts[0].Role = boot.RoleBootstrap },
		"another cluster's":  func(r *rig) { r.fleet.hosts[0].Foreign = true },
	} {
		r := newRig(t, withProfile(installedHost(boot.RoleWorker, "w0"), gpuProfile), installedHost(boot.RoleControlPlane, "cp0"))
		r.place(r.api, "198.18.0.21")
		change(r)
		r.apply(nodeObject("w0", "True"))
		stop := r.start()
		eventually(t, "the nodes are watched", func() bool { return r.api.Requests("watch nodes") > 0 })
		r.apply(nodeObject("cp0", "True"))
		await(t, r.fleet.readyHosts, strings.Contains, "cp0")
		r.awaitPasses()
		stop()
		if r.api.Requests("patch nodes") > 0 {
			t.Errorf("%s: the node was patched", name)
		}
	}
}

func TestARefusedPatchIsLoggedOnceAndTriedAgain(t *testing.T) {
	r := newRig(t, withProfile(installedHost(boot.RoleWorker, "w0"), gpuProfile))
	r.api.Refuse("patch nodes", http.StatusForbidden)
	r.apply(nodeObject("w0", "True"))
	r.start()
	eventually(t, "it keeps trying", func() bool { return r.api.Requests("patch nodes") > 3 })
	if n := r.log.count("cannot give w0 its labels and taints"); n != 1 {
		t.Errorf("it warned %d times", n)
	}
	r.api.Refuse("patch nodes", 0)
	await(t, r.field(nodeObject("w0", ""), "metadata", "labels", "pool"), equal, `"gpu"`)
}
