package ops_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/memstore"
)

var forced = ops.Terms{Force: true}

func TestAWorkerIsDrainedAndRemovedForGood(t *testing.T) {
	r := newNodeRig(t)
	w0 := r.nodes["w0"]
	r.api.Apply("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: shop}}")
	staying := []string{
		r.pod("agent", "w0", "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]"),
		r.pod("static", "w0", "annotations: {kubernetes.io/config.mirror: a}"),
		r.pod("elsewhere", "cp0", ""),
	}
	web, db := r.pod("web", "w0", ""), r.pod("db", "w0", "")
	r.budget(0)

	op := r.until(r.remove("w0", ops.Terms{}), "shop/db blocks", "keep-db")
	if !r.cordoned("w0") || r.api.Has(web) || !r.api.Has(db) || w0.ran("kubelet") {
		t.Fatal("a blocked drain has gone too far, or not far enough")
	}
	r.budget(1)
	r.until(op, "is done")
	if r.api.Has(db) || r.api.Has(nodeNamed("w0")) || !w0.ran("disable --now kubelet") || slices.ContainsFunc(staying, func(pod string) bool { return !r.api.Has(pod) }) {
		t.Error("the cluster or the machine is not as a removal leaves it")
	}
	w0.Is("installed - - -", "removed")
	if v := w0.View(); v.Plan != boot.Discovery || v.Profile.Role != boot.RoleDiscovery || r.IPAM.Directory().Addresses["w0"].IsValid() {
		t.Errorf("it boots %s with the role %s, and the names are %v", v.Plan, v.Profile.Role, r.IPAM.Directory().Addresses)
	}

	// It is switched on again: from the network, and from its disk.
	r.Must(w0.Discover())
	w0.Is("installed - - -", "removed")
	r.register(w0, "True")
	r.Eventually("its Node is deleted again", func() bool { return !r.api.Has(nodeNamed("w0")) })
	if _, err := r.Ops.Remove(t.Context(), w0.MAC.String(), ops.Terms{}); err == nil {
		t.Error("it was removed twice")
	}

	next := r.Machine(9)
	next.SetProfile(w0.profile())
	r.Must(next.Install())
	r.join(w0)
	r.Eventually("another machine has joined under its name", func() bool { return next.View().State == boot.StateJoined && r.api.Has(nodeNamed("w0")) })
}

func TestARemovalTakesAHostOutOfItsPoolAndKeepsItsBMC(t *testing.T) {
	t.Parallel()
	s := coretest.New(t, coretest.Server)
	s.Write("profiles/groups/rack.yaml", "role: worker\nhostname: w-{n}\nbmc: {username: admin}\n")
	m := s.Machine(1)
	m.SetProfile("group: rack\nbmc: {address: 'ipmi://198.18.0.9'}\n")
	s.Must(m.Install())
	bmc := m.View().Profile.BMC
	op, err := s.Ops.Remove(t.Context(), "w-1", ops.Terms{})
	s.Must(err)
	if p := m.View().Profile; op.State != ops.Done || p.BMC != bmc || p.Role != boot.RoleDiscovery || p.Hostname == "w-1" {
		t.Errorf("it %sand the profile is %+v", story(op), p.Profile)
	}
}

func TestABlockedDrainIsCancelledOrForced(t *testing.T) {
	r := newNodeRig(t)
	r.pod("db", "w0", "")
	r.budget(0)
	op := r.until(r.remove("w0", ops.Terms{}), "blocks")
	r.cancel(op)
	r.until(op, "is cancelled", "uncordon w0: done")
	if r.cordoned("w0") {
		t.Error("it is still cordoned")
	}
	r.nodes["w0"].Is("joined worker w0 " + r.nodes["w0"].address)
	r.until(r.remove("w0", forced), "is done", "skipped (--force goes past this: the pod shop/db")
}

