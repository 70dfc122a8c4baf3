//go:build real

package main

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/kube"
)

const (
	bootstrapMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: STATUS}}"
	etcdStatus   = "{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}, status: {conditions: [{type: TYPE, status: 'True'}]}}"
)

func TestBootstrapCompleteAgainstARealAPIServer(t *testing.T) {
	sh, site := serving(t)
	reaches := func(step string) {
		t.Helper()
		site.Eventually("the step is "+step, func() bool { return strings.Contains(sh.ok("cluster status --json"), `"step": "`+step+`"`) })
	}
	bootstrap, cp := site.NewMachine(), site.NewMachine()
	bootstrap.Drop("role: bootstrap\nip: "+bootstrap.Address.String()+"\n", boot.StatePending)
	cp.Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	// The kubeconfig's name does not resolve, so bootd has to try its own hosts.
	api := kube.New(t, bootstrap.Address.String())
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig(kube.Name))
	reaches("install")

	type outcome struct {
		status         int
		stdout, stderr string
	}
	waited := make(chan outcome, 1)
	go func() {
		status, stdout, stderr := sh.run("cluster", "wait", "bootstrap-complete", "--no-gather", "--timeout", "8m")
		waited <- outcome{status, stdout, stderr}
	}()

	bootstrap.Install()
	api.Start()
	api.Apply(strings.Replace(bootstrapMap, "STATUS", "progressing", 1))
	reaches("control-plane")
	sh.fails("cluster wait bootstrap-complete --no-gather --timeout 1ms", "the API answers", "cp0 is pending")
	cp.Install()

	api.Stop()
	site.Start()
	reaches("api")
	api.Start()
	api.Apply(definition("operator.openshift.io", "Etcd", "Cluster"))
	api.Apply(strings.Replace(etcdStatus, "TYPE", "EtcdRunningInCluster", 1))
	api.Apply(strings.Replace(bootstrapMap, "STATUS", "complete", 1))
	reaches("etcd")
	select {
	case early := <-waited:
		t.Fatalf("the wait ended early: %+v", early)
	default:
	}

	api.Apply(strings.Replace(etcdStatus, "TYPE", "EtcdBootstrapMemberRemoved", 1))
	if got := <-waited; got.status != 0 || strings.Count(got.stdout, "cp0 (control-plane) is installed") != 1 {
		t.Errorf("the wait gave %+v", got)
	}

	api.Stop()
	site.Start()
	sh.ok("cluster status --json", `"bootstrap_complete": true`)
	site.Write("cluster/metadata.json", `{"clusterID":"the-next-one"}`)
	reaches("assign")
}
