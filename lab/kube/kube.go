// Package kube runs a real kube-apiserver and etcd on loopback.
package kube

import (
	"net"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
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
	a.pki = a.newPKI(address)
	a.server = &Server{
		Dir: t.TempDir(), Address: address,
		Serving: KeyPair{a.pki.serverCert, a.pki.key}, ClientCA: a.pki.ca, ServiceAccountKey: a.pki.key,
	}
	a.must(a.server.Open())
	t.Cleanup(func() {
		if a.server.Close(); t.Failed() {
			t.Log(a.server.Tails())
		}
	})

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(a.Kubeconfig(address)))
	a.must(err)
	a.client, err = dynamic.NewForConfig(config)
	a.must(err)
	return a
}

func (a *API) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// Start runs the API server and waits until it takes writes.
func (a *API) Start() {
	a.t.Helper()
	a.must(a.server.Start())
	a.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: lab, namespace: kube-system}}")
}

// Stop kills the API server. etcd keeps its objects.
func (a *API) Stop() { a.server.Stop() }

// Kubeconfig gives an administrator's kubeconfig, as openshift-install writes
// one, that reaches the API by a name or an address.
func (a *API) Kubeconfig(host string) string {
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "admin",
		Contexts:       map[string]*clientcmdapi.Context{"admin": {Cluster: "okd", AuthInfo: "admin"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"okd": {Server: "https://" + net.JoinHostPort(host, a.server.port), CertificateAuthorityData: a.pki.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: a.pki.adminCert, ClientKeyData: a.pki.key}},
	})
	a.must(err)
	return string(data)
}

// Apply creates or updates the object in a YAML manifest. It keeps trying, as
// a new server or a new kind of resource takes a moment.
func (a *API) Apply(manifest string) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := Apply(a.t.Context(), a.client, manifest)
		if err == nil || time.Now().After(deadline) {
			a.must(err)
			return
		}
	}
}