func TestADeadControlPlaneMachineIsReplaced(t *testing.T) {
	r := newNodeRig(t)
	cp1, next := r.nodes["cp1"], r.Machine(9)
	cp1.SetProfile(cp1.profile() + "disk: {serial: DISK2}\nbmc: {address: 'redfish+http://" + cp1.address + ":1'}\n")
	r.pod("db", "cp1", "")
	r.budget(0)
	r.kill(cp1)
	r.refuses("cp2", "etcd would lose its quorum (it needs 2 of its 3 members, and would have 1; not healthy now: cp1)")

	r.Must(next.Discover())
	plan, err := r.Ops.PreviewReplace(t.Context(), "cp1", next.MAC.String(), ops.Terms{})
	r.Must(err)
	if warnings := strings.Join(plan.Proposal.Warnings, "\n"); plan.Blocker != "" || !strings.Contains(warnings, "etcd") || !strings.Contains(warnings, "BMC") {
		t.Errorf("the preview has the blocker %q, and warns of %s", plan.Blocker, warnings)
	}
	done, err := r.Ops.Replace(t.Context(), "cp1", next.MAC.String(), ops.Terms{Plan: plan.ID()})
	r.Must(err)
	op := r.until(done.Progress, "needs no drain", "on cp0)", "BMC answers: skipped", "wait for the install: running")
	if r.members() != "cp0 cp2" || !r.guardIsOff() || r.api.Has(etcdSecret("etcd-peer-cp1")) || !r.nodes["cp0"].ran("cluster-backup.sh /home/core/") || !op.AwaitsMachine {
		t.Errorf("etcd has %s, and the operation %s", r.members(), story(op))
	}
	if len(done.Dropped) != 2 || next.View().Profile.BMC.Address != "" || cp1.View().Plan != boot.Discovery {
		t.Errorf("it dropped %q, and the old machine boots %s", done.Dropped, cp1.View().Plan)
	}
	r.refuses("cp2", "one control-plane node at a time")
	if r.Ops.CheckSwitch(t.Context(), []fleet.View{r.nodes["cp2"].View()}, ops.SwitchOff) == nil {
		t.Error("cp2 may be switched off meanwhile")
	}

	next.Is("pending control-plane cp1 "+cp1.address, "is under way")
	r.Must(next.Install())
	r.until(op, "has not registered")
	r.register(cp1, "True")
	r.until(op, "has not added cp1")
	r.etcd.Add("cp1", cp1.address)
	r.until(op, "is done")
	if r.guardIsOff() {
		t.Error("the quorum guard is still off")
	}
}

func TestAMachineThatHasANodesDiskTakesOverTheNode(t *testing.T) {
	r := newNodeRig(t)
	next := r.Machine(9)
	next.CopyDisk(r.nodes["cp1"].Machine)
	r.Must(next.Discover())
	done, err := r.Ops.Replace(t.Context(), "cp1", next.MAC.String(), ops.Terms{})
	if err != nil || done.Progress.ID != "" || r.members() != "cp0 cp1 cp2" || r.cordoned("cp1") || next.View().Hostname != "cp1" {
		t.Errorf("got %+v, %v, and etcd has %s", done, err, r.members())
	}
}

func TestWhatCannotBeCheckedIsRefused(t *testing.T) {
	r := newNodeRig(t)
	r.Fleet.Note(r.nodes["cp1"].MAC, timeline.KindReboot, "restarted by SSH")
	r.refuses("cp0", "counting cp1")
	r.api.Refuse("get secrets", http.StatusForbidden)
	r.refuses("cp0", "cannot check")
	r.api.Refuse("get secrets", 0)
	r.etcd.Stop("cp1")
	r.etcd.Stop("cp2")
	r.refuses("cp0", "etcd does not answer")
	r.api.Stop()
	r.refuses("w0", "cannot check")

	r.until(r.remove("cp1", forced), "is done", "left to you: run `etcdctl member remove`", "left to you: oc delete node cp1")
	r.api.Start()
	r.Eventually("its Node is deleted after all", func() bool { return !r.api.Has(nodeNamed("cp1")) })
}

