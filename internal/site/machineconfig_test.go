package site

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bootd/bootd/boot"
)

const varManifest = "manifests/var.yaml"

// wipes gives a MachineConfig that wipes a disk. Its name is on line 4.
func wipes(name, pool, device string) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: %s
  labels: {machineconfiguration.openshift.io/role: %s}
spec:
  config:
    ignition: {version: 3.2.0}
    storage:
      disks: [{device: %s, wipeTable: yes}]
`, name, pool, device)
}

func writesMOTD(name string) string {
	return strings.Replace(wipes(name, "worker", "x"), "disks: [{device: x, wipeTable: yes}]", "files: [{path: /etc/motd}]", 1)
}

func bootstrapWith(name, manifest string) string {
	return fmt.Sprintf(`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/openshift/%s","contents":{"source":"data:text/plain;charset=utf-8;base64,%s"}}]}}`,
		name, base64.StdEncoding.EncodeToString([]byte(manifest)))
}

// wiped checks the file and the device of each of a role's MachineConfigs.
func (f *fixture) wiped(snap *Snapshot, role boot.Role, want ...string) {
	f.Helper()
	var got []string
	for _, fragment := range snap.MachineConfigs[role] {
		var keys struct {
			Storage struct {
				Disks []struct {
					Device    string
					WipeTable bool
				}
			}
		}
		f.must(json.Unmarshal(fragment.JSON, &keys))
		if disk := keys.Storage.Disks[0]; disk.WipeTable {
			got = append(got, fragment.File+" "+disk.Device)
		}
	}
	if !slices.Equal(got, want) || len(snap.Problems) > 0 {
		f.Fatalf("got %q, want %q; problems %v", got, want, snap.Problems)
	}
}

func TestEveryFormOfManifest(t *testing.T) {
	one := wipes("98-var", "worker", "/dev/vdb")
	data, err := yaml.YAMLToJSON([]byte(one))
	if err != nil {
		t.Fatal(err)
	}
	asJSON := string(data)
	const namespace = `{"apiVersion":"v1","kind":"Namespace"}`
	_, untyped, _ := strings.Cut(one, "kind: MachineConfig\n")
	for name, text := range map[string]string{
		"plain":      one,
		"windows":    "\ufeff" + strings.ReplaceAll(one, "\n", "\r\n"),
		"documents":  "# a\n---\n" + namespace + "\n--- # b\n" + one + "---\n" + writesMOTD("50-motd") + "---\n",
		"merge key":  strings.Replace(one, "{device:", "{<<: {device: /dev/vdz}, device:", 1),
		"JSON":       strings.ReplaceAll(asJSON, "/", `\/`),
		"JSON twice": namespace + "\n" + asJSON,
		"list":       "apiVersion: v1\nkind: List\nitems:\n- " + namespace + "\n- " + asJSON,
		"typed list": "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigList\nitems:\n- " + strings.ReplaceAll(untyped, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			f := newSite(t, varManifest, text)
			f.wiped(f.Snapshot(), boot.RoleWorker, varManifest+" /dev/vdb")
			f.wiped(f.Snapshot(), boot.RoleControlPlane)
		})
	}
}

func TestMachineConfigsGoByNameAndPool(t *testing.T) {
	f := newSite(t, "manifests/a.yaml", wipes("99-z", "worker", "/dev/vdb"), "manifests/b.yml", wipes("10-a", "worker", "/dev/vdc"),
		"manifests/c.yaml", wipes("50-m", "master", "/dev/vdd"),
		"manifests/e.yaml~", "[", "manifests/.f.yaml", "[", "manifests/g.yaml/.h.yaml", "[",
		"manifests/old.yaml", strings.Replace(writesMOTD("50-old"), "3.2.0", "2.2.0", 1))
	f.wiped(f.Snapshot(), boot.RoleWorker, "manifests/b.yml /dev/vdc", "manifests/a.yaml /dev/vdb")
	f.wiped(f.Snapshot(), boot.RoleControlPlane, "manifests/c.yaml /dev/vdd")
	snap := f.edit("manifests/d.yaml", wipes("50-i", "Worker", "/dev/vde"))
	f.problem(snap, `manifests/d.yaml:4: MachineConfig "50-i": no node gets its storage`)
	if !snap.Problems[0].Warning || len(snap.MachineConfigs[boot.RoleWorker]) != 2 {
		t.Errorf("got %+v", snap)
	}
}

func TestMachineConfigsInBootstrapCountToo(t *testing.T) {
	const embedded = "cluster/bootstrap.ign (openshift/var.yaml) /dev/vdb"
	f := newSite(t, "cluster/bootstrap.ign", bootstrapWith("openshift/var.yaml", wipes("98-var", "worker", "/dev/vdb")))
	f.wiped(f.Snapshot(), boot.RoleWorker, embedded)
	f.wiped(f.edit(varManifest, "# the same\n"+wipes("98-var", "worker", "/dev/vdb")), boot.RoleWorker, varManifest+" /dev/vdb")
	f.wiped(f.edit(varManifest, wipes("98-var", "worker", "/dev/vdc")), boot.RoleWorker, embedded, varManifest+" /dev/vdc")
	f.wiped(f.remove("manifests"), boot.RoleWorker, embedded)
}

