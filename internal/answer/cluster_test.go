package answer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

const plainIgnition = `{"ignition":{"version":"3.2.0"}}`

func node(n byte) boot.MAC { return boot.MAC{2, 0, 0, 0, 1, n} }

// newCluster has the worker w0 at .101, bootstrap at .10, and cp1 and cp2 after it.
func newCluster(t *testing.T) *rig {
	r := newRig(t)
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"cluster: {name: okd, base_domain: example.com, apps_domain: example.org}\n")
	r.write("cluster/metadata.json", `{"clusterID":"ours"}`)
	r.write("cluster/master.ign", plainIgnition)
	r.write("cluster/bootstrap.ign", plainIgnition)
	r.assign(0, "role: bootstrap\nthen: worker\n")
	r.assign(1, "role: master\nhostname: cp1\n")
	r.assign(2, "role: master\nhostname: cp2\n")
	return r
}

func (r *rig) assign(n byte, profile string) {
	r.write("profiles/"+node(n).Dashes()+".yaml", fmt.Sprintf("%sip: 198.18.0.%d\n", profile, 10+n))
	r.crash()
}

func (r *rig) is(mac boot.MAC, state boot.State, reason string) fleet.View {
	r.Helper()
	view, err := r.Fleet.Host(mac)
	if r.must(err); view.State != state || !strings.Contains(condition.Join(view.Reasons), reason) {
		r.Fatalf("%s is %s (%s), want %s with %q", mac, view.State, condition.Join(view.Reasons), state, reason)
	}
	return view
}

func (r *rig) completeBootstrap() {
	r.must(r.Clusters.Record(r.Context(), r.Fleet.Site().Cluster, cluster.BootstrapComplete))
	r.must(r.Fleet.Review(r.Context()))
}

func (r *rig) guardWith(mac boot.MAC, disks ...inventory.Disk) (inventory.GoAhead, error) {
	return HTTP{r.Answers}.Guard(r.Context(), r.secret(mac), r.clientOf(r.secret(mac)), &inventory.Inventory{BootID: rand.Text(), Disks: disks}, http.Proof{})
}

func TestOrdering(t *testing.T) {
	r := newCluster(t)
	r.is(node(0), boot.StateHeld, "2 of 3 hosts")
	if r.guard(r.secret(node(1))) == nil {
		t.Fatal("a control-plane host started alone")
	}
	r.assign(3, "role: master\nhostname: cp3\ngroup: missing\n")
	r.is(node(1), boot.StateHeld, "cp3 is held")
	r.is(node(3), boot.StateHeld, "no group")
	r.assign(3, "role: master\nhostname: cp3\n")
	for n := range byte(4) {
		r.is(node(n), boot.StatePending, "")
	}

	r.install(node(1))
	r.assign(3, "role: master\nhostname: cp3\ngroup: missing\n")
	r.install(node(2))
	r.is(reservedMAC, boot.StateHeld, "workers wait")
	r.completeBootstrap()
	r.is(reservedMAC, boot.StatePending, "")
	r.assign(4, "role: bootstrap\n")
	r.is(node(4), boot.StateHeld, "bootstrap is complete")
	r.is(reservedMAC, boot.StatePending, "")
}

func TestThenWorkerReachesOnlyThisClustersBootstrapStamp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*inventory.Disk)
		wipes  bool
	}{
		"its stamp":       {func(*inventory.Disk) {}, true},
		"another cluster": {func(d *inventory.Disk) { d.Stamp.ClusterID = "theirs" }, false},
		"another role":    {func(d *inventory.Disk) { d.Stamp.Role = "control-plane" }, false},
		"no stamp":        {func(d *inventory.Disk) { d.Stamp = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t)
			r.assign(3, "role: master\n")
			r.install(node(0))
			disk := r.is(node(0), boot.StateInstalled, "").Host.Inventory.Disks[0]
			stamp := *disk.Stamp
			disk.Stamp = &stamp
			r.completeBootstrap()
			r.crash()
			r.is(node(0), boot.StatePending, "reinstall")

			c.change(&disk)
			answer, err := r.guardWith(node(0), disk)
			if (err == nil) != c.wipes || c.wipes && (answer.Stamp.Role != "worker" || answer.Stamp.IP != "198.18.0.10") {
				t.Fatalf("got %+v, %v", answer, err)
			}
			if !c.wipes {
				r.is(node(0), boot.StateInstalled, "")
			}
		})
	}
}

