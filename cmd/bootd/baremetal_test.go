package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInitAndCheckOfPlatformBareMetal(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	const flags = "init --interface lo --no-probe --platform baremetal --domain okd.example.com --dns 127.0.0.53 --ingress-address 127.0.0.6"
	sh.fails(flags+" --api-address 127.0.0.5", "needs --ntp")
	sh.fails(flags+" --ntp 127.0.0.123 --api-address 127.0.0.6", "nothing was written", "is the API's address too")
	sh.ok(flags+" --ntp 127.0.0.123 --api-address 127.0.0.5", "api.okd.example.com = 127.0.0.5")
	sh.ok("check", "Problems: 0")
	sh.fails("export haproxy", "the nodes balance for themselves")

	path := filepath.Join(sh.dir, "bootd.yaml")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{"127.0.0.1": "is on bootd's interface lo", "198.18.0.6": "is outside the machine network"} {
		if err := os.WriteFile(path, []byte(strings.Replace(string(text), "127.0.0.6", address, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		status, stdout, _ := sh.run("check")
		if status != 1 || !strings.Contains(stdout, want) {
			t.Errorf("with %s, check ends with %d: %s", address, status, stdout)
		}
	}
}

func TestTheBalancersExportNamesTheClusterThatItLeavesOut(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", "interface: lo\nnetwork: {dns: 127.0.0.53, ntp: 127.0.0.123}\ncluster: {name: okd, base_domain: example.com}\n"+
		"clusters: [{name: lab, base_domain: example.com, platform: baremetal, api_address: 127.0.0.5, ingress_address: 127.0.0.6}]")
	sh.hasNot(sh.ok("export haproxy --json", "listen okd-api", "lab is left out"), "listen lab")
}
