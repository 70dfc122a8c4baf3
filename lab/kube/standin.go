package kube

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// StandIn is an API server in the test's own process, for tests that cannot
// have the real one. It serves get, list, watch, merge patches, deletes, evictions
// and the approval of CSRs, to its administrator only. A kind of OpenShift's exists from its first
// object on, as if that had brought its CRD.
type StandIn struct {
	t        *testing.T
	pki      pki
	address  string
	server   *http.Server
	listener net.Listener

	mu    sync.Mutex
	kinds map[schema.GroupVersionResource]string
	// Stored objects are replaced, never changed.
	objects map[objectKey]*unstructured.Unstructured
	// events[i] made the resource version i+1. No watch may start before compacted.
	events    []event
	compacted int
	// changed is closed and replaced at each change of the above, or of refusals.
	changed  chan struct{}
	refusals map[string]int
	requests map[string]int
	conns    int
}

type objectKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type event struct {
	key    objectKey
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// NewStandIn returns a server that is not yet started, with a free port on a
// loopback address.
func NewStandIn(t *testing.T, address string) *StandIn {
	t.Helper()
	l, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	must(t, err)
	must(t, l.Close())
	s := &StandIn{
		t: t, pki: newPKI(t, address), address: l.Addr().String(),
		kinds: map[schema.GroupVersionResource]string{
			{Version: "v1", Resource: "nodes"}:                                                    "Node",
			{Version: "v1", Resource: "pods"}:                                                     "Pod",
			{Version: "v1", Resource: "configmaps"}:                                               "ConfigMap",
			{Group: "certificates.k8s.io", Version: "v1", Resource: "certificatesigningrequests"}: "CertificateSigningRequest",
		},
		objects: map[objectKey]*unstructured.Unstructured{}, changed: make(chan struct{}),
		refusals: map[string]int{}, requests: map[string]int{},
	}
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: lab, namespace: kube-system}}")
	t.Cleanup(s.Stop)
	return s
}

// Endpoint returns the server's address and port.
func (s *StandIn) Endpoint() string { return s.address }

// Kubeconfig returns an administrator's kubeconfig that reaches the server by a
// name or an address.
func (s *StandIn) Kubeconfig(host string) string {
	_, port, _ := net.SplitHostPort(s.address)
	return s.pki.kubeconfig(s.t, host, port)
}

// Start serves. As after a real restart, a watch cannot resume from an older version.
func (s *StandIn) Start() {
	s.t.Helper()
	cert, err := tls.X509KeyPair(s.pki.serverCert, s.pki.key)
	must(s.t, err)
	l, err := net.Listen("tcp", s.address)
	must(s.t, err)
	s.update(func() { s.compacted = len(s.events) })
	clientCAs := x509.NewCertPool()
	clientCAs.AppendCertsFromPEM(s.pki.ca)
	server := &http.Server{
		Handler:   handler{s, clientCAs},
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequestClientCert},
		ErrorLog:  log.New(io.Discard, "", 0),
		ConnState: s.countConn,
	}
	s.server, s.listener = server, l
	go func() { _ = server.ServeTLS(l, "", "") }()
}

// Stop closes the port and every connection, and keeps the objects.
func (s *StandIn) Stop() {
	if s.server != nil {
		_ = s.server.Close()
		_ = s.listener.Close() // the server may not have taken it yet
	}
}

// Apply creates or replaces the object in a YAML manifest. Unlike a client, it
// also sets the status, the creation time and a CSR's requester.
func (s *StandIn) Apply(manifest string) {
	s.t.Helper()
	object, key := s.parse(manifest)
	s.update(func() {
		s.kinds[key.resource] = object.GetKind()
		s.store(key, object)
	})
}

// Delete removes the object that a YAML manifest names.
func (s *StandIn) Delete(manifest string) {
	s.t.Helper()
	object := s.Get(manifest)
	_, key := s.parse(manifest)
	s.update(func() {
		delete(s.objects, key)
		s.record(watch.Deleted, key, object)
	})
}

// Get returns a copy of the object that a YAML manifest names, which must exist.
func (s *StandIn) Get(manifest string) *unstructured.Unstructured {
	s.t.Helper()
	_, key := s.parse(manifest)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[key] == nil {
		s.t.Fatalf("no such object: %s", manifest)
	}
	return s.objects[key].DeepCopy()
}

// Refuse answers requests such as "watch nodes" with an HTTP status, until it is
// called with 0. It ends the watches that it would refuse.
func (s *StandIn) Refuse(request string, status int) {
	s.update(func() { s.refusals[request] = status })
}

// Requests counts the requests of a sort, such as "patch nodes", refused or not.
func (s *StandIn) Requests(request string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[request]
}

// Connections counts the open connections.
func (s *StandIn) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns
}

func (s *StandIn) countConn(_ net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state {
	case http.StateNew:
		s.conns++
	case http.StateClosed:
		s.conns--
	}
}

func (s *StandIn) parse(manifest string) (*unstructured.Unstructured, objectKey) {
	s.t.Helper()
	object, resource, err := parse(manifest)
	must(s.t, err)
	return object, objectKey{resource, object.GetNamespace(), object.GetName()}
}

// update runs change under the lock, and wakes the watches.
func (s *StandIn) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// store takes ownership of object. It and record must be called within update.
func (s *StandIn) store(key objectKey, object *unstructured.Unstructured) {
	change, created, uid := watch.Added, metav1.NewTime(time.Now()), types.UID(rand.Text())
	if old := s.objects[key]; old != nil {
		change, created, uid = watch.Modified, old.GetCreationTimestamp(), old.GetUID()
	}
	object.SetUID(uid)
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(created)
	}
	s.objects[key] = object
	s.record(change, key, object)
}

func (s *StandIn) record(change watch.EventType, key objectKey, object *unstructured.Unstructured) {
	object.SetResourceVersion(strconv.Itoa(len(s.events) + 1))
	s.events = append(s.events, event{key, change, object})
}

// selected returns a collection's objects in the order of their names. The lock must be held.
func (s *StandIn) selected(collection objectKey) []*unstructured.Unstructured {
	objects := []*unstructured.Unstructured{}
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), func(a, b objectKey) int { return strings.Compare(a.name, b.name) }) {
		if key.in(collection) {
			objects = append(objects, s.objects[key])
		}
	}
	return objects
}

func (k objectKey) in(collection objectKey) bool {
	return k.resource == collection.resource && (collection.namespace == "" || k.namespace == collection.namespace)
}
