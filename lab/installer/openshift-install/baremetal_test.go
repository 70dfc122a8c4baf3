package main

import (
	"strings"
	"testing"
)

func TestPlatformBareMetalIsValidated(t *testing.T) {
	const hosts = `, hosts: [{name: a, role: master, bootMACAddress: "52:54:00:00:00:01"}, {name: b, bootMACAddress: "52:54:00:00:00:02"},
  {name: c, role: master, bootMACAddress: "52:54:00:00:00:03"}]`
	good := strings.Replace(minimal, "none: {}", "baremetal: {provisioningNetwork: Disabled, apiVIPs: [10.0.0.5], ingressVIPs: [10.0.0.6]"+hosts+"}", 1) +
		"compute: [{name: worker, replicas: 0}]"
	if _, err := parseConfig([]byte(good)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ from, to, want string }{
		{"baremetal:", "none: {}, baremetal:", "one of the platforms"},
		{"Disabled", "disabled", "supported values"},
		{"[10.0.0.5]", "[]", "at least one VIP"},
		{"10.0.0.6", "10.0.0.5", "must not be one of the Ingress VIPs"},
		{"10.0.0.6", "10.1.0.6", "in one of the machine networks"},
		{hosts, "", "hosts are missing"},
		{"c, role: master", "c, role: worker", "ControlPlane replicas"},
		{"replicas: 0", "replicas: 2", "Compute replicas"},
		{"00:03", "00:02", "hosts[2].BootMACAddress"},
		{"name: c", "name: a", "hosts[2].name"},
	} {
		if _, err := parseConfig([]byte(strings.Replace(good, c.from, c.to, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
