package prepare

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site"
)

func butaneManifest(name string) string {
	return "variant: openshift\nversion: 4.19.0\nmetadata:\n  name: " + name + "\n  labels: {machineconfiguration.openshift.io/role: worker}\n" +
		"openshift: {kernel_arguments: [quiet]}\n"
}

func TestButaneManifestsAreAppliedOnce(t *testing.T) {
	r := newRig(t, settings)
	r.write("manifests/chrony.bu", butaneManifest("99-chrony")+"storage: {files: [{path: /etc/chrony.conf, contents: {local: chrony.conf}}]}\n")
	r.write("manifests/chrony.conf", "rtcsync")
	for _, files := range [][2]string{{"same", "same.yaml"}, {"source", "renamed.yml"}} {
		source := butaneManifest("99-" + files[0])
		translated, err := site.ReadManifest(t.TempDir(), "manifests/a.bu", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		r.write("manifests/"+files[0]+".bu", source)
		r.write("manifests/"+files[1], string(translated.Data))
	}
	r.ok()
	files := r.bootstrap()
	r.has(files["/opt/openshift/openshift/chrony.yaml"], "kind: MachineConfig", "kernelArguments:", "data:,rtcsync")
	for _, name := range []string{"99-chrony", "99-same", "99-source"} {
		count := 0
		for _, text := range files {
			count += strings.Count(text, "name: "+name+"\n")
		}
		if count != 1 {
			t.Errorf("%s is in bootstrap.ign %d times", name, count)
		}
	}
	r.has(r.said.String(), "manifests/renamed.yml already has the MachineConfig of manifests/source.bu")
	if strings.Contains(r.said.String(), "is left out") {
		t.Errorf("a local file was taken for a stray one: %s", r.said.String())
	}
}

func TestFaultsInButaneManifestsStopPrepare(t *testing.T) {
	for text, want := range map[string]string{
		"variant: fcos\nversion: 1.5.0\n":                              "manifests/b.bu:1: only Butane's openshift variant",
		butaneManifest("99-b") + "storag: {}\n":                        "manifests/b.bu:7: storag: unused key",
		strings.Replace(butaneManifest("99-a"), "worker", "master", 1): `manifests/b.bu:4: manifests/a.bu has the MachineConfig "99-a" too`,
	} {
		r := newRig(t, settings)
		r.write("manifests/a.bu", butaneManifest("99-a"))
		r.write("manifests/b.bu", text)
		r.fails(want)
	}
}