func TestBeforeTheAPIHasAnsweredOnlyTheControlPlaneIsProtected(t *testing.T) {
	t.Parallel()
	r := &nodeRig{Site: coretest.New(t, coretest.Server)}
	for i, profile := range []string{"role: control-plane\nhostname: cp0\n", "role: worker\nhostname: w0\n"} {
		m := r.Machine(byte(i + 1))
		m.SetProfile(profile)
		r.Must(m.Install())
	}
	r.refuses("cp0", "kubeconfig is missing")
	if op := r.reinstall("w0", ops.Terms{}); op.ID != "" || !r.Machine(2).View().Host.Ordered() {
		t.Errorf("the worker has no plain order: %+v", op)
	}
	if op := r.reinstall("cp0", forced); op.ID != "" || !r.Machine(1).View().Host.Ordered() {
		t.Errorf("the forced control-plane host has no plain order: %+v", op)
	}
	r.Write("bootd.yaml", coretest.Server+"cluster: {name: okd, base_domain: bootd.invalid, control_planes: 1}\n")
	r.Restart()
	r.refuses("cp0", "bootd cluster reset")
}

func TestWithoutABackupEtcdKeepsItsMember(t *testing.T) {
	r := newNodeRig(t)
	r.Must(errors.Join(r.nodes["cp0"].sshd.Close(), r.nodes["cp2"].sshd.Close()))
	op := r.until(r.remove("cp1", ops.Terms{}), "is stuck", "to go on without a backup")
	if r.members() != "cp0 cp1 cp2" {
		t.Fatalf("etcd has %s", r.members())
	}
	r.cancel(op)
	r.until(r.remove("cp1", forced), "is done", "without a backup")
	if r.members() != "cp0 cp2" || r.guardIsOff() {
		t.Errorf("etcd has %s, or the quorum guard is off", r.members())
	}
	r.refuses("cp2", "it needs 2 of its 2 members")
}

func TestAReinstallTakesNothingUntilTheWriteHasBegun(t *testing.T) {
	r := newNodeRig(t)
	cp1 := r.nodes["cp1"]
	op := r.until(r.reinstall("cp1", ops.Terms{}), "write has begun: running")
	if !cp1.ran("systemctl reboot") || !r.cordoned("cp1") || r.members() != "cp0 cp1 cp2" || r.guardIsOff() || op.Restart().State != ops.Done {
		t.Fatalf("etcd has %s, and the operation %s", r.members(), story(op))
	}
	if again := r.reinstall("cp1", ops.Terms{}); again.ID != "" {
		t.Errorf("a second order began %+v", again)
	}
	r.Must(r.Ops.CancelReinstall(t.Context(), cp1.MAC))
	r.until(op, "is cancelled")
	if r.cordoned("cp1") || cp1.View().Host.Order != nil {
		t.Fatal("the cancel has left a cordon or an order")
	}

	// A cancel that loses the race with the write clears the way for the new system.
	op = r.until(r.reinstall("cp1", ops.Terms{}), "write has begun: running")
	r.kill(cp1)
	r.Must(cp1.Install())
	r.cancel(op)
	r.until(op, "is cancelled", "the write had begun")
	if r.members() != "cp0 cp2" || r.api.Has(nodeNamed("cp1")) || r.guardIsOff() {
		t.Errorf("etcd has %s, or the Node or the override is left", r.members())
	}
}

func TestAReinstallWaitsForItsPlanAndForQuorum(t *testing.T) {
	r := newNodeRig(t)
	cp1 := r.nodes["cp1"]
	cp1.SetProfile(cp1.profile() + "encrypt: tpm2\n")
	op := r.until(r.reinstall("cp1", ops.Terms{}), "holds the install back: running", "TPM")
	if r.cordoned("cp1") {
		t.Fatal("it was cordoned for an install that cannot start")
	}
	r.pod("db", "cp1", "")
	r.budget(0)
	cp1.SetProfile(cp1.profile())
	r.until(op, "blocks")
	r.kill(r.nodes["cp2"])
	r.budget(1)
	r.until(op, "is stuck", "not safe to take cp1 down now")
	if cp1.View().Host.Order != nil || cp1.ran("reboot") {
		t.Error("it has an order, or was restarted")
	}
	r.Pass(host.OrderLifetime)
	r.until(op, "is failed", "out of date", "uncordon cp1: done")
}

