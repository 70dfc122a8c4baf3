package appliance_test

import (
	"net"
	"strings"
	"testing"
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
	s.Write("bootd.yaml", withCluster)
	awaitNoProblem(t, s)
}
