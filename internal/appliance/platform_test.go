package appliance_test

import (
	"net"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

func TestAnEditOfThePlatformLeavesTheClusterItsBalancer(t *testing.T) {
	s, _ := start(t)
	balances := func() bool {
		conn, err := net.Dial("tcp", s.Box.At(6443).String())
		return err == nil && conn.Close() == nil
	}
	const made = `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/openshift/manifests/cluster-infrastructure-02-config.yml",
"contents":{"source":"data:,status:%20%7BplatformStatus:%20%7Btype:%20None%7D%7D"}}]}}`
	s.Write("cluster/bootstrap.ign", made)
	s.Write("bootd.yaml", withCluster)
	s.Eventually("the cluster has its balancer", balances)

	s.Write("bootd.yaml", strings.NewReplacer("254}", "254, dns: 127.0.0.254, ntp: 127.0.0.254}",
		"invalid}", "invalid, platform: baremetal, api_address: 127.255.0.5, ingress_address: 127.255.0.6}").Replace(withCluster))
	awaitProblem(t, s, "`bootd cluster reset` (the last good settings stay in force)")
	if !balances() {
		t.Error("the cluster has lost its balancer")
	}
	s.Start()
	awaitProblem(t, s, "`bootd cluster reset` (the last good settings stay in force)")
	if !balances() {
		t.Error("after a restart, the cluster has lost its balancer")
	}
	s.Write("bootd.yaml", withCluster)
	awaitNoProblem(t, s)
}

func TestANewClusterCannotTakeAHostsAddress(t *testing.T) {
	s, _ := start(t)
	s.Write("bootd.yaml", withCluster)
	s.Start()
	m := s.NewMachine()
	m.Drop("role: worker\nhostname: w1\nip: 127.255.0.21\n", boot.StateHeld)
	s.Write("bootd.yaml", withCluster+"clusters: [{name: lab, base_domain: invalid, api_address: 127.255.0.4, ingress_address: 127.255.0.21}]\n")
	for range 2 {
		awaitProblem(t, s, "so the cluster lab cannot have it: give the cluster an unused one (the last good settings stay in force)")
		if got := m.Detail().IP.String(); got != "127.255.0.21" {
			t.Errorf("the host has %s", got)
		}
		s.Start()
	}
}
