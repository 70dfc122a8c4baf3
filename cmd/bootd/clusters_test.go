package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/loopback"
)

func TestASecondClusterIsAddedWhileBootdRuns(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	const one = "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\ncluster: {name: okd, base_domain: example.com}\n"
	sh.write("bootd.yaml", one)
	site.Start()
	sh.ok("assign 02:00:00:00:00:01 worker --hostname w1 --ip 127.0.0.21")
	sh.ok("cluster status --cluster okd", "w1")
	sh.fails("assign 02:00:00:00:00:02 worker --cluster lab", `has no cluster "lab"`)

	address := site.Box.At(6443).Addr().Next()
	sh.write("bootd.yaml", one+fmt.Sprintf("clusters: [{name: lab, base_domain: example.com, api_address: %s, ingress_address: %[1]s}]", address))
	site.Eventually("lab is in force", func() bool { status, _, _ := sh.run("cluster", "status", "--cluster", "lab"); return status == 0 })
	sh.ok("assign 02:00:00:00:00:02 worker --cluster lab --hostname w2 --ip 127.0.0.22", "clusters/lab/worker.ign is missing", "prepare --cluster lab")
	sh.ok("hosts", "okd/worker", "lab/worker")
	for _, command := range []string{"status", "report", "gather", "reset --yes", "prepare", "wait install-complete"} {
		sh.fails("cluster "+command, "several clusters (okd, lab)")
	}
	if out := sh.ok("cluster status --cluster lab", "w2"); strings.Contains(out, "w1") {
		t.Errorf("lab has a host of okd:\n%s", out)
	}
	sh.ok("cluster gather --cluster lab", "clusters/lab/log-bundle-")
	sh.ok("check", "cluster/build: is missing", "Problems: 0")

	sh.ok("export bind --json --out "+t.TempDir(), "db.okd.example.com", "db.lab.example.com")
	sh.ok("export ansible", "cluster_lab:\n      hosts:\n        w2:")
	sh.ok("export dnsmasq", `15,"okd.example.com"`, `tag:bootd-domain-02-00-00-00-00-02,15,"lab.example.com"`)
	sh.ok("export dhcpd", `host-name "w2"; option domain-name "lab.example.com";`)
	sh.ok("export kea", `"data": "lab.example.com"`)
	ofOKD, ofLab, _ := strings.Cut(sh.ok("export haproxy"), "listen lab-api")
	if strings.Contains(ofOKD, "127.0.0.22") || strings.Contains(ofLab, "127.0.0.21") || !strings.Contains(ofLab, "src 127.0.0.22") {
		t.Errorf("the clusters' hosts are mixed:\n%s\n%s", ofOKD, ofLab)
	}

	resp, err := http.Get("http://" + site.Box.At(8081).String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	metrics, _ := io.ReadAll(resp.Body)
	sh.has(string(metrics), `bootd_cluster_install_complete{cluster="okd"} 0`, `bootd_cluster_phase{cluster="lab",phase="inventory"} 1`)
	ignored, _ := os.ReadFile(filepath.Join(site.Dir, ".gitignore"))
	sh.has(string(ignored), "\n/clusters\n")

	sh.write("clusters/lab/metadata.json", `{"clusterName":"lab","clusterID":"lab-1"}`)
	site.Eventually("the last good copy is saved", func() bool {
		_, err := os.Stat(filepath.Join(site.Dir, "state/last-good/clusters/lab/metadata.json"))
		return err == nil
	})
	site.Stop()
	sh.write("clusters/lab/metadata.json", "{")
	site.Start()
	sh.ok("cluster status --cluster lab --json", `"lab-1"`)
	_, doctor, _ := sh.run("doctor", "--no-probe")
	sh.has(doctor, "lab: clusters/lab/metadata.json")
}

func TestCheckRefusesAnAddressThatTwoClustersShare(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", "cluster: {name: okd, base_domain: example.com}\nclusters: [{name: lab, base_domain: example.com}]")
	sh.write("profiles/02-00-00-00-00-01.yaml", "{role: worker, cluster: lab, ip: 198.18.0.21}")
	status, out, warnings := sh.run("check")
	if strings.Contains(out+warnings, "gateway") {
		t.Errorf("settings that were not read are judged:\n%s%s", out, warnings)
	}
	sh.has(fmt.Sprint(status, " ", out), "1 bootd.yaml:2: clusters[0].api_address", "ip address add", "Problems: 1.")
}

func TestATakenPortOfOneClusterStopsNoOther(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	sh, api := shell{T: t, dir: site.Dir}, site.Box.At(6443)
	sh.write("bootd.yaml", fmt.Sprintf("interface: lo\ndhcp: {mode: off}\ndiscovery: {image: kickstart}\ncluster: {name: okd, base_domain: example.com, api_address: %s, ingress_address: %[1]s}\n"+
		"clusters: [{name: lab, base_domain: example.com}]", api.Addr().Next()))
	other, err := net.Listen("tcp4", api.String())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	site.Start()
	_, _, problems := sh.run("hosts")
	sh.has(problems, "load balancer port 6443 of lab is in use")
}

func TestImportsAndCuresNameTheCluster(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\ncluster: {name: okd, base_domain: example.com}\n"+
		"clusters: [{name: lab, base_domain: example.com, api_address: 198.18.0.4, ingress_address: 198.18.0.4}]")
	for i, c := range []struct{ format, text string }{
		{"csv", "mac,role\n02:00:00:00:00:01,control-plane\n"},
		{"agent-config", "apiVersion: v1beta1\nkind: AgentConfig\nhosts: [{role: master, interfaces: [{name: eth0, macAddress: '02:00:00:00:00:02'}]}]\n"},
	} {
		sh.stdin = c.text
		if status, _, said := sh.run("import", c.format, "-", "--cluster", "lba"); status == 0 || !strings.Contains(said, `no cluster "lba"`) {
			t.Errorf("a mistyped cluster gives %d: %s", status, said)
		}
		sh.ok("import "+c.format+" - --cluster lab", "New: 1.")
		sh.ok("import "+c.format+" - --cluster lab", "The same already: 1.")
		profile, _ := os.ReadFile(filepath.Join(sh.dir, fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", i+1)))
		sh.has(string(profile), "cluster: lab\n")
	}
	sh.fails("import agent-config -", "several clusters (okd, lab)")
	sh.fails("cluster prepare --cluster lab", "only 2 of 3", "`bootd assign HOST... control-plane --cluster lab`")
	sh.fails("cluster prepare --cluster okd", "no host has the role control-plane")
}