func TestOnlyTheOperationRestartsANode(t *testing.T) {
	r := newNodeRig(t)
	w0, cp0 := r.nodes["w0"], r.nodes["cp0"]
	r.Must(w0.sshd.Close())
	op := r.until(r.reinstall("w0", ops.Terms{}), "write has begun: running")
	if step := op.Restart(); step.State != ops.Failed || !strings.Contains(step.Note, "order stands") || !w0.View().Host.Order.Supervised {
		t.Errorf("a restart that failed gave %+v", step)
	}

	plan, err := r.Ops.Plan("cp1")
	r.Must(err)
	_, err = r.Fleet.Send(t.Context(), plan.Host.MAC(), host.Reinstall{OrderID: "supervised", Plan: plan.Plan, Supervised: true})
	r.Must(err)
	err = r.Order("cp0")
	r.Must(err)
	r.Pass(time.Minute)
	r.Background(r.Restarter.Run)
	r.Eventually("the plain order is restarted for", func() bool { return cp0.ran("systemctl reboot") })
	if r.nodes["cp1"].View().Host.Order.Restarted {
		t.Error("the supervised order was restarted for as well")
	}
}

func TestAFailedInstallEndsAReinstallAndAnotherFollows(t *testing.T) {
	r := newNodeRig(t)
	cp1 := r.nodes["cp1"]
	op := r.until(r.reinstall("cp1", ops.Terms{}), "write has begun: running")
	r.kill(cp1)
	for range host.MaxAttempts {
		report, err := cp1.Begin()
		r.Must(err)
		report.Result = inventory.Result{Error: "the disk is broken"}
		_, err = r.Fleet.Send(t.Context(), cp1.MAC, report)
		r.Must(err)
		cp1.Hardware.Disks[0].Contents, cp1.Hardware.Disks[0].Stamp = inventory.Empty, nil
	}
	r.until(op, "is failed", "the disk is broken", "guard on again: done")
	r.reinstall("cp1", ops.Terms{})
	r.Must(cp1.Install())
	r.join(cp1)
	r.Eventually("it has joined", func() bool { return cp1.View().State == boot.StateJoined })
}

