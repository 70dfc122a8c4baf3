package site

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

const varButane = "manifests/var.bu"

// butaneWipes is the Butane form of wipes, and has its name on line 4 too.
func butaneWipes(name, device string) string {
	return "variant: openshift\nversion: 4.19.0\nmetadata:\n  name: " + name + "\n  labels: {machineconfiguration.openshift.io/role: worker}\n" +
		"openshift: {kernel_arguments: [quiet]}\nstorage:\n  disks: [{device: " + device + ", wipe_table: true}]\n"
}

func generated(t *testing.T, source string) string {
	t.Helper()
	m, err := ReadManifest(t.TempDir(), varButane, []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return string(m.Data)
}

func TestThePlanSeesButaneManifests(t *testing.T) {
	f := newSite(t, fileA, worker(1))
	before := f.Snapshot()
	bare := f.ready(before, 1)
	f.write(varButane, "\ufeff"+strings.ReplaceAll(butaneWipes("98-var", "/dev/vdb"), "\n", "\r\n"))
	if !before.Outdated(bare) {
		t.Error("a new Butane manifest leaves the profile up to date")
	}
	snap := f.edit(varButane, butaneWipes("98-var", "/dev/vdb"))
	f.wiped(snap, boot.RoleWorker, varButane+" /dev/vdb")
	f.wiped(snap, boot.RoleControlPlane)
	if f.ready(snap, 1).Hash == bare.Hash {
		t.Error("the profile's hash lacks the MachineConfig")
	}
	f.problem(f.edit(varButane, strings.Replace(butaneWipes("98-var", "/dev/vdb"), "worker", "infra", 1)), varButane+`:4: MachineConfig "98-var": no node gets`)
	tooNew, _, _ := strings.Cut(strings.Replace(butaneWipes("98-var", ""), "4.19.0", "4.23.0-experimental", 1), "storage:")
	f.problem(f.edit(varButane, tooNew), varButane+":2: Ignition spec 3.7.0-experimental is newer")
}

func TestThePlanFollowsAButaneManifestsLocalFile(t *testing.T) {
	const unit = "manifests/units/format.service"
	f := newSite(t, fileA, worker(1), unit, "[Service]\nExecStart=/usr/sbin/mkfs.xfs -f /dev/vdc\n",
		varButane, butaneWipes("98-var", "/dev/vdb")+"systemd: {units: [{name: format.service, contents_local: units/format.service}]}\n")
	before := f.Snapshot()
	after := f.edit(unit, "[Service]\nExecStart=/usr/sbin/mkfs.xfs -f /dev/vdd\n")
	if !before.Outdated(f.ready(before, 1)) || !strings.Contains(string(after.MachineConfigs[boot.RoleWorker][0].JSON), "/dev/vdd") {
		t.Errorf("got %s", after.MachineConfigs[boot.RoleWorker][0].JSON)
	}
	f.blocked(f.remove(unit), varButane+`:9: the local file "units/format.service" cannot be found`)
	f.ready(f.edit(unit, "[Unit]\n"), 1)
}

func TestABrokenButaneManifestHoldsHosts(t *testing.T) {
	good := butaneWipes("98-var", "/dev/vdb")
	embedding := func(local string) string {
		return good + "  files: [{path: /etc/a, contents: {local: " + local + "}}]\n"
	}
	for text, want := range map[string]string{
		"":                           ":1: only Butane's openshift variant makes a MachineConfig",
		"# a\n\n" + butane:           ":3: only Butane's openshift variant makes a MachineConfig: start the file with variant: openshift",
		good + "systemdd: {}\n":      ":9: systemdd: unused key",
		good + "---\n" + good:        ":9: a second YAML document",
		butaneWipes("98-var", "vdb"): ":8: storage.disks.0.device",
		embedding("../bootd.yaml"):   `:9: the local file "../bootd.yaml" is outside manifests`,
		embedding("pod.yaml"):        `:9: the local file "pod.yaml" would also be applied as a manifest`,

		strings.Replace(good, "4.19.0", "4.19", 1):    ":2: the variant or version is missing or unknown: start the file with variant: openshift",
		strings.Replace(good, "/role", "/missing", 1): ":5: metadata.labels: machineconfiguration.openshift.io/role label is required",
	} {
		f := newSite(t, fileA, worker(1), varButane, text, "manifests/pod.yaml", "{apiVersion: v1, kind: Pod}")
		f.problem(f.Snapshot(), varButane+want, 1)
		f.blocked(f.Snapshot(), varButane+want)
	}
	f := newSite(t, fileA, worker(1), varManifest, good)
	f.blocked(f.Snapshot(), varManifest+":1: this is Butane")
	f = newSite(t, fileA, worker(1), "profiles/a.bu", good)
	f.blocked(f.Snapshot(), "profiles/a.bu:6: openshift.kernel_arguments: only a MachineConfig can hold this: move the file to manifests/")
}

func TestAButaneManifestBesideItsTranslation(t *testing.T) {
	source := butaneWipes("98-var", "/dev/vdb")
	f := newSite(t, fileA, worker(1), varButane, source, varManifest, generated(t, source))
	f.wiped(f.Snapshot(), boot.RoleWorker, varManifest+" /dev/vdb")

	for text, want := range map[string]string{
		butaneWipes("98-var", "/dev/vdc"): `:4: manifests/var.yaml has the MachineConfig "98-var" too, with other contents`,
		butaneWipes("97-new", "/dev/vdc"): ":4: this file becomes manifests/var.yaml, which is there with other contents",
	} {
		snap := f.edit(varButane, text)
		f.problem(snap, varButane+want)
		if len(snap.MachineConfigs[boot.RoleWorker]) != 2 {
			t.Errorf("the plan must count both files, and has %s", snap.MachineConfigs[boot.RoleWorker])
		}
	}
}
