package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/loopback"
)

func nodeManifest(name string) string {
	return `{apiVersion: v1, kind: Node, metadata: {name: ` + name + `}, status: {conditions: [{type: Ready, status: "True"}]}}`
}

// withWorkers gives a site whose workers w0, w1 and so on have joined. They answer no SSH.
func withWorkers(t *testing.T, n int) (shell, *loopback.Site, *kube.StandIn, []*loopback.Machine) {
	sh, site := serving(t)
	address := site.TFTP.Addr().String()
	api := kube.NewStandIn(t, address)
	api.Start()
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig(address))
	var workers []*loopback.Machine
	for i := range n {
		m := site.NewMachine()
		m.Drop(fmt.Sprintf("role: worker\nhostname: w%d\nip: %s\ndisk: {serial: DISK%d}\n", i, m.Address, i+1), boot.StatePending)
		m.Install()
		api.Apply(nodeManifest(fmt.Sprint("w", i)))
		m.Await(boot.StateJoined, "")
		workers = append(workers, m)
	}
	site.Eventually("the API has answered", func() bool {
		plan, _ := site.Admin.Plan(t.Context(), "w0")
		return plan.Proposal != nil
	})
	return sh, site, api, workers
}

func TestRemoveSaysItsStepsAndAsksOnce(t *testing.T) {
	sh, _, api, workers := withWorkers(t, 2)
	status, _, asked := sh.run("remove", "w0", "w1")
	sh.has(asked, "For the removal of w0, bootd will:", "drain w1", "emptyDir", "nothing was removed")
	if status != exitFailure || strings.Count(asked, "Go on?") != 1 || !api.Has(nodeManifest("w0")) {
		t.Fatalf("without an answer, the status is %d: %s", status, asked)
	}
	sh.stdin = "yes\n"
	sh.ok("remove w0 w1 "+workers[0].MAC.String(), "w0  "+workers[0].MAC.String()+"  removed", "w1  "+workers[1].MAC.String()+"  removed")
	if api.Has(nodeManifest("w0")) || api.Has(nodeManifest("w1")) || workers[0].Boot() == boot.DiskScript {
		t.Error("a Node is left, or a removed machine is left to its disk")
	}
	sh.fails("remove "+workers[0].MAC.String()+" --yes", "nothing to remove")
}

func TestReinstallAndReplaceFollowANodeUntilItsMachineIsDue(t *testing.T) {
	sh, site, api, workers := withWorkers(t, 1)
	status, _, said := sh.run("reinstall", "w0", "--yes")
	sh.has(said, "cordon w0: done", "restart the machine: failed", "The order stands", "--watch")
	if d := workers[0].Detail(); status != exitFailure || !d.Ordered || d.Operation == nil {
		t.Fatalf("after a restart that failed, the status is %d, and the host %+v", status, d.Host)
	}
	sh.ok("reinstall w0 --cancel")
	sh.ok("operations", "cancelled")

	api.Stop()
	next := site.NewMachine()
	sh.fails("replace w0 "+next.MAC.String(), "cannot check", "--force")
	api.Start()
	sh.ok("replace w0 "+next.MAC.String(), "is pending", "the disk's serial")
	id := next.Detail().Operation.ID
	site.Settle()
	next.Install()
	api.Apply(nodeManifest("w0"))
	sh.ok("operations " + id + " --watch")
}

func TestAnEraseIsCancelledByTheNameThatStartedIt(t *testing.T) {
	sh, _, _, workers := withWorkers(t, 1)
	_, _, said := sh.run("erase", "w0", "--yes")
	sh.has(said, "retire its name and address: done")
	_, _, said = sh.run("erase", "--role", "worker", "--cancel")
	sh.has(said, "the erase of w0 goes on")
	sh.ok("erase w0 --cancel", "cancelled")
	if workers[0].Detail().Order != nil {
		t.Error("the order stands")
	}
	sh.fails("show w0", "no such host")
}

func TestCtrlCCallsNoHostFailedThatGoesOn(t *testing.T) {
	sh, site, api, _ := withWorkers(t, 2)
	api.Refuse("list pods", http.StatusInternalServerError)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var said bytes.Buffer
	root := newRoot()
	root.SetArgs([]string{"remove", "w0", "w1", "--yes", "--dir", sh.dir})
	root.SetOut(&said)
	root.SetErr(&said)
	status := make(chan int, 1)
	go func() { status <- execute(ctx, root) }()
	site.Eventually("both have begun", func() bool { return strings.Contains(sh.ok("operations"), "comes first") })
	sh.fails("forget w0", "the removal of w0 is under way")
	interrupt()
	if got := <-status; got != exitInterrupted || strings.Contains(said.String(), "failed") {
		t.Errorf("it ended with %d after %s", got, &said)
	}
	sh.has(said.String(), "What bootd has begun goes on")
	api.Refuse("list pods", 0)
	site.Eventually("both are removed", func() bool { return !api.Has(nodeManifest("w0")) && !api.Has(nodeManifest("w1")) })
}
