package kube

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	lab "github.com/bootd/bootd/lab/kube"
)

// No other package's tests use this address, so a stopped server's port stays free.
const address = "127.64.43.1"

// server is the stand-in or the real thing.
type server interface {
	Start()
	Stop()
	Kubeconfig(host string) string
	Apply(manifest string)
	Delete(manifest string)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

func connect(t *testing.T, kubeconfig string) *Client {
	t.Helper()
	c, err := New([]byte(kubeconfig), new(net.Dialer).DialContext, address)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// inform runs an informer until the test ends.
func inform[T metav1.Object](t *testing.T, source Source[T]) *Informer[T] {
	var informer Informer[T]
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { informer.Run(ctx, source, 5*time.Millisecond, func() {}) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return &informer
}

// awaitCache waits for a state such as "live a b", and returns the objects.
func awaitCache[T metav1.Object](t *testing.T, informer *Informer[T], want string) (objects map[string]T) {
	t.Helper()
	eventually(t, "the cache is "+want, func() bool {
		var live bool
		objects, live = informer.Snapshot()
		state := map[bool]string{true: "live", false: "stale"}[live]
		return strings.Join(append([]string{state}, slices.Sorted(maps.Keys(objects))...), " ") == want
	})
	return objects
}

func node(name string) string {
	return "{apiVersion: v1, kind: Node, metadata: {name: " + name + ", labels: {theirs: kept}}}"
}

func TestAgainstTheStandIn(t *testing.T) { testContract(t, lab.NewStandIn(t, address)) }

// testContract holds the client and both servers to the same behaviour.
func testContract(t *testing.T, api server) {
	api.Start()
	for name, test := range map[string]func(*testing.T, server, *Client){
		"missing objects": testMissingObjects, "credentials": testCredentials, "patch": testPatch,
		"approval": testApproval, "outage": testOutage,
	} {
		t.Run(name, func(t *testing.T) { test(t, api, connect(t, api.Kubeconfig(address))) })
	}
}

func testMissingObjects(t *testing.T, _ server, c *Client) {
	_, err := c.ConfigMap(t.Context(), "kube-system", "none")
	if !apierrors.IsNotFound(err) || err.Error() != `cannot read the ConfigMap kube-system/none: configmaps "none" not found` {
		t.Errorf("a missing object gave %v", err)
	}
	_, err = c.Etcd(t.Context())
	if !apierrors.IsNotFound(err) {
		t.Errorf("a missing kind gave %v", err)
	}
}

func testCredentials(t *testing.T, api server, _ *Client) {
	as := func(user *clientcmdapi.AuthInfo) *Client {
		config, err := clientcmd.Load([]byte(api.Kubeconfig(address)))
		must(t, err)
		config.AuthInfos["admin"] = user
		data, err := clientcmd.Write(*config)
		must(t, err)
		return connect(t, string(data))
	}
	anonymous := as(&clientcmdapi.AuthInfo{})
	// A real server makes its default roles a moment after it starts.
	eventually(t, "anyone may ask for the version", func() bool { return anonymous.Ping(t.Context()) == nil })
	if _, err := anonymous.Nodes(t.Context()); !apierrors.IsForbidden(err) {
		t.Errorf("no certificate gave %v", err)
	}
	other, err := clientcmd.Load([]byte(lab.NewStandIn(t, address).Kubeconfig(address)))
	must(t, err)
	if err := as(other.AuthInfos["admin"]).Ping(t.Context()); !apierrors.IsUnauthorized(err) {
		t.Errorf("another cluster's certificate gave %v", err)
	}
}

func testPatch(t *testing.T, api server, c *Client) {
	read := func() *corev1.Node {
		nodes, err := c.Nodes(t.Context())
		must(t, err)
		return nodes[0]
	}
	api.Apply(node("a"))
	old := read()
	taint := corev1.Taint{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}
	must(t, c.PatchNode(t.Context(), old, map[string]string{"pool": "gpu"}, nil))
	must(t, c.PatchNode(t.Context(), read(), nil, []corev1.Taint{taint}))
	if err := c.PatchNode(t.Context(), old, nil, nil); !apierrors.IsConflict(err) || !IsStale(err) {
		t.Errorf("an old version gave %v", err)
	}
	for _, taints := range [][]corev1.Taint{{taint, taint}, {{Key: "gpu", Effect: "Never"}}} {
		if err := c.PatchNode(t.Context(), read(), nil, taints); !apierrors.IsInvalid(err) || IsStale(err) {
			t.Errorf("the taints %v gave %v", taints, err)
		}
	}
	got := read()
	if fmt.Sprint(got.Labels) != "map[pool:gpu theirs:kept]" || !slices.Equal(got.Spec.Taints, []corev1.Taint{taint}) {
		t.Errorf("the node has %v and %v", got.Labels, got.Spec.Taints)
	}
	api.Delete(node("a"))
	if err := c.PatchNode(t.Context(), got, nil, nil); !IsStale(err) {
		t.Errorf("a deleted node gave %v", err)
	}
}

func testApproval(t *testing.T, api server, c *Client) {
	subject := pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}
	der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: subject}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	api.Apply(`{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: a}, spec: {
		signerName: kubernetes.io/kube-apiserver-client-kubelet, usages: [digital signature, client auth],
		request: ` + base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})) + `}}`)
	csrs := inform(t, c.CSRSource())
	old := awaitCache(t, csrs, "live a")["a"]

	denied := old.DeepCopy()
	denied.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateDenied, Status: corev1.ConditionTrue}}
	if err := c.ApproveCSR(t.Context(), denied, "Test", ""); !apierrors.IsInvalid(err) {
		t.Errorf("a denied request gave %v", err)
	}
	must(t, c.ApproveCSR(t.Context(), old, "Test", "It is right."))
	if len(old.Status.Conditions) > 0 {
		t.Error("the cached request was changed")
	}
	eventually(t, "the approval is seen", func() bool {
		conditions := awaitCache(t, csrs, "live a")["a"].Status.Conditions
		return len(conditions) == 1 && conditions[0].Type == certificatesv1.CertificateApproved && conditions[0].Reason == "Test"
	})
	if err := c.ApproveCSR(t.Context(), old, "Test", ""); !IsStale(err) {
		t.Errorf("an old version gave %v", err)
	}
}

func testOutage(t *testing.T, api server, c *Client) {
	nodes := inform(t, c.NodeSource())
	awaitCache(t, nodes, "live")
	api.Apply(node("a"))
	awaitCache(t, nodes, "live a")

	api.Stop()
	awaitCache(t, nodes, "stale a")
	if err := c.Ping(t.Context()); err == nil || err.Error() != "the API does not answer: connection refused" {
		t.Errorf("a stopped server gave %v", err)
	}
	api.Start()
	api.Apply(node("b"))
	awaitCache(t, nodes, "live a b")
	api.Delete(node("a"))
	api.Delete(node("b"))
	awaitCache(t, nodes, "live")
}
