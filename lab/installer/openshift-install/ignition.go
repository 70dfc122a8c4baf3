package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

const specVersion = "3.2.0"

// The client's certificate is for the kubeconfig alone.
const adminName = "admin-kubeconfig-client"

const kubeconfig = `apiVersion: v1
kind: Config
clusters:
- name: %[1]s
  cluster:
    server: https://api.%[2]s:6443
    certificate-authority-data: %[3]s
contexts:
- name: admin
  context:
    cluster: %[1]s
    user: admin
current-context: admin
users:
- name: admin
  user:
    client-certificate-data: %[4]s
    client-key-data: %[5]s
`

var encode = base64.StdEncoding.EncodeToString

func dataURL(data []byte) string { return "data:text/plain;charset=utf-8;base64," + encode(data) }

func (s *state) writeIgnition() error {
	return s.writeConfigs(func(admin []byte) error {
		return errors.Join(s.writeJSON("bootstrap.ign", s.Config.addIronic(s.bootstrap(admin))), s.writeJSON("master.ign", s.stub("master")))
	})
}

// writeConfigs writes what every shape has, and calls controlPlane for the rest.
func (s *state) writeConfigs(controlPlane func(admin []byte) error) (err error) {
	if err := errors.Join(s.loadManifests("manifests"), s.loadManifests("openshift")); err != nil {
		return err
	}
	c := s.Config
	if s.TLS == nil {
		if s.TLS, err = newTLS(c.domain(), c.configServer()); err != nil {
			return err
		}
	}
	admin := fmt.Appendf(nil, kubeconfig, c.Metadata.Name, c.domain(),
		encode(s.TLS["root-ca.crt"]), encode(s.TLS[adminName+".crt"]), encode(s.TLS[adminName+".key"]))
	log("info", "Ignition-Configs created in: . and auth")
	return errors.Join(
		controlPlane(admin),
		s.writeJSON("worker.ign", s.stub("worker")),
		s.writeJSON("metadata.json", object{"clusterName": c.Metadata.Name, "clusterID": s.ClusterID, "infraID": s.InfraID}),
		s.write("auth/kubeconfig", admin),
		s.write("auth/kubeadmin-password", []byte(s.Password)),
		os.RemoveAll(s.path("manifests")),
		os.RemoveAll(s.path("openshift")))
}

func (s *state) stub(role string) object {
	return object{"ignition": object{
		"version":  specVersion,
		"config":   object{"merge": []object{{"source": "https://" + s.Config.configServer() + ":22623/config/" + role}}},
		"security": object{"tls": object{"certificateAuthorities": []object{{"source": dataURL(s.TLS["root-ca.crt"])}}}},
	}}
}

func (s *state) bootstrap(admin []byte) object {
	contents := map[string][]byte{"/root/.docker/config.json": []byte(s.Config.PullSecret), "/opt/openshift/auth/kubeconfig": admin}
	if s.Config.TrustBundle != "" {
		contents["/etc/pki/ca-trust/source/anchors/ca.crt"] = []byte(s.Config.TrustBundle)
	}
	for name, data := range s.Manifests {
		contents["/opt/openshift/"+name] = data
	}
	for name, data := range s.TLS {
		if name != adminName+".crt" && name != adminName+".key" {
			contents["/opt/openshift/tls/"+name] = data
		}
	}
	var files []object
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, object{
			"path": path, "mode": 0o600, "overwrite": true, "user": object{"name": "root"},
			"contents": object{"source": dataURL(contents[path])},
		})
	}
	return object{"ignition": object{"version": specVersion}, "passwd": s.Config.passwd(), "storage": object{"files": files}}
}
