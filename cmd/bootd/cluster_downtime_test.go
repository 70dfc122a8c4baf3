package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/lab/kube"
)

func TestShutdownAndStartupSayWhatBootdCannotDo(t *testing.T) {
	sh, site := serving(t)
	sh.fails("cluster shutdown --yes", "has not seen this cluster's bootstrap complete")
	m := site.NewMachine()
	m.Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	m.Install()
	api := kube.NewStandIn(t, "127.64.46.1")
	api.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}")
	api.Apply("{apiVersion: v1, kind: Node, metadata: {name: cp0}, spec: {}, status: {conditions: [{type: Ready, status: 'True'}]}}")
	api.Apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cp0, namespace: kube-node-lease}}")
	api.Apply(`{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}, status: {conditions: [{type: EtcdBootstrapMemberRemoved, status: 'True'}]}}`)
	api.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: kube-apiserver-to-kubelet-signer, namespace: openshift-kube-apiserver-operator,
		annotations: {auth.openshift.io/certificate-not-after: "2099-08-05T14:37:50Z"}}}`)
	api.Start()
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig("127.64.46.1"))
	site.Eventually("bootstrap is complete", func() bool {
		status, _ := site.Admin.Cluster(t.Context())
		return status.BootstrapComplete
	})

	status, _, said := sh.run("cluster", "shutdown")
	sh.has(said, "1. back up etcd", "halt the control plane (cp0)", "by 2099-08-05", "cannot halt cp0", "only by Wake-on-LAN", "nothing was done")
	if status != 1 || strings.Contains(said, "drain") || api.Requests("patch nodes") > 0 {
		t.Fatalf("without an answer it ended with %d after %q", status, said)
	}
	status, out, said := sh.run("cluster", "shutdown", "--yes", "--force", "--timeout", "1ms")
	sh.has(said, "has not seen cp0 go down")
	if status != 1 || out != "" {
		t.Fatalf("with a machine that stays up it ended with %d after %q", status, out)
	}
	sh.ok("cluster status", "by 2099-08-05")
	sh.fails("cluster approve", "no `cluster` section")

	status, out, _ = sh.run("cluster", "startup", "--timeout", "2s", "--json")
	var done startupResult
	if json.Unmarshal([]byte(out), &done) != nil || status != 1 || done.Operation.State != ops.Failed || len(done.Report.Nodes) != 1 {
		t.Fatalf("the startup ended with %d after %s", status, out)
	}
	sh.has(done.Operation.Error, "cp0 has not been heard from")
	if status, _, _ := sh.run("cluster", "startup", "--timeout", (2 * time.Hour).String()); status != exitUsage {
		t.Errorf("a timeout of 2h ended with %d", status)
	}
}

func TestTheOperatorsOwnCordonFailsNoStartup(t *testing.T) {
	report := cluster.Report{Checks: []cluster.Check{{Name: "nodes", State: cluster.CheckFailed}}}
	for state, fails := range map[ops.State]bool{ops.Skipped: false, ops.Done: true} {
		done := startupResult{ops.Progress{Steps: []ops.StepProgress{{State: state}}}, report}
		if err := done.reportFailure(); (err != nil) != fails {
			t.Errorf("after a wait that is %s, it gave %v", state, err)
		}
	}
}
