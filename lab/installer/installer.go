// Package installer builds a stand-in for openshift-install. It answers
// `version`, `coreos print-stream-json`, `create manifests`,
// `create single-node-ignition-config` and `create ignition-configs`,
// for the platforms none and baremetal.
//
// Its bootstrap.ign holds the pull secret at /root/.docker/config.json, every
// manifest under /opt/openshift/manifests/ and /opt/openshift/openshift/, and
// these PEM files under /opt/openshift/tls/:
//
//	root-ca.crt, .key                 ten years; trusted by the kubeconfig, master.ign
//	                                  and worker.ign; signs the kubeconfig's client
//	                                  (system:admin, in system:masters) and both servers
//	kube-apiserver-lb-server.crt, .key  24 h; serves api, api-int, localhost and 127.0.0.1
//	machine-config-server.crt, .key   ten years; serves api-int
//	kubelet-signer.crt, .key          24 h; an authority for the nodes' certificates
//	kube-apiserver-complete-client-ca-bundle.crt  root-ca and kubelet-signer
//	service-account.key, .pub         signs and checks tokens
//
// The real installer has many more authorities, and keeps root-ca's key to itself.
package installer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Release is the version that the stand-in tells.
const Release = "4.19.0-okd-scos.19"

// startDir is inside the module, which a test may leave later.
var startDir, _ = os.Getwd()

// Build makes dir/openshift-install, and gives its path. Its
// `coreos print-stream-json` prints dir/stream.json, where stream is written.
func Build(dir string, stream []byte) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, "openshift-install"))
	if err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -X main.release="+Release, "-o", path,
		"github.com/bootd/bootd/lab/installer/openshift-install")
	cmd.Dir = startDir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the stand-in installer: %w: %s", err, out)
	}
	return path, os.WriteFile(filepath.Join(dir, "stream.json"), stream, 0o644)
}
