//go:build real

package okd_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/okd"
)

// TestThreeAndTwo holds the cluster in each phase until bootd has been killed in it.
func TestThreeAndTwo(t *testing.T) {
	r := newRig(t)
	r.rack.Hold(okd.StartAPI, okd.CompleteBootstrap, okd.ShowEtcd, okd.JoinWorkers, okd.SettleOperators)
	spare, cp0, cp1, cp2, worker := r.machine(""), r.machine(""), r.machine(""), r.machine(""), r.machine("")
	all := []*okd.Machine{spare, cp0, cp1, cp2, worker}
	for _, m := range all {
		m.PowerOn()
	}
	r.await("discovered", all...)
	r.must(r.rack.Assign(spare, "{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}"))
	r.must(r.rack.Assign(cp0, controlPlane(0)))
	r.must(r.rack.Assign(cp1, controlPlane(1)))
	r.must(r.rack.Assign(worker, `{role: worker, hostname: worker0, ip: 198.18.0.21, labels: {example.com/rack: r1}, taints: "slow=disks:PreferNoSchedule"}`))
	// A host that lacks its disk holds the rest, and so keeps the cluster in its first phase.
	r.must(r.rack.Assign(cp2, "{role: control-plane, hostname: cp2, ip: 198.18.0.13, disk: {serial: NONE}}"))
	r.run("cluster prepare --no-images")
	r.must(r.rack.Bootd.AwaitReason(r.ctx, "spare", "bootstrap and the control plane start together, and cp2 is held"))
	bootstrapWait, installWait := r.wait("bootstrap-complete"), r.wait("install-complete")
	r.killIn("inventory")
	r.await("held", spare, cp0, cp1, worker)

	r.must(r.rack.Assign(cp2, controlPlane(2)))
	r.eventually("a first write", func() bool { return spare.Writes()+cp0.Writes()+cp1.Writes()+cp2.Writes() > 0 })
	r.killIn("bootstrap")
	r.await("installed", spare, cp0, cp1, cp2)

	r.rack.Release(okd.StartAPI)
	r.killIn("control-plane")
	r.await("joined", cp0, cp1, cp2)
	r.await("held", worker)
	equal(r, "writes to the worker before bootstrap is complete", worker.Writes(), 0)
	equal(r, "bootstrap_complete before the API says so", r.status().BootstrapComplete, false)

	r.rack.Release(okd.CompleteBootstrap)
	r.eventually("the hand-over", func() bool { return r.status().Step != "control-plane" })
	equal(r, "the step while the etcd operator's object is missing", r.status().Step, "etcd")
	r.rack.Release(okd.ShowEtcd)
	r.ends(bootstrapWait)
	r.eventually("both workers' writes", func() bool { return worker.Writes() == 1 && spare.Writes() == 2 })
	r.killIn("workers")
	equal(r, "bootstrap_complete after a restart", r.status().BootstrapComplete, true)

	r.rack.Release(okd.JoinWorkers)
	r.await("joined", all...)
	r.killIn("sanity")
	equal(r, "install_complete while operators progress", r.status().InstallComplete, false)

	r.rack.Release(okd.SettleOperators)
	r.ends(installWait)
	r.killIn("report")
	r.await("joined", all...)
	equal(r, "the nodes", r.cleanReport(), `cp0 joined [control-plane master] [198.18.0.11]
cp1 joined [control-plane master] [198.18.0.12]
cp2 joined [control-plane master] [198.18.0.13]
spare joined [worker] [198.18.0.10]
worker0 joined [worker] [198.18.0.21]`)
	equal(r, "routers", r.rack.Routers(), 2)
	r.checkReportContents()
	for i, want := range []int{2, 1, 1, 1, 1} {
		equal(r, "writes to "+all[i].MAC.String(), all[i].Writes(), want)
	}
	r.eventually("worker0's label", func() bool { return r.node("worker0").Labels["example.com/rack"] == "r1" })
	equal(r, "worker0's taints", fmt.Sprint(r.node("worker0").Taints), "[slow=disks:PreferNoSchedule]")
	equal(r, "spare's label", r.node("spare").Labels["example.com/rack"], "")

	r.wrongCSRsStayPending(worker)
	r.degradedOperatorFailsTheReport()
}

func (r *rig) killIn(phase string) {
	r.Helper()
	r.eventually("the phase "+phase, func() bool { return r.status().Phase == phase })
	r.step("killing bootd in the phase " + phase)
	r.rack.Bootd.Kill()
	r.must(r.rack.Bootd.Serve(r.ctx))
	equal(r, "the phase after a restart", r.status().Phase, phase)
}

