package prepare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

func bareMetalRig(t *testing.T) *rig {
	r := newRig(t, strings.Replace(settings, "}", ", gateway: 198.18.0.254, dns: 198.18.0.254, ntp: 198.18.0.254}", 1)+
		"  platform: baremetal\n  api_address: 198.18.0.5\n  ingress_address: 198.18.0.6\n")
	r.noImages = true
	for i, role := range []string{"bootstrap, then: worker", "control-plane", "control-plane", "control-plane", "worker", "worker"} {
		r.write(fmt.Sprintf("profiles/52-54-00-00-00-0%d.yaml", i), fmt.Sprintf("{role: %s, hostname: h%d, ip: 198.18.0.1%[2]d}", role, i))
	}
	return r
}

func TestABareMetalClusterProvisionsNoMachine(t *testing.T) {
	r := bareMetalRig(t)
	r.ok()
	r.has(r.read("cluster/"+copyName), "provisioningNetwork: Disabled", "name: h3", "52:54:00:00:00:05")
	r.has(r.read("cluster/master.ign"), "https://198.18.0.5:22623/config/master")
	for path, text := range r.bootstrap() {
		if strings.Contains(text, "metal3.io/") || strings.Contains(text, "machine.openshift.io/") {
			t.Errorf("%s is left", path)
		}
	}
	cfg, err := config.Load(r.dir)
	r.must(err)
	if snap := site.Load(r.dir, cfg); snap.Cluster.Platform.Type != "BareMetal" || len(snap.Problems) > 0 {
		t.Errorf("the files are for %+v, with problems %v", snap.Cluster.Platform, snap.Problems)
	}
}

func TestTheOperatorsPlatformMustAgree(t *testing.T) {
	r := bareMetalRig(t)
	own := strings.Replace(ownFile, "none: {}", `baremetal: {provisioningNetwork: Disabled, apiVIPs: [198.18.0.5], ingressVIPs: [198.18.0.6], hosts: [
  {name: a, bootMACAddress: "52:54:00:00:00:01"}, {name: b, bootMACAddress: "52:54:00:00:00:02"}, {name: c, bootMACAddress: "52:54:00:00:00:03"}]}`, 1) +
		"compute: [{name: worker, replicas: 0}]\nnetworking: {machineNetwork: [{cidr: 198.18.0.0/24}]}\n"
	for text, want := range map[string]string{
		ownFile:                               "has no platform.baremetal",
		strings.Replace(own, "0.6", "0.7", 1): "write apiVIPs: [198.18.0.5] and ingressVIPs: [198.18.0.6]",
		strings.Replace(own, "provisioningNetwork: Disabled,", "", 1):                    "write provisioningNetwork: Disabled",
		strings.Replace(own, "apiVIPs", "loadBalancer: {type: UserManaged}, apiVIPs", 1): "UserManaged",
	} {
		r.write(configName, text)
		r.fails(want)
	}
	r.write(configName, own)
	bareMetalSettings := r.read(config.FileName)
	r.write(config.FileName, settings)
	r.fails("cluster.platform in bootd.yaml is none")
	r.write(config.FileName, bareMetalSettings)
	r.ok()
}
