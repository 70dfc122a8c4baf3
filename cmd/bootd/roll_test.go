package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/lab/kube"
)

func TestARollStopsAtTheFirstNodeThatFails(t *testing.T) {
	roles := map[string]boot.Role{"cp0": boot.RoleControlPlane, "w0": boot.RoleWorker, "w1": boot.RoleWorker}
	var hosts []admin.Host
	names := map[string]string{}
	for i, name := range []string{"cp0", "w0", "a", "w1", "b"} {
		hosts = append(hosts, admin.Host{MAC: boot.MAC{2, 0, 0, 0, 0, byte(i)}, Hostname: name})
		names[hosts[i].MAC.String()] = name
	}
	turns, _ := lineUp(t.Context(), hosts, func(_ context.Context, mac string) (admin.Plan, error) {
		return admin.Plan{Proposal: &ops.Proposal{Node: roles[names[mac]]}}, nil
	})
	for fault, want := range map[string]string{
		"":          "w0<, w1<w0, cp0<w1, wait w0, wait w1, wait cp0; failed: []",
		"start a":   "w0<, w1<w0, cp0<w1, wait w0, wait w1, wait cp0; failed: [a]",
		"start w1":  "w0<, w1<w0, wait w0; failed: [w1 cp0]",
		"follow w0": "w0<, w1<w0, cp0<w1, wait w0; failed: [w0 w1 cp0]",
	} {
		var mu sync.Mutex
		var calls, failed []string
		call := func(verb, name, note string) error {
			mu.Lock()
			defer mu.Unlock()
			if roles[name] != "" {
				calls = append(calls, note)
			}
			if fault == verb+" "+name {
				return errors.New(fault)
			}
			return nil
		}
		results := roll[string]{
			start: func(_ context.Context, t turn, after string) (string, string, error) {
				return t.Hostname, t.Hostname, call("start", t.Hostname, t.Hostname+"<"+after)
			},
			follow: func(name string, _ bool) (string, error) { return name, call("follow", name, "wait "+name) },
		}.run(t.Context(), turns)
		for _, r := range results {
			if !r.OK {
				failed = append(failed, r.Hostname)
			}
		}
		if got := fmt.Sprintf("%s; failed: %v", strings.Join(calls, ", "), failed); got != want || len(results) != len(hosts) {
			t.Errorf("with the fault %q: %s", fault, got)
		}
	}
}

func TestHostsThatAreNoNodesAreReinstalledAtOnce(t *testing.T) {
	sh, _, machines, _ := rack(t)
	for _, m := range machines {
		m.Install()
	}
	status, _, stderr := sh.run("reinstall", "--group", "gpu")
	if status != exitFailure || strings.Count(stderr, "A reinstall does this") != 3 || strings.Count(stderr, "Go on?") != 1 || machines[0].Detail().Ordered {
		t.Errorf("without an answer: status %d: %s", status, stderr)
	}
	status, stdout, stderr := sh.run("reinstall", "--group", "gpu", "--yes")
	if sh.has(stderr, "failed for 1 of 3 hosts: w2"); status != exitFailure || strings.Count(stdout, "restarted by its BMC") != 2 {
		t.Errorf("status %d: %s", status, stdout)
	}
	sh.has(stdout, "The order stands")
	sh.ok("reinstall --group gpu --cancel")
	if machines[0].Detail().Ordered || machines[2].Detail().Ordered {
		t.Error("an order is still open")
	}
}

func TestAControlPlaneIsNotTakenAwayByAChoice(t *testing.T) {
	sh, site := serving(t)
	// etcd's port is fixed, so tests that run at once need addresses of their own.
	subnet := fmt.Sprintf("127.254.%d.", os.Getpid()&255)
	address := subnet + "100"
	api := kube.NewStandIn(t, address)
	api.ServeEtcd(subnet, "cp0", "cp1", "cp2")
	api.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}")
	api.Start()
	for i, role := range []string{"control-plane\nhostname: cp0", "control-plane\nhostname: cp1", "control-plane\nhostname: cp2", "worker\nhostname: w0"} {
		m := site.NewMachine()
		m.Drop(fmt.Sprintf("role: %s\nip: 127.0.0.1%d\n", role, i), boot.StatePending)
		m.Install()
	}
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig(address))
	site.Eventually("the bootstrap is complete", func() bool {
		var status cluster.Status
		return json.Unmarshal([]byte(sh.ok("cluster status --json")), &status) == nil && status.BootstrapComplete
	})

	sh.fails("remove --role control-plane --yes", "whole control plane", "cluster reset")
	sh.fails("remove cp0 cp1 --yes", "leaves one control-plane node")
	sh.fails("erase --group all --yes", "whole control plane")
	sh.fails("reboot cp0 cp1 w0 --yes", "cannot spare cp0, cp1", "cluster shutdown")
	sh.fails("power off --role control-plane --yes", "cannot spare", "--force")
	_, _, stderr := sh.run("reinstall", "cp0", "cp1", "w0")
	sh.has(stderr, "one after another: w0, cp0, cp1. None begins more than 24 hours from now.")

	api.Stop()
	sh.fails("reboot cp0", "cannot check")
	sh.fails("rediscover cp0", "cannot check")
	var results []hostResult[ops.Progress]
	if err := json.Unmarshal([]byte(sh.ok("remove --group all --force --yes --json")), &results); err != nil || len(results) != 4 || results[0].Hostname != "w0" {
		t.Fatalf("%v: %+v", err, results)
	}
	for i, r := range results[1:] {
		if r.Result.State != ops.Done || r.Result.Ended.Before(results[i].Result.Ended) {
			t.Errorf("after %+v came %+v", results[i].Result, r.Result)
		}
	}
}