func TestUnreadableMachineConfigsBlockTheirPools(t *testing.T) {
	good := wipes("98-var", "worker", "/dev/vdb")
	for _, c := range []struct {
		file, text, want string
		hosts            []int
	}{
		{varManifest, good + "---\na: b\n c: d\n", varManifest + ":13: is not valid YAML", []int{1, 2}},
		{varManifest, strings.Replace(good, "MachineConfig", "machineconfig", 1), varManifest + ":1: the cluster would not take this", []int{1, 2}},
		{varManifest, "```yaml\n" + good + "```\n", varManifest + ":1: a Markdown code fence", []int{1, 2}},
		{varManifest, strings.Replace(good, "yes", "'yes'", 1), varManifest + `:4: MachineConfig "98-var": spec.config: storage.disks.wipeTable has a value of the wrong type (string, not bool)`, []int{1}},
		{varManifest, good + good, varManifest + ":1: it is not a Kubernetes object", []int{1, 2}},
		{varManifest, wipes("98-var", "worker", "vdb"), varManifest + `:4: MachineConfig "98-var": spec.config: storage.disks.0.device`, []int{1}},
		{varManifest, strings.Replace(good, "3.2.0", "2.2.0", 1), varManifest + `:4: MachineConfig "98-var": spec.config: ignition.version`, []int{1}},
		{"cluster/bootstrap.ign", bootstrapWith("manifests/x.yaml", good+"["), "cluster/bootstrap.ign:1: the manifest manifests/x.yaml:", []int{1, 2}},
		{"cluster/bootstrap.ign", "{", "cluster/bootstrap.ign:1: is not whole", []int{1, 2, 3}},
	} {
		f := newSite(t, varManifest, good, fileA, worker(1),
			fileB, fmt.Sprintf("{mac: %q, role: master}", mac(2)), "profiles/c.yaml", fmt.Sprintf("{mac: %q, role: bootstrap}", mac(3)))
		snap := f.edit(c.file, c.text)
		f.problem(snap, c.want, c.hosts...)
		for n := 1; n <= 3; n++ {
			if blocked := holds(snap.ByMAC[mac(n)]); strings.HasPrefix(blocked, c.want) != slices.Contains(c.hosts, n) {
				t.Errorf("%s: host %d is blocked by %q", c.want, n, blocked)
			}
		}
		f.blocked(f.restart(), c.want)
		f.ready(f.remove(c.file), 1)
	}
	f := newSite(t, fileA, worker(1), "manifests", "a file")
	f.problem(f.Snapshot(), "manifests: cannot be listed", 1)
	f.blocked(f.Snapshot(), "cannot be listed")
}

func TestOnlyAChangeToStorageChangesAProfile(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	bare := f.ready(f.Snapshot(), 1)
	if p := f.ready(f.edit(varManifest, writesMOTD("50-motd")+"---\n"+wipes("98-var", "master", "/dev/vdb")), 1); p != bare {
		t.Errorf("got %+v", p)
	}
	first := f.edit(varManifest, wipes("98-var", "worker", "/dev/vdb"))
	if p := f.ready(first, 1); p.Hash == bare.Hash || !p.Changed.After(bare.Changed) {
		t.Errorf("got %+v", p)
	}
	second := f.edit(varManifest, writesMOTD("50-motd")+"---\n"+wipes("98-var", "worker", "/dev/vdb"))
	if f.ready(second, 1) != f.ready(first, 1) {
		t.Error("the same MachineConfig gave a new profile")
	}
	if p := f.ready(f.remove(varManifest), 1); p.Hash != bare.Hash || !p.Changed.After(f.ready(first, 1).Changed) {
		t.Errorf("got %+v", p)
	}
}

func TestManifestsAreWatched(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	await := f.run(time.Hour, func(*Snapshot) {})
	for _, device := range []string{"/dev/vdb", "/dev/vdc"} {
		f.write(varManifest, wipes("98-var", "worker", device))
		await(func(s *Snapshot) bool {
			configs := s.MachineConfigs[boot.RoleWorker]
			return len(configs) == 1 && strings.Contains(string(configs[0].JSON), device)
		})
	}
}

func TestWarnsOfWhatTheClusterReplaces(t *testing.T) {
	for text, want := range map[string]string{
		"storage:\n  files: [{path: /etc/containers/registries.conf}]":    ":4: /etc/containers/registries.conf will be replaced by the cluster's",
		"storage: {files: [{path: '/etc/{{ \"motd\" }}'}]}":               `:3: /etc/motd will be replaced by the MachineConfig "50-motd"`,
		"systemd: {units: [{name: kubelet.service, contents: '[Unit]'}]}": ":3: /etc/systemd/system/kubelet.service will be replaced",
		"passwd: {users: [{name: core, password_hash: SECRET}]}":          ":3: the password of core will be replaced",
	} {
		f := newSite(t, fileA, worker(1), fileB, fmt.Sprintf("{mac: %q, role: bootstrap}", mac(2)),
			"profiles/groups/all.bu", butane+text, "manifests/motd.yaml", writesMOTD("50-motd"))
		f.problem(f.Snapshot(), "profiles/groups/all.bu"+want, 1)
		f.ready(f.Snapshot(), 1)
		if p := f.Snapshot().Problems[0]; !p.Warning || !strings.Contains(p.Message, "manifests/") {
			t.Errorf("got %+v", p)
		}
	}
	f := newSite(t, fileA, worker(1), "profiles/a.bu", butane+"systemd: {units: [{name: kubelet.service, dropins: [{name: 50-own.conf, contents: '[Unit]'}]}]}")
	if problems := f.Snapshot().Problems; len(problems) > 0 {
		t.Errorf("got %v", problems)
	}
}