// wait starts a wait, and returns once it has heard from bootd.
func (r *rig) wait(goal string) *lab.Program {
	r.Helper()
	program, err := r.rack.Start(strings.Fields("cluster wait " + goal)...)
	r.must(err)
	_, err = program.Expect(r.ctx, "phase")
	r.must(err)
	return program
}

func (r *rig) ends(wait *lab.Program) {
	r.Helper()
	status, lines, err := wait.Wait(r.ctx)
	r.must(err)
	equal(r, "the exit status after "+lines[len(lines)-1], status, 0)
}

func (r *rig) checkReportContents() {
	rep, text := r.report()
	equal(r, "schema_version", rep.SchemaVersion, 1)
	equal(r, "version", rep.Version, installer.Release)
	equal(r, "phases", fmt.Sprint(rep.Phases), "[{inventory done} {bootstrap done} {control-plane done} {workers done} {sanity done} {report done}]")
	matches(r, "what needs the box", fmt.Sprint(rep.Checks[10]), `^\{independence warning .*the API and every route.*worker0 would have no address.*no DNS server.*clocks`)
	password, err := os.ReadFile(filepath.Join(r.rack.Bootd.Dir, "cluster/auth/kubeadmin-password"))
	r.must(err)
	text += r.run("cluster report")
	for _, secret := range []string{string(password), "PRIVATE KEY", "/install/"} {
		equal(r, "the report has "+secret, strings.Contains(text, secret), false)
	}
}

func (r *rig) wrongCSRsStayPending(worker *okd.Machine) {
	r.step("sending wrong CSRs")
	own := net.IP{198, 18, 0, 21}
	changed := func(request okd.Request, change func(*okd.Request)) okd.Request {
		change(&request)
		return request
	}
	reasons := map[string]string{}
	for reason, request := range map[string]okd.Request{
		`no host .* "stranger"`:              okd.ClientRequest("stranger"),
		`cp0 is a Ready node already`:        okd.ClientRequest("cp0"),
		`address 198.18.0.11 is not`:         okd.ServingRequest("worker0", own, net.IP{198, 18, 0, 11}),
		`requester is "system:node:worker0"`: okd.ServingRequest("cp1", net.IP{198, 18, 0, 12}),
		`DNS name "api.okd.example.com"`:     changed(okd.ServingRequest("worker0", own), func(q *okd.Request) { q.Names = append(q.Names, "api.okd.example.com") }),
		`requester is .*node-bootstrapper`:   changed(okd.ServingRequest("worker0", own), func(q *okd.Request) { q.AsNode = false }),
		`usages`:                             changed(okd.ServingRequest("worker0", own), func(q *okd.Request) { q.Usage = "client auth" }),
		`subject`:                            changed(okd.ClientRequest("worker0"), func(q *okd.Request) { q.Subject.Organization = []string{"system:masters"} }),
		`signer`:                             changed(okd.ClientRequest("worker0"), func(q *okd.Request) { q.Signer = "kubernetes.io/kube-apiserver-client" }),
	} {
		name, err := worker.Send(request)
		r.must(err)
		reasons[name] = reason
	}
	// Once this later one is approved, bootd has judged the others.
	right, err := worker.Send(okd.ServingRequest("worker0", own))
	r.must(err)
	var approved map[string]bool
	r.eventually("the approval of a right CSR", func() bool {
		approved, err = r.rack.Approvals(r.ctx)
		r.must(err)
		return approved[right]
	})
	for name, reason := range reasons {
		equal(r, "approval of the CSR for "+reason, approved[name], false)
	}
	var status okd.Status
	r.eventually("a reason for each", func() bool {
		status = r.status()
		return len(status.PendingCSRs) == len(reasons)
	})
	for _, csr := range status.PendingCSRs {
		equal(r, csr.Name+" is a wrong one", reasons[csr.Name] != "", true)
		matches(r, "the reason", csr.Reason, reasons[csr.Name])
	}
}

func (r *rig) degradedOperatorFailsTheReport() {
	r.step("degrading an operator")
	r.rack.Degrade("monitoring", "Prometheus has no volume")
	var rep report
	r.eventually("a failing report", func() bool {
		rep, _ = r.report()
		return !rep.OK
	})
	failed := slices.DeleteFunc(rep.Checks[:10], func(c struct{ Name, State, Detail string }) bool { return c.State == "passed" })
	matches(r, "the failed checks", fmt.Sprint(failed), `^\[\{operators failed monitoring: .*Prometheus has no volume[^{]*\}\]$`)
	matches(r, "the report for people", r.fail("cluster report"), `monitoring.*Prometheus has no volume`)
}