func TestThenWorkerSparesOtherDisksAndOrdersOnce(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	r.install(node(0))
	disk := r.is(node(0), boot.StateInstalled, "").Host.Inventory.Disks[0]
	r.completeBootstrap()
	if _, err := r.guardWith(node(0), disk, inventory.Disk{Name: "vdb", Contents: inventory.CoreOS}); err == nil {
		t.Error("another install would be wiped")
	}
	r.must(r.Fleet.Cancel(t.Context(), node(0)))
	r.crash()
	r.is(node(0), boot.StateInstalled, "drift")
}

func TestABootstrapWithOldCertificatesIsHeld(t *testing.T) {
	r := newCluster(t)
	file := func(path string, life time.Duration) string {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotAfter: time.Now().Add(life)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		r.must(err)
		return fmt.Sprintf(`{"path":%q,"contents":{"source":"data:;base64,%s"}}`, path, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	r.write("cluster/bootstrap.ign", `{"ignition":{"version":"3.2.0"},"storage":{"files":[`+file("/opt/openshift/tls/root-ca.crt", 9999*time.Hour)+","+
		file("/opt/openshift/tls/kubelet-signer.crt", 24*time.Hour)+","+file("/etc/pki/ca-trust/source/anchors/ca.crt", -time.Hour)+"]}}")
	r.assign(3, "role: master\n")
	r.skew.Store(int64(11 * time.Hour))
	r.is(node(0), boot.StatePending, "")
	r.skew.Store(int64(13 * time.Hour))
	r.is(node(0), boot.StateHeld, "certificate-age: ")
	r.is(node(1), boot.StateHeld, "is held")
	r.assign(0, "role: bootstrap\nwaive: [certificate-age]\n")
	r.is(node(0), boot.StatePending, "")
	r.skew.Store(int64(24 * time.Hour))
	r.is(node(0), boot.StateHeld, "expired")
	r.completeBootstrap()
	r.is(reservedMAC, boot.StatePending, "")
}

func TestNames(t *testing.T) {
	r := newCluster(t)
	leased := r.address(workerMAC)
	resolves := func(name, want string) {
		t.Helper()
		if addresses, ours := (Names{r.Answers}).Lookup(name); fmt.Sprint(addresses, ours) != want {
			t.Errorf("%s: %v %v, want %s", name, addresses, ours, want)
		}
	}
	for name, want := range map[string]string{
		"api.okd.example.com": "[198.18.0.1] true", "api-int.okd.example.com": "[198.18.0.1] true",
		"a.b.apps.okd.example.com": "[198.18.0.1] true", "shop.example.org": "[198.18.0.1] true",
		"cp1.okd.example.com": "[198.18.0.11] true", "worker-000002.okd.example.com": "[" + leased.String() + "] true",
		"nobody.okd.example.com": "[] true", "okd.example.com": "[] true",
		"cp1": "[] false", "www.example.com": "[] false", "notokd.example.com": "[] false",
	} {
		resolves(name, want)
	}

	r.assign(3, "role: master\n")
	r.install(node(1))
	r.assign(1, "role: master\nhostname: renamed\n")
	r.assign(2, "role: master\nhostname: second\n")
	resolves("cp1.okd.example.com", "[198.18.0.11] true")
	resolves("second.okd.example.com", "[198.18.0.12] true")
	resolves("cp2.okd.example.com", "[] true")
	if got := (Names{r.Answers}).Reverse(addr("198.18.0.11")); fmt.Sprint(got) != "[cp1.okd.example.com]" {
		t.Errorf("PTR: %v", got)
	}

	r.stop()
	r.write("state/bootd.db", strings.Repeat("damage", 10000))
	r.start()
	resolves("cp1.okd.example.com", "[198.18.0.11] true")
	r.is(node(1), boot.StateInstalled, "")
}

func TestATypoDoesNotCancelThenWorker(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	r.install(node(0))
	r.completeBootstrap()
	// Nobody waits for this order's commit, so only a clean stop is sure to keep it.
	r.stop()
	r.start()
	r.assign(0, "role: bootstrap\nthen: worker\ngroup: typo\n")
	r.is(node(0), boot.StateHeld, "typo")
	r.assign(0, "role: bootstrap\nthen: worker\n")
	r.is(node(0), boot.StatePending, "reinstall")
}

func TestAClusterHostOnAnotherVLANNeedsAnAddress(t *testing.T) {
	r := newCluster(t)
	r.write("profiles/02-00-00-00-00-02.yaml", "role: worker\nnetwork: {vlan: 7}\n")
	r.crash()
	r.is(workerMAC, boot.StateHeld, "needs a fixed address")
}

func TestOnlyAnotherVLANLeavesATaggedPXEVLAN(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", strings.Replace(siteFiles["bootd.yaml"], "network: {", "network: {vlan: 7, dns: 198.18.0.53, ", 1))
	for _, c := range []struct {
		named, vlan int
		leased      bool
	}{{0, 7, true}, {7, 7, true}, {8, 8, false}} {
		mac := node(byte(c.named))
		r.assign(byte(c.named), fmt.Sprintf("role: worker\nnetwork: {vlan: %d}\n", c.named))
		network := r.Fleet.Site().Network(r.is(mac, boot.StatePending, "").Profile, mac, nil)
		if network.VLAN != c.vlan || network.Address.IsValid() == c.leased {
			t.Errorf("%+v: installed with %+v", c, network)
		}
		script, err := HTTP{r.Answers}.Script(mac, boot.AMD64, r.address(mac))
		if r.must(err); !strings.Contains(script, " vlan=vlan7:pxe0 ip=vlan7:dhcp ") {
			t.Errorf("%+v: the script is %s", c, script)
		}

		// With no ip, the lease becomes the host's address.
		mac = node(byte(20 + c.named))
		r.write("profiles/"+mac.Dashes()+".yaml", fmt.Sprintf("role: worker\nnetwork: {vlan: %d}\n", c.named))
		r.crash()
		lease := r.address(mac)
		r.install(mac)
		if got := r.is(mac, boot.StateInstalled, "").Host.Installed.IP; (got == lease) != c.leased {
			t.Errorf("%+v: leased %s, and installed with %s", c, lease, got)
		}
	}
}

func TestBackends(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	has := func(port uint16, want string) {
		t.Helper()
		var got []int
		for _, backend := range r.Pool(config.SectionDir, port).Backends() {
			got = append(got, int(backend.Addr().As4()[3]))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("port %d has %v, want %s", port, got, want)
		}
	}
	r.install(node(0))
	_, _ = r.guardWith(node(2), inventory.Disk{Name: "vda", Stamp: &inventory.Stamp{InstallID: "x", Role: "control-plane", ClusterID: "theirs"}})
	has(config.APIPort, "[10 11 13]")
	has(config.IngressHTTPSPort, "[11 13 101]")
	has(config.IngressHTTPPort, "[11 13 101]")
	r.completeBootstrap()
	has(config.MachineConfigPort, "[11 13]")
	r.stop()
	r.write("state/bootd.db", strings.Repeat("damage", 10000))
	r.start()
	has(config.MachineConfigPort, "[11 13]")
	if admit := r.Pool(config.SectionDir, config.MachineConfigPort).Admit; !admit(addr("198.18.0.11")) || admit(addr("198.18.0.12")) {
		t.Error("without the database, port 22623 must admit this cluster's nodes, and no other's")
	}
}
