package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const minimal = "apiVersion: v1\nbaseDomain: example.com\nmetadata: {name: okd}\nplatform: {none: {}}\npullSecret: '{\"auths\":{\"a\":{\"auth\":\"b\"}}}'\n"

func TestBadConfigsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		minimal + "sshkey: a":                   "sshkey not found",
		minimal + "sshKey: a":                   "sshKey",
		minimal + "controlPlane: {replicas: 0}": "controlPlane.replicas",
		minimal + "networking: {machineNetwork: [{cidr: 198.18.0.1/24}]}": "invalid network address",
		minimal + "proxy: {httpProxy: 'http://p', noProxy: 'a, b'}":       "proxy.noProxy",
		strings.Replace(minimal, "auths", "other", 1):                     "auths required",
	} {
		if _, err := parseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestInputsAreConsumedAndStaleStateIsReused(t *testing.T) {
	dir := t.TempDir()
	create := func() []byte {
		if err := os.WriteFile(filepath.Join(dir, "install-config.yaml"), []byte(minimal), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, step := range []func(*state) error{(*state).writeManifests, (*state).writeIgnition} {
			if err := advance(dir, step); err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range []string{"install-config.yaml", "manifests", "openshift"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				t.Errorf("%s is still there", name)
			}
		}
		data, err := os.ReadFile(filepath.Join(dir, "bootstrap.ign"))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if first, second := create(), create(); !bytes.Equal(first, second) {
		t.Error("a second run made new certificates")
	}
}

func TestTheAPIsCertificateLastsADay(t *testing.T) {
	files, err := newTLS("okd.example.com", "api-int.okd.example.com")
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(files["kube-apiserver-lb-server.crt"], files["kube-apiserver-lb-server.key"])
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["root-ca.crt"])
	for age, valid := range map[time.Duration]bool{23 * time.Hour: true, 25 * time.Hour: false} {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "api-int.okd.example.com", CurrentTime: pair.Leaf.NotBefore.Add(age)})
		if (err == nil) != valid {
			t.Errorf("after %v: %v", age, err)
		}
	}
}

func TestOnlyASingleNodeWithADiskBootstrapsInPlace(t *testing.T) {
	const one = minimal + "controlPlane: {replicas: 1}\n"
	for text, want := range map[string]string{
		minimal + "bootstrapInPlace: {installationDisk: /dev/sda}": "a single ControlPlane replica",
		one:                          "bootstrapInPlace is required",
		one + "bootstrapInPlace: {}": "installationDisk must be set",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "install-config.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := advance(dir, (*state).writeSingleNode); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
