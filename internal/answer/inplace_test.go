package answer

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/inventory"
)

const inPlaceConfig = `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/ca.key","mode":384,"contents":{"source":"data:,KEY"}}]},
"systemd":{"units":[{"name":"bootkube.service","contents":"[Service]"},{"name":"install-to-disk.service","contents":"[Service]"}]}}`

// newSingleNode has the node solo at .11.
func newSingleNode(t *testing.T) *rig {
	r := newRig(t)
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"cluster: {name: okd, base_domain: example.com, control_planes: 1}\n")
	r.write("cluster/metadata.json", `{"clusterID":"ours"}`)
	r.write("cluster/"+site.InPlaceName, inPlaceConfig)
	r.assign(1, "role: control-plane\nhostname: solo\n")
	return r
}

func pc(bootID string) *inventory.Inventory {
	return &inventory.Inventory{BootID: bootID, CPU: inventory.CPU{Threads: 8}, Disks: []inventory.Disk{{Name: "vda", SizeBytes: 128e9, Contents: inventory.Empty}}}
}

func (r *rig) bootstrap(secret string, inv *inventory.Inventory, proof http.Proof) ([]byte, error) {
	return HTTP{r.Answers}.Bootstrap(r.Context(), secret, r.clientOf(secret), inv, proof)
}

func (r *rig) refusesBootstrap(secret string, inv *inventory.Inventory, why string) {
	r.Helper()
	answer, err := r.bootstrap(secret, inv, http.Proof{})
	if answer != nil || err == nil || !strings.Contains(err.Error(), why) {
		r.Fatalf("got %q and %v, want a refusal with %q", answer, err, why)
	}
}

func TestTheEarlyGuardSpendsNothingAndAllowsNoWrite(t *testing.T) {
	r := newSingleNode(t)
	r.must(r.reinstall(node(1)))
	secret := r.secret(node(1))
	server, client := HTTP{r.Answers}, r.clientOf(secret)
	live, err := server.LiveConfig(secret, client)
	if err != nil || strings.Contains(string(live), "ca.key") || !strings.Contains(string(live), "bootd-bootstrap.service") {
		t.Fatalf("the live config is %s, %v", live, err)
	}
	if server.Progress(secret, client, inventory.Progress{BootID: "b", Text: "pulling"}, http.Proof{}) == nil {
		t.Error("progress was taken before the guard")
	}

	body, err := r.bootstrap(secret, pc("b"), http.Proof{})
	r.must(err)
	var answer inventory.Bootstrap
	r.must(json.Unmarshal(body, &answer))
	if f := answer.Files; len(f) != 2 || string(f[0].Data) != "KEY" || f[0].Mode != 0o600 || f[1].Path != "/etc/systemd/system/bootkube.service" {
		t.Errorf("it gets %+v", f)
	}
	r.must(server.Progress(secret, client, inventory.Progress{BootID: "b", Text: "pulling\x1b\nit"}, http.Proof{}))
	v := r.is(node(1), boot.StateInstalling, "")
	if h := v.Host; h.Write != nil || h.Attempts != nil || !h.Ordered() || h.Recipient == nil || v.Timeline[len(v.Timeline)-1].Text != "pulling it" {
		t.Fatalf("the host is %+v, after %+v", h, v.Timeline)
	}
	if config, err := server.HostConfig(secret, client); err == nil {
		t.Fatalf("before the go-ahead it gets %s", config)
	}

	// The late guard judges the disks as they are by then.
	changed := pc("b")
	changed.Disks[0].Contents = inventory.CoreOS
	if _, err := server.Guard(t.Context(), secret, client, changed, http.Proof{}); err == nil {
		t.Fatal("the late guard passed a disk that nobody was shown")
	}
}