func TestAnOldNodeMakesNoNewSystemJoined(t *testing.T) {
	r := newNodeRig(t)
	w0 := r.nodes["w0"]
	r.api.Refuse("DELETE nodes", http.StatusInternalServerError)
	op := r.until(r.reinstall("w0", ops.Terms{}), "write has begun: running")
	r.Pass(time.Hour)
	r.Must(w0.Install())
	r.until(op, "is stuck", "cannot delete the Node w0")
	r.register(w0, "True")
	r.Eventually("it is only installed", func() bool { return w0.View().State == boot.StateInstalled })

	// The operator deletes the old Node, and the new one is not taken for it.
	r.api.Delete(nodeNamed("w0"))
	r.api.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: w0, creationTimestamp: %q}, status: {conditions: [{type: Ready, status: "True"}]}}`,
		r.Now().Format(time.RFC3339)))
	r.api.Refuse("DELETE nodes", 0)
	r.until(op, "is done")
}

func TestNodesTakeTurnsAndAResetEndsTheirOperations(t *testing.T) {
	r := newNodeRig(t)
	first := r.until(r.reinstall("cp0", ops.Terms{}), "write has begun: running")
	second := r.until(r.reinstall("cp1", ops.Terms{After: first.ID}), "comes first")
	if r.cordoned("cp1") {
		t.Fatal("the second has not waited")
	}
	r.reinstall("cp0", ops.Terms{}) // The one that waits does not count as down.
	_, err := r.Ops.Reset(t.Context(), "", agree)
	r.Must(err)
	r.until(first, "is failed", "has been reset")
	r.until(second, "is failed")
	if !r.nodes["cp0"].View().Host.Ordered() {
		t.Error("the reset's order was withdrawn")
	}
}

// TestEachStepIsTakenTwice loses the record of every step once, and kills bootd there.
func TestEachStepIsTakenTwice(t *testing.T) {
	for _, kind := range []string{"remove", "replace", "reinstall"} {
		t.Run(kind, func(t *testing.T) {
			r := newNodeRig(t)
			cp1, next := r.nodes["cp1"], r.nodes["cp1"].Machine
			r.pod("web", "cp1", "")
			failFrom(r.Site, 1)
			switch kind {
			case "remove":
				r.remove("cp1", ops.Terms{})
			case "reinstall":
				r.reinstall("cp1", ops.Terms{})
			case "replace":
				next = r.Machine(9)
				_, err := r.Ops.Replace(t.Context(), "cp1", next.MAC.String(), ops.Terms{})
				r.Must(err)
			}
			crashes, installed, joined := 0, false, false
			op := r.Ops.Operations()[0]
			r.Eventually("it has ended", func() bool {
				if errors.Is(r.Store.Down(), memstore.ErrFull) {
					crashes++
					r.Crash()
					r.watch()
					failFrom(r.Site, 1)
				}
				r.Ops.TakeSteps(t.Context())
				op = r.Ops.Operations()[0]
				switch {
				case r.Store.Down() != nil:
				case op.AwaitsMachine && !installed:
					r.etcd.Stop("cp1")
					r.Must(next.Install())
					installed = true
				case strings.Contains(story(op), "has not registered") && !joined:
					r.join(cp1)
					joined = true
				}
				return !op.Open()
			})
			want := map[bool]string{true: "cp0 cp2 cp1", false: "cp0 cp2"}[kind != "remove"]
			if op.State != ops.Done || crashes != len(op.Steps) || r.members() != want || r.api.Has(nodeNamed("cp1")) != joined || r.guardIsOff() {
				t.Errorf("after %d crashes etcd has %s, and the operation %s", crashes, r.members(), story(op))
			}
			if _, err := os.Stat(r.Path(next.File())); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAReinstallMovesANodeToAnotherCluster(t *testing.T) {
	t.Parallel()
	subnet := loopbackSubnet()
	r := &nodeRig{Site: coretest.New(t, coretest.Server+"cluster: {name: okd, base_domain: bootd.invalid}\n"+
		"clusters: [{name: lab, base_domain: bootd.invalid, api_address: 198.18.0.4, ingress_address: 198.18.0.5}]\n")}
	from, to := kube.NewStandIn(t, subnet+"1"), kube.NewStandIn(t, subnet+"2")
	r.Write("cluster/auth/kubeconfig", from.Kubeconfig(subnet+"1"))
	r.Write("clusters/lab/auth/kubeconfig", to.Kubeconfig(subnet+"2"))
	r.Write("clusters/lab/metadata.json", `{"clusterName":"lab","clusterID":"lab-1"}`)
	for _, dir := range []string{"cluster", "clusters/lab"} {
		r.Write(dir+"/build", "9.0.1-0")
		for _, role := range []string{"bootstrap", "master", "worker"} {
			r.Write(dir+"/"+role+".ign", `{"ignition":{"version":"3.2.0"}}`)
		}
	}
	r.Restart()
	for _, view := range r.Fleet.Site().Views() {
		r.Must(r.Clusters.Record(t.Context(), view.Cluster, cluster.BootstrapComplete))
	}
	w0 := &testNode{Machine: r.Machine(1), name: "w0", address: subnet + "3"}
	w0.SetProfile(w0.profile() + "waive: [address, gateway, dns]\ncluster: okd\n")
	r.Must(w0.Install())
	r.api = from
	r.join(w0)
	from.Start()
	to.Start()
	for _, view := range r.Fleet.Site().Views() {
		r.Background(r.Watchers.Of(view).Run)
	}

	w0.SetProfile(w0.profile() + "waive: [address, gateway, dns]\ncluster: lab\n")
	op := r.until(r.reinstall("w0", ops.Terms{}), "write has begun: running")
	if !r.cordoned("w0") {
		t.Error("it is not cordoned in its old cluster")
	}
	r.Must(w0.Install())
	r.until(op, "has not registered")
	r.api = to
	r.join(w0)
	r.until(op, "is done")
	if from.Has(nodeNamed("w0")) {
		t.Error("the old cluster still has its Node")
	}
}
