// Package kube runs a real kube-apiserver and etcd on loopback, or a stand-in
// for them.
package kube

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// Name is the API's name in its certificate. It does not resolve.
const Name = "api.okd.bootd.invalid"

const patience = 3 * time.Minute

// API is a control plane without nodes, for a test.
type API struct {
	t      *testing.T
	server *Server
	pki    pki
	client *dynamic.DynamicClient
}

// New gives an API server on a loopback address that is not yet started.
func New(t *testing.T, address string) *API {
	t.Helper()
	a := &API{t: t}
	a.pki = newPKI(t, address)
	a.server = &Server{
		Dir: t.TempDir(), Address: address,
		Serving: KeyPair{a.pki.serverCert, a.pki.key}, ClientCA: a.pki.ca, ServiceAccountKey: a.pki.key,
	}
	must(a.t, a.server.Open())
	t.Cleanup(func() {
		if a.server.Close(); t.Failed() {
			t.Log(a.server.Tails())
		}
	})

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(a.Kubeconfig(address)))
	must(a.t, err)
	a.client, err = dynamic.NewForConfig(config)
	must(a.t, err)
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start runs the API server and waits until it takes writes.
func (a *API) Start() {
	a.t.Helper()
	must(a.t, a.server.Start())
	a.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: lab, namespace: kube-system}}")
}

// Stop kills the API server. etcd keeps its objects.
func (a *API) Stop() { a.server.Stop() }

// Kubeconfig gives an administrator's kubeconfig, as openshift-install writes
// one, that reaches the API by a name or an address.
func (a *API) Kubeconfig(host string) string { return a.pki.kubeconfig(a.t, host, a.server.port) }

// Delete removes the object that a YAML manifest names.
func (a *API) Delete(manifest string) {
	a.t.Helper()
	object, resource, err := parse(manifest)
	must(a.t, err)
	must(a.t, a.client.Resource(resource).Namespace(object.GetNamespace()).Delete(a.t.Context(), object.GetName(), metav1.DeleteOptions{}))
}

// Apply creates or updates the object in a YAML manifest. It keeps trying, as
// a new server or a new kind of resource takes a moment.
func (a *API) Apply(manifest string) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := Apply(a.t.Context(), a.client, manifest)
		if err == nil || time.Now().After(deadline) {
			must(a.t, err)
			return
		}
	}
}
