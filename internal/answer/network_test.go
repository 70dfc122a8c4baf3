package answer

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

const okd = "cluster: {name: okd, base_domain: example.com"

func TestAClusterHostNeedsADefaultRoute(t *testing.T) {
	for name, settings := range map[string]string{
		"by lease":          "dhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\n" + okd + "}",
		"with only a proxy": okd + ", proxy: {https: 'http://proxy.invalid'}}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t)
			r.completeBootstrap()
			r.write("bootd.yaml", settings)
			r.crash()
			r.is(reservedMAC, boot.StateHeld, "gateway: ")
			r.write("bootd.yaml", "network: {gateway: 198.18.0.254}\n"+settings)
			r.crash()
			r.is(reservedMAC, boot.StatePending, "")
		})
	}
}

func TestAHostWithoutAnAddressIsJudgedByItsLease(t *testing.T) {
	r := newCluster(t)
	r.completeBootstrap()
	r.write("bootd.yaml", strings.Replace(siteFiles["bootd.yaml"], "network: {gateway: 198.18.0.100}", "", 1)+okd+"}")
	r.crash()
	r.is(workerMAC, boot.StatePending, "")
	r.address(workerMAC)
	r.is(workerMAC, boot.StateHeld, "gateway: ")
}

func TestANodeIsToldWhichNetworkIsTheClusters(t *testing.T) {
	r := newCluster(t)
	r.write("profiles/"+node(3).Dashes()+".yaml", "role: master\nip: 198.51.100.13\n")
	r.crash()
	hint := func(mac boot.MAC) string {
		snap := r.Fleet.Site()
		parts, err := snap.IgnitionParts(snap.ByMAC[mac], site.Machine{Booted: mac})
		r.must(err)
		config, err := rootfs.HostConfig(parts)
		r.must(err)
		for _, file := range profiles.Outline(config).Storage.Files {
			if file.Path == "/etc/default/nodeip-configuration" {
				data, err := profiles.Inline(file.Contents, 1000)
				r.must(err)
				return string(data)
			}
		}
		return ""
	}
	for mac, want := range map[boot.MAC]string{
		node(0): "", node(1): "NODEIP_HINT=198.18.0.0\n", node(3): "NODEIP_HINT=198.51.100.0\n", workerMAC: "NODEIP_HINT=198.18.0.0 198.51.100.0\n",
	} {
		if got := hint(mac); got != want {
			t.Errorf("%s has %q, want %q", mac, got, want)
		}
	}
	r.write("bootd.yaml", siteFiles["bootd.yaml"])
	r.crash()
	if got := hint(node(1)); got != "" {
		t.Errorf("without a cluster section, bootd guesses %q", got)
	}
}

func TestSettingsThatOKDCannotWorkWithHoldHostsAndStopNothing(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	r.install(node(1))
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+okd+", apps_domain: example.com}")
	r.crash()
	r.is(node(2), boot.StateHeld, "cluster.apps_domain: ")
	r.is(node(1), boot.StateInstalled, "")

	r.write("bootd.yaml", strings.ReplaceAll(siteFiles["bootd.yaml"], "198.51.100.", "192.0.2.")+okd+"}")
	r.write("profiles/"+node(2).Dashes()+".yaml", "role: master\nip: 192.0.2.12\n")
	r.crash()
	r.is(node(2), boot.StateHeld, "OKD refuses 192.0.2.0/24")
	r.is(node(3), boot.StatePending, "")
}
