// Package kube runs a real kube-apiserver and etcd on loopback, for tests.
package kube

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// Name is the API's name in its certificate. It does not resolve.
const Name = "api.okd.bootd.invalid"

const patience = 3 * time.Minute

// API is a control plane without nodes.
type API struct {
	t       *testing.T
	dir     string
	address string
	port    string
	etcdURL string
	pki     pki
	client  *dynamic.DynamicClient
	stop    func()
}

// New starts etcd, and gives an API server on a loopback address that is not
// yet started.
func New(t *testing.T, address string) *API {
	t.Helper()
	a := &API{t: t, dir: t.TempDir(), address: address}
	a.port, a.etcdURL = a.freePort(), "http://"+net.JoinHostPort(address, a.freePort())
	a.pki = a.newPKI()
	peer := "http://" + net.JoinHostPort(address, a.freePort())
	a.run("etcd", "--data-dir", filepath.Join(a.dir, "etcd"), "--listen-client-urls", a.etcdURL, "--advertise-client-urls", a.etcdURL,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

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

func (a *API) freePort() string {
	l, err := net.Listen("tcp", net.JoinHostPort(a.address, "0"))
	a.must(err)
	defer l.Close()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

func (a *API) run(program string, args ...string) (stop func()) {
	a.t.Helper()
	log, err := os.CreateTemp(a.dir, program)
	a.must(err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		a.t.Fatalf("%v: `make test-real` installs it", err)
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	a.t.Cleanup(func() {
		if stop(); a.t.Failed() {
			output, _ := os.ReadFile(log.Name())
			a.t.Logf("%s:\n%s", program, output[max(0, len(output)-3000):])
		}
	})
	return stop
}

// Start runs the API server and waits until it takes writes.
func (a *API) Start() {
	a.t.Helper()
	a.stop = a.run("kube-apiserver", "--etcd-servers", a.etcdURL, "--bind-address", a.address, "--secure-port", a.port,
		"--advertise-address", "192.0.2.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "172.30.0.0/16",
		"--authorization-mode", "Node,RBAC", "--client-ca-file", a.pki.caFile,
		"--tls-cert-file", a.pki.certFile, "--tls-private-key-file", a.pki.keyFile,
		"--service-account-issuer", "https://"+Name, "--service-account-key-file", a.pki.keyFile,
		"--service-account-signing-key-file", a.pki.keyFile)
	a.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: lab, namespace: kube-system}}")
}

// Stop kills the API server. etcd keeps its objects.
func (a *API) Stop() { a.stop() }

// Kubeconfig gives an administrator's kubeconfig, as openshift-install writes
// one, that reaches the API by a name or an address.
func (a *API) Kubeconfig(host string) string {
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "admin",
		Contexts:       map[string]*clientcmdapi.Context{"admin": {Cluster: "okd", AuthInfo: "admin"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"okd": {Server: "https://" + net.JoinHostPort(host, a.port), CertificateAuthorityData: a.pki.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: a.pki.adminCert, ClientKeyData: a.pki.key}},
	})
	a.must(err)
	return string(data)
}

// Apply creates or updates the object in a YAML manifest. It keeps trying, as
// a new server or a new kind of resource takes a moment.
func (a *API) Apply(manifest string) {
	a.t.Helper()
	var object unstructured.Unstructured
	a.must(yaml.Unmarshal([]byte(manifest), &object))
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(object.GetAPIVersion(), object.GetKind()))
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		_, err := a.client.Resource(resource).Namespace(object.GetNamespace()).
			Apply(a.t.Context(), object.GetName(), &object, metav1.ApplyOptions{FieldManager: "lab", Force: true})
		if err == nil || time.Now().After(deadline) {
			a.must(err)
			return
		}
	}
}
