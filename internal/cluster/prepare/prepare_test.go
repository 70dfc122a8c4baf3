package prepare

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	standin "github.com/bootd/bootd/lab/installer"
)

const scheduler = "/opt/openshift/manifests/cluster-scheduler-02-config.yml"

func TestCompactClusterFromBareSettings(t *testing.T) {
	r := newRig(t, "interface: lo\ncluster: {name: okd, base_domain: example.com}")
	r.write(workPrefix+"killed/auth/kubeconfig", "left behind")
	r.must(os.Mkdir(r.path("cluster"), 0o755))
	got := r.ok()
	snap := site.Load(r.dir, &config.Config{})
	if want := (Result{"okd.example.com", "cluster", snap.Cluster.ID, standin.Release, build, 3, 0, got.Plan}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, ok := snap.Assets.Pick(assets.SCOS, boot.AMD64, build); !ok || len(snap.Problems) > 0 || len(snap.Cluster.Ignition) != 3 || snap.Cluster.Kubeconfig == nil {
		t.Errorf("assets %v, problems %v, %d roles", snap.Assets, snap.Problems, len(snap.Cluster.Ignition))
	}
	r.has(r.read("cluster/build"), build+"\n")
	r.has(r.read("cluster/"+copyName), "cidr: 127.0.0.0/8", fakeSecret)
	r.has(r.bootstrap()[scheduler], "mastersSchedulable: true")
	r.has(r.said.String(), "openshift-install: Making control-plane schedulable")
	r.must(filepath.WalkDir(r.path("cluster"), func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if left, _ := filepath.Glob(r.path(workPrefix + "*")); left != nil {
		t.Errorf("%s is left", left)
	}
	r.fails("bootd cluster reset")

	r.must(os.Rename(r.path("cluster"), r.path("archived")))
	if r.ok().ClusterID == got.ClusterID {
		t.Error("the next cluster has the last one's ID")
	}
}

func TestEverySettingReachesTheInstaller(t *testing.T) {
	r := newRig(t, settings)
	r.noImages = true
	r.ok()
	ca := r.bootstrap()["/opt/openshift/tls/root-ca.crt"]
	r.must(os.RemoveAll(r.path("cluster")))
	r.write("ca.pem", strings.ReplaceAll(ca, "\n", "\r\n"))
	r.write("secret.json", "{\n \"auths\": {\"m.example\": {\"auth\": \"SECRET\"}}\n}\n")
	r.write(config.FileName, settings+`  pull_secret: secret.json
  trust_bundle: ca.pem
  control_planes: 5
  proxy: {https: "http://u:SECRET@p.example:3128", no_proxy: [10.0.0.0/8]}
  mirrors: [{source: r.example/okd, mirrors: [m.example/okd]}]
dhcp: {subnets: [{cidr: 198.51.100.0/24}]}
install: {build: 9.0.1}
ssh_authorized_keys: [`+userKey+"]")
	r.write("profiles/groups/big.yaml", "role: worker")
	r.write("profiles/52-54-00-00-00-01.yaml", "group: big")
	r.write("profiles/52-54-00-00-00-02.yaml", "role: worker")
	r.write("profiles/52-54-00-00-00-03.yaml", "role: control-plane")
	if got := r.ok(); got.Workers != 2 || got.ControlPlanes != 5 || got.Build != build {
		t.Errorf("got %+v", got)
	}
	r.has(r.read("cluster/"+copyName), "cidr: 198.18.0.0/24", "cidr: 198.51.100.0/24", "httpsProxy: http://u:SECRET@p.example:3128",
		"noProxy: .okd.example.com,10.0.0.0/8", "source: r.example/okd", "- m.example/okd")
	files := r.bootstrap()
	r.has(files["/opt/openshift/openshift/99_openshift-machineconfig_99-worker-ssh.yaml"], userKey+"\n", r.ownKey())
	r.has(files[scheduler], "mastersSchedulable: false")
	r.has(files["/root/.docker/config.json"], `{"auths":{"m.example":{"auth":"SECRET"}}}`)
	r.has(files["/etc/pki/ca-trust/source/anchors/ca.crt"], ca)
	r.has(r.said.String(), "install.build is 9.0.1")
	if asked := r.server.Requests(); len(asked) > 0 || strings.Contains(r.said.String(), "SECRET") {
		t.Errorf("asked for %s, and said %s", asked, &r.said)
	}
}

func TestTheOperatorsFiles(t *testing.T) {
	const (
		extra    = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n"
		replaced = "{apiVersion: config.openshift.io/v1, kind: Scheduler, metadata: {name: cluster}, spec: {mastersSchedulable: true}}"
	)
	for _, name := range []string{configName, "cluster/" + configName} {
		r := newRig(t, settings)
		text := ownFile + "controlPlane: {architecture: arm64}\ncompute: [{name: worker, architecture: amd64}]\n"
		r.write(name, text)
		r.write("cluster/notes.txt", "keep me")
		r.write("manifests/extra.yaml", extra)
		r.write("manifests/"+filepath.Base(scheduler), replaced)
		r.write("manifests/chrony.conf", "rtcsync")
		if got := r.ok(); got.Workers != 3 {
			t.Errorf("got %+v", got)
		}
		r.has(r.read("cluster/"+copyName), text)
		r.has(r.read("cluster/notes.txt"), "keep me")
		r.has(r.bootstrap()["/opt/openshift/openshift/extra.yaml"], extra)
		r.has(r.bootstrap()[scheduler], replaced)
		r.has(r.bootstrap()["/opt/openshift/openshift/99-master-bootd-ssh.yaml"], r.ownKey())
		r.has(r.said.String(), "chrony.conf is left out")
		r.has(strings.Join(r.server.Requests(), " "), "kernel.aarch64", "kernel.x86_64")
		if name == configName {
			r.has(r.read(name), text)
		}
	}
}

func TestALaterInstallerGetsOneKey(t *testing.T) {
	r := newRig(t, settings+"  installer: later\nssh_authorized_keys: ["+userKey+"]")
	r.write("later", "#!/bin/sh\n[ $1 = version ] && echo $0 5.0.0-okd-scos.1 || exec "+installerName+` "$@"`)
	r.ok()
	r.has(r.read("cluster/"+copyName), "sshKey: "+userKey+"\n")
	for _, role := range []string{"master", "worker"} {
		r.has(r.bootstrap()["/opt/openshift/openshift/99-"+role+"-bootd-ssh.yaml"], "role: "+role, r.ownKey())
	}
}

func TestFailuresLeaveTheSiteAsItWas(t *testing.T) {
	type files = map[string]string
	const secret, bundle = settings + "  pull_secret: f", settings + "  trust_bundle: f"
	for want, site := range map[string]files{
		"no cluster section":                        {config.FileName: "interface: lo"},
		"network is not known":                      {config.FileName: "cluster: {name: a, base_domain: b}"},
		`no interface "nope0"`:                      {config.FileName: "interface: nope0\ncluster: {name: a, base_domain: b}"},
		"must not overlap":                          {config.FileName: strings.Replace(settings, "198.18.0.0", "10.128.0.0", 1)},
		"cluster.pull_secret":                       {config.FileName: secret},
		"not whole JSON":                            {config.FileName: secret, "f": `{"auths":{"a":{"auth":"SECRET`},
		"requires either auth":                      {config.FileName: secret, "f": `{"auths":{"a":{"other":"SECRET"}}}`},
		"holds no certificate":                      {config.FileName: bundle, "f": "SECRET"},
		"holds a private key":                       {config.FileName: bundle, "f": "-----BEGIN PRIVATE KEY-----\nSECRET"},
		"cannot be counted":                         {"profiles/52-54-00-00-00-01.yaml": "role: wroker"},
		"cluster/auth is from":                      {"cluster/auth/kubeadmin-password": "SECRET"},
		".openshift_install_state.json is from":     {"cluster/.openshift_install_state.json": "{}", "cluster/" + configName: ownFile},
		"cluster/old is in the way":                 {"cluster/old/a": ""},
		"is a link or a file":                       {"cluster": ""},
		"differ: remove one":                        {configName: ownFile, "cluster/" + configName: ownFile + "#"},
		"field sshkey not found":                    {"cluster/" + configName: ownFile + "sshkey: a"},
		"proxy.httpProxy":                           {configName: ownFile + "proxy: {httpProxy: 'u:SECRET@p'}"},
		"line 7: cannot unmarshal":                  {configName: ownFile + "proxy: SECRET"},
		`is for "okd.example.org"`:                  {configName: strings.Replace(ownFile, ".com", ".org", 1)},
		"has 1 control-plane":                       {configName: ownFile + "controlPlane: {replicas: 1}"},
		"manifests/a.yaml:1: is not valid YAML":     {"manifests/a.yaml": "kind: [a\n"},
		"manifests/a.yml:1: it is not a Kubernetes": {"manifests/a.yml": "SECRET"},
		"failed to load openshift/a.yaml":           {"manifests/a.yaml": "{apiVersion: v1, kind: Namespace}"},
		"and cluster.release is 4.20":               {config.FileName: settings + "  release: 4.20\n  installer: " + program},
		"cluster.installer":                         {config.FileName: settings + "  installer: missing"},
		"exit status 2: panic: oh":                  {config.FileName: settings + "  installer: f", "f": "#!/bin/sh\necho 'panic: oh' >&2; exit 2"},
		"wrote no bootstrap.ign":                    {config.FileName: settings + "  installer: f", "f": "#!/bin/sh\necho $0 4.19"},
		"names no boot image":                       {config.FileName: settings + "  installer: " + program},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, settings)
			for name, text := range site {
				r.write(name, text)
			}
			r.fails(want)
		})
	}
}

func TestMissingImagesLeaveNoCluster(t *testing.T) {
	r := newRig(t, settings)
	r.server.Break(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		w.WriteHeader(http.StatusNotFound)
		return true
	})
	r.fails("404", "--no-images")
}

func TestOthersAtWorkDuringTheDownload(t *testing.T) {
	r := newRig(t, settings)
	var once sync.Once
	second := make(chan error, 1)
	r.server.Break(func(http.ResponseWriter, *http.Request, []byte) bool {
		once.Do(func() {
			_, err := openWorkspace(r.dir, &config.Config{})
			second <- err
			_ = os.MkdirAll(r.path("cluster/auth"), 0o700)
		})
		return false
	})
	if _, err := r.run(); err == nil || !strings.Contains(err.Error(), "cluster/auth is from an earlier install") {
		t.Fatalf("the first gave %v", err)
	}
	if err := <-second; err == nil || !strings.Contains(err.Error(), "is running on this site") {
		t.Errorf("the second gave %v", err)
	}
}