func TestASingleNodeGetsItsNameAndItsOwnResolver(t *testing.T) {
	r := newSingleNode(t)
	secret := r.secret(node(1))
	_, err := r.bootstrap(secret, pc("b"), http.Proof{})
	r.must(err)
	r.crash()
	r.is(node(1), boot.StateInstalling, "")
	_, err = HTTP{r.Answers}.Guard(t.Context(), secret, r.clientOf(secret), pc("b"), http.Proof{})
	r.must(err)
	config, err := HTTP{r.Answers}.HostConfig(secret, r.clientOf(secret))
	if text := string(config); err != nil || !strings.Contains(text, "/etc/hostname") || !strings.Contains(text, "dnsmasq.service") || strings.Contains(text, "ca.key") {
		t.Errorf("its config is %s, %v", config, err)
	}
	r.refusesBootstrap(secret, pc("b"), "has had its go-ahead")

	r.assign(0, "role: control-plane\nhostname: second\n")
	r.isHeldFor(node(0), condition.ClusterRoles)
	for _, name := range []string{"api", "api-int", "console.apps"} {
		if got, _ := (Names{r.Answers}).Lookup(name + ".okd.example.com"); len(got) != 1 || got[0].String() != "198.18.0.11" {
			t.Errorf("%s is %v", name, got)
		}
	}
}

func TestTheEarlyGuardGivesTheKeysToNoOtherMachine(t *testing.T) {
	r := newSingleNode(t)
	secret := r.secret(node(1))
	if answer, err := (HTTP{r.Answers}).Bootstrap(t.Context(), secret, netip.MustParseAddr("10.9.9.9"), pc("b"), http.Proof{}); answer != nil || err == nil {
		t.Fatalf("another address got %q", answer)
	}
	r.refusesBootstrap(r.secret(workerMAC), pc("w"), "does not bootstrap in place")

	own := pc("b")
	own.TPMKey = []byte("own")
	r.refusesBootstrap(secret, own, "not proven")
	shared := r.activated(secret, own)
	sealed, err := r.bootstrap(secret, own, proofBy(shared, "bootstrap"))
	r.must(err)
	if opened, err := shared.Open(sealed); err != nil || !strings.Contains(string(opened), "ca.key") || strings.Contains(string(sealed), "ca.key") {
		t.Fatalf("%q opens as %q, %v", sealed, opened, err)
	}
	if (HTTP{r.Answers}).Progress(secret, r.clientOf(secret), inventory.Progress{BootID: "b"}, http.Proof{}) == nil {
		t.Error("progress was taken without the TPM's proof")
	}
	r.refusesBootstrap(secret, pc("c"), "TPM")
}

func TestTheEarlyGuardHasASingleNodesSizes(t *testing.T) {
	r := newSingleNode(t)
	for why, change := range map[string]func(*inventory.Inventory){
		"a single node needs 8": func(inv *inventory.Inventory) { inv.CPU.Threads = 4 },
		"needs 120 GB":          func(inv *inventory.Inventory) { inv.Disks[0].SizeBytes = 110e9 },
		"old-install":           func(inv *inventory.Inventory) { inv.Disks[0].Contents = inventory.CoreOS },
	} {
		inv := pc(why)
		change(inv)
		r.refusesBootstrap(r.secret(node(1)), inv, why)
	}
}

func TestWhatHoldsASingleNode(t *testing.T) {
	r := newSingleNode(t)
	r.assign(1, "role: control-plane\nhostname: solo\nnetwork: {vlan: 7}\n")
	r.is(node(1), boot.StateHeld, "must keep the address that it bootstraps with")
	r.assign(1, "role: control-plane\nhostname: solo\n")
	r.completeBootstrap()
	r.isHeldFor(node(1), condition.BootstrapComplete)
	r.is(workerMAC, boot.StatePending, "")

	r.write("cluster/"+site.InPlaceName, `{"ignition":{"version":"3.2.0"},"storage":{"disks":[{"device":"/dev/vdb","wipeTable":true}]}}`)
	r.crash()
	r.is(node(1), boot.StateHeld, "unpacks only files and units")
}

func TestOldCertificatesHoldASingleNodeOnlyBeforeItBootstraps(t *testing.T) {
	r := newSingleNode(t)
	expireIn := func(left time.Duration) { r.Fleet.Site().Cluster.Expires = time.Now().Add(left) }
	expireIn(time.Hour)
	r.isHeldFor(node(1), condition.CertificateAge)
	expireIn(20 * time.Hour)
	secret := r.secret(node(1))
	_, err := r.bootstrap(secret, pc("b"), http.Proof{})
	r.must(err)
	expireIn(time.Hour)
	_, err = HTTP{r.Answers}.Guard(t.Context(), secret, r.clientOf(secret), pc("b"), http.Proof{})
	r.must(err)
}
