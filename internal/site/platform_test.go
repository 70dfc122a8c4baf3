package site

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/internal/site/config"
)

func bareMetalSite(t *testing.T, namesAndTexts ...string) *fixture {
	f := newSite(t, namesAndTexts...)
	f.cfg.DHCP.Mode = config.ModeServer
	f.cfg.Network.DNS, f.cfg.Network.NTP = []netip.Addr{f.cfg.Network.Gateway}, []netip.Addr{f.cfg.Network.Gateway}
	f.cfg.Cluster = &config.Cluster{Name: "okd", BaseDomain: "example.com", ControlPlanes: 3, BareMetal: true,
		APIAddress: netip.MustParseAddr("198.18.0.5"), IngressAddress: netip.MustParseAddr("198.18.0.6")}
	f.restart()
	return f
}

func TestBareMetalNodesAreStaticAndShareALink(t *testing.T) {
	f := bareMetalSite(t, fileA, worker(1, "ip: 198.18.0.21", "ip_from: dhcp", "network: {vlan: 100}"))
	snap := f.edit(fileB, worker(2, "ip: 198.18.0.22"))
	for n := 1; n <= 2; n++ {
		network := snap.Network(f.ready(snap, n), mac(n), nil)
		if got := fmt.Sprint(network.Address, network.DNS, network.NTP); got != fmt.Sprintf("198.18.0.2%d/24 [198.18.0.254] [198.18.0.254]", n) {
			t.Errorf("host %d has %s", n, got)
		}
	}
	for lines, want := range map[string]string{
		"":                                      "a node has a static address",
		"ip: 198.18.0.6":                        "198.18.0.6 is the address of ingress",
		"ip: 198.51.100.9":                      "198.51.100.9 is on another network than the API's address",
		"ip: 198.18.0.22\nnetwork: {vlan: 200}": "is on VLAN 200 and profiles/a.yaml on VLAN 100",
	} {
		snap := f.edit(fileB, worker(2, lines))
		f.problem(snap, fileB, 2)
		if got := holds(snap.ByMAC[mac(2)]); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestThePlatformCannotChangeUnderACluster(t *testing.T) {
	f := bareMetalSite(t, fileA, worker(1, "ip: 198.18.0.21"))
	madeFor := func(status string) *Snapshot {
		manifest := dataurl.EncodeBytes([]byte("status: {platformStatus: " + status + "}"))
		return f.edit("cluster/bootstrap.ign",
			fmt.Sprintf(`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":%q,"contents":{"source":%q}}]}}`, infrastructurePath, manifest))
	}
	const same = "{type: BareMetal, baremetal: {apiServerInternalIPs: [198.18.0.5, 'fd00::5'], ingressIPs: [198.18.0.6]}}"
	f.problem(madeFor("{type: None}"), "bootd.yaml: cluster.platform: the cluster was not made for platform baremetal", 1)
	f.problem(madeFor(strings.Replace(same, "0.6", "0.7", 1)), "bootd.yaml: cluster.api_address and ingress_address: the nodes hold 198.18.0.5 and 198.18.0.7", 1)
	f.ready(madeFor(same), 1)
	f.cfg.Cluster.BareMetal = false
	snap := f.restart()
	f.problem(snap, "bootd.yaml: cluster.platform: the cluster was made for platform baremetal", 1)
	if holds(snap.Profiles[0]) == "" {
		t.Error("the host may install")
	}
}
