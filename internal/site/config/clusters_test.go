package config

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	section = "cluster: {name: okd, base_domain: example.com}\n"
	listed  = "clusters:\n- {name: lab, base_domain: example.com, api_address: 198.18.0.4, ingress_address: 198.18.0.4}\n"
)

func TestWhatClustersCannotShare(t *testing.T) {
	for text, want := range map[string]string{
		section + "clusters: [{name: lab, base_domain: example.com}]":                                      ":2: clusters[0].api_address: is left out, and so is bootd's own address, which is the cluster okd's too",
		section + "clusters: [{name: lab, base_domain: example.com, api_address: 198.18.0.4}]":             "clusters[0].ingress_address: is left out",
		listed + "- {name: dev, base_domain: example.com, api_address: 198.18.0.4}":                        ":3: clusters[1].api_address: 198.18.0.4 is the cluster lab's too",
		listed + "- {name: lab, base_domain: example.org}":                                                 ":3: clusters[1].name: there is a cluster lab.example.com already",
		"clusters: [{name: a, base_domain: b, apps_domain: c}, {name: d, base_domain: b, apps_domain: c}]": "clusters[1].apps_domain: c is that of the cluster a",
		section + "clusters: [{name: lab, base_domain: example.com, control_planes: 1}]":                   "must not be the node's own",
		section + listed + "dhcp: {mode: server, range: 198.18.0.2-198.18.0.9}":                            "is in the DHCP range",
		listed + "install: {build: 9.0.1-0}":                                                               "write the build in clusters/NAME/build",
		listed + "- {name: ../etc, base_domain: example.com}":                                              "is not a DNS name",
		listed + "- {name: dev, base_domain: example.com, platform: baremetal}":                            ":3: clusters[1].platform: baremetal needs",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	err := mustLoad(t, section+listed).Resolve([]netip.Prefix{prefix("198.18.0.4/24")})
	if err == nil || !strings.Contains(err.Error(), "198.18.0.4 is the cluster okd's too") {
		t.Errorf("with bootd's own address written out, got %v", err)
	}
}

func TestARunningClusterIsNotLeftBehindInItsDirectory(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{FileName: listed, "cluster/metadata.json": "{}"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "keep that cluster under `cluster:`") {
		t.Errorf("got %v", err)
	}
}

func TestAViewOutlastsResolve(t *testing.T) {
	view, err := mustLoad(t, listed+section+"install: {build: 9.0.1-0}").Choose("lab")
	if err == nil {
		err = view.Resolve([]netip.Prefix{prefix("198.18.0.1/24"), prefix("198.18.0.4/32")})
	}
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(view.Cluster.Dir(), view.ClusterNames(), view.Cluster.Fronts()[0], view.Install.Build == "", view.IsTaken(addr("198.18.0.4")))
	if want := "clusters/lab [okd lab] {198.18.0.4:6443 true clusters[0].api_address} true true\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAClusterComesAtOnceAndGoesWithARestart(t *testing.T) {
	one, two := mustLoad(t, section), mustLoad(t, section+listed)
	if next, due := one.Apply(*two); !next.Several() || due != nil {
		t.Errorf("adding gives %v, with %v due", next.ClusterNames(), due)
	}
	if next, due := two.Apply(*one); !next.Several() || fmt.Sprint(due) != "[clusters]" {
		t.Errorf("removing gives %v, with %v due", next.ClusterNames(), due)
	}
}

func TestABareMetalClusterLeavesTheOthersTheirDNS(t *testing.T) {
	const metal = section + "clusters: [{name: lab, base_domain: example.com, platform: baremetal, api_address: 198.18.0.5, ingress_address: 198.18.0.6}]\n"
	if _, err := load(t, metal+"network: {ntp: 198.18.0.254}"); err == nil || !strings.Contains(err.Error(), "name one in network.forwarders") {
		t.Errorf("got %v", err)
	}
	c := mustLoad(t, metal+"network: {ntp: 198.18.0.254, forwarders: 198.18.0.254}")
	if err := c.Resolve([]netip.Prefix{prefix("198.18.0.1/24")}); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(c.Network.DNS, c.Of(c.Clusters()[0]).Network.DNS, c.Of(c.Clusters()[1]).Network.DNS); got != "[198.18.0.1] [198.18.0.1] [198.18.0.254]" {
		t.Errorf("DHCP, okd and lab have %s", got)
	}
}

func TestAClustersAddressDoesNotBecomeBootdsOwn(t *testing.T) {
	c := mustLoad(t, section+listed+"network: {cidr: 198.18.0.0/24}")
	err := c.Resolve([]netip.Prefix{prefix("198.18.0.4/32"), prefix("198.18.0.1/24")})
	if err != nil || c.Address != addr("198.18.0.1") {
		t.Errorf("got %s, %v", c.Address, err)
	}
}
