package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
)

func TestAForgottenNodeIsNotTakenForASpareMachine(t *testing.T) {
	r := newNodeRig(t)
	for _, name := range []string{"cp1", "w0"} {
		r.Must(r.Fleet.Forget(t.Context(), r.nodes[name].MAC))
		r.refuses(name, "no record of installing it")
		if plan, err := r.Ops.PreviewReinstall(t.Context(), name, ops.Terms{}); err != nil || plan.Proposal == nil || plan.Proposal.Refusal == "" {
			t.Errorf("the preview of %s gave %+v, %v", name, plan.Proposal, err)
		}
	}
	r.api.Stop()
	r.refuses("cp1", "cannot check")
	r.api.Start()

	// The cure that the refusal names.
	r.Must(r.nodes["cp1"].Discover())
	if proposal, err := r.Ops.PreviewRemove(t.Context(), "cp1", ops.Terms{}); err != nil || proposal.Node != boot.RoleControlPlane {
		t.Errorf("after a rediscovery, the preview gave %+v, %v", proposal, err)
	}
	if op := r.reinstall("w0", forced); op.ID != "" || !r.nodes["w0"].View().Host.Ordered() {
		t.Errorf("--force gave no plain order: %+v", op)
	}
}

func TestARemovedMachineComesBackOnlyOnAnOrder(t *testing.T) {
	r := newNodeRig(t)
	cp1 := r.nodes["cp1"]
	r.until(r.remove("cp1", ops.Terms{}), "is done")
	r.etcd.Stop("cp1")
	cp1.SetProfile(cp1.profile())
	if v := cp1.View(); v.Plan != boot.Discovery || cp1.Install() == nil {
		t.Fatalf("with a role and no order, it boots %s, or its disk was written", v.Plan)
	}
	r.reinstall(cp1.MAC.String(), ops.Terms{})
	r.Must(cp1.Install())
	r.join(cp1)
	r.Eventually("it has joined", func() bool { return cp1.View().State == boot.StateJoined })
}

func TestANodeIsNotGivenUpForAMachineThatCannotTakeOver(t *testing.T) {
	r := newNodeRig(t)
	w0, next := r.nodes["w0"], r.Machine(9)
	warns := func(want string) {
		t.Helper()
		plan, err := r.Ops.PreviewReplace(t.Context(), "w0", next.MAC.String(), ops.Terms{})
		r.Must(err)
		if !strings.Contains(fmt.Sprint(plan.Proposal.Warnings), want) {
			t.Errorf("%q is missing from %q", want, plan.Proposal.Warnings)
		}
	}
	warns("never seen the hardware")
	r.Must(next.Discover())
	w0.SetProfile(w0.profile() + "encrypt: tpm2\n")
	warns("would be held")
	w0.SetProfile(w0.profile())

	r.pod("db", "w0", "")
	r.budget(0)
	done, err := r.Ops.Replace(t.Context(), "w0", next.MAC.String(), ops.Terms{})
	r.Must(err)
	r.until(done.Progress, "blocks")
	next.SetProfile("role: worker\nhostname: w9\n")
	r.budget(1)
	r.until(done.Progress, "is failed", "w0 stays in its cluster", "uncordon w0: done")
	if !r.api.Has(nodeNamed("w0")) || w0.ran("kubelet") {
		t.Error("the old node is gone")
	}
}

func TestAHostWithoutAnInstallIsNotTakenForTheNodeOfItsName(t *testing.T) {
	r := newNodeRig(t)
	twin := r.Machine(8)
	twin.SetProfile("role: worker\nhostname: cp0\n")
	r.until(r.remove(twin.MAC.String(), ops.Terms{}), "is done")

	// The disk of a forgotten node has moved to another machine.
	w0, next := r.nodes["w0"], r.Machine(9)
	r.Must(r.Fleet.Forget(t.Context(), w0.MAC))
	next.CopyDisk(w0.Machine)
	r.Must(next.Discover())
	_, err := r.Ops.Replace(t.Context(), w0.MAC.String(), next.MAC.String(), ops.Terms{})
	if err != nil || !r.api.Has(nodeNamed("w0")) || !r.api.Has(nodeNamed("cp0")) {
		t.Errorf("got %v, or a Node is gone", err)
	}
}

func TestARunningNodeIsNoReplacement(t *testing.T) {
	r := newNodeRig(t)
	for by, want := range map[string]string{"w0": "the same machine", "cp1": "is the node cp1"} {
		if _, err := r.Ops.Replace(t.Context(), "w0", by, ops.Terms{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("by %s it gave %v", by, err)
		}
	}
}
