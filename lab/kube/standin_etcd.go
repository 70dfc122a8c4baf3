package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// EtcdStandIn is an etcd in the test's own process, which lists and removes members, and
// answers reads with nothing. Each member listens on port 2379 of its address, and wants a
// client certificate. Without a quorum it refuses all.
type EtcdStandIn struct {
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedKVServer
	api *StandIn
	pki pki

	mu      sync.Mutex
	members []*etcdserverpb.Member
	lastID  uint64
	// running has the server of each member that is up, by its name.
	running map[string]*grpc.Server
}

// NewEtcd gives an etcd without members, whose certificates are good at these addresses.
// It puts the client's certificate and the CA where the etcd operator keeps them.
func (s *StandIn) NewEtcd(addresses ...string) *EtcdStandIn {
	e := &EtcdStandIn{api: s, pki: newPKI(s.t, addresses...), running: map[string]*grpc.Server{}}
	encode := base64.StdEncoding.EncodeToString
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: etcd-client, namespace: openshift-etcd}, data: {tls.crt: %q, tls.key: %q}}",
		encode(e.pki.adminCert), encode(e.pki.key)))
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-ca-bundle, namespace: openshift-etcd}, data: {ca-bundle.crt: %q}}", e.pki.ca))
	return e
}

// ServeEtcd gives each name a control-plane Node and a member. Their addresses are prefix
// followed by 1, 2 and so on.
func (s *StandIn) ServeEtcd(prefix string, names ...string) *EtcdStandIn {
	var addresses []string
	for i := range names {
		addresses = append(addresses, fmt.Sprint(prefix, i+1))
	}
	e := s.NewEtcd(addresses...)
	for i, name := range names {
		e.Add(name, addresses[i])
		s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {node-role.kubernetes.io/master: ""}},
  status: {addresses: [{type: InternalIP, address: %s}]}}`, name, addresses[i]))
	}
	return e
}

// Add starts a new member. The name must be free.
func (e *EtcdStandIn) Add(name, address string) {
	t := e.api.t
	t.Helper()
	if slices.Contains(e.Names(), name) {
		t.Fatalf("etcd still has a member %s", name)
	}
	e.mu.Lock()
	e.lastID++
	e.members = append(e.members, &etcdserverpb.Member{
		ID: e.lastID, Name: name, PeerURLs: []string{"https://" + address + ":2380"}, ClientURLs: []string{"https://" + address + ":2379"},
	})
	e.mu.Unlock()
	e.Start(name, address)
}

// Start brings a member up.
func (e *EtcdStandIn) Start(name, address string) {
	t := e.api.t
	t.Helper()
	e.Stop(name)
	cert, err := tls.X509KeyPair(e.pki.serverCert, e.pki.key)
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: x509.NewCertPool(), ClientAuth: tls.RequireAndVerifyClientCert}
	config.ClientCAs.AppendCertsFromPEM(e.pki.ca)
	l, err := net.Listen("tcp", address+":2379")
	must(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)))
	etcdserverpb.RegisterClusterServer(server, e)
	etcdserverpb.RegisterKVServer(server, e)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.running[name] = server
}

// Stop takes a member down, and leaves it a member.
func (e *EtcdStandIn) Stop(name string) {
	e.mu.Lock()
	server := e.running[name]
	delete(e.running, name)
	e.mu.Unlock()
	if server != nil {
		server.Stop()
	}
}

// Names lists the members, the oldest first.
func (e *EtcdStandIn) Names() (names []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.members {
		names = append(names, m.Name)
	}
	return names
}

// hasQuorum needs e.mu.
func (e *EtcdStandIn) hasQuorum(members []*etcdserverpb.Member) bool {
	up := 0
	for _, m := range members {
		if e.running[m.Name] != nil {
			up++
		}
	}
	return up > len(members)/2
}

// Range implements [etcdserverpb.KVServer].
func (e *EtcdStandIn) Range(ctx context.Context, _ *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	_, err := e.MemberList(ctx, nil)
	return &etcdserverpb.RangeResponse{}, err
}

// MemberList implements [etcdserverpb.ClusterServer].
func (e *EtcdStandIn) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.hasQuorum(e.members) {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return &etcdserverpb.MemberListResponse{Members: e.members}, nil
}

// MemberRemove implements [etcdserverpb.ClusterServer].
func (e *EtcdStandIn) MemberRemove(_ context.Context, r *etcdserverpb.MemberRemoveRequest) (*etcdserverpb.MemberRemoveResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(e.members), func(m *etcdserverpb.Member) bool { return m.ID == r.ID })
	switch {
	case len(rest) == len(e.members):
		return nil, rpctypes.ErrGRPCMemberNotFound
	case !e.hasQuorum(e.members) || !e.hasQuorum(rest):
		return nil, rpctypes.ErrGRPCUnhealthy
	}
	e.members = rest
	return &etcdserverpb.MemberRemoveResponse{Members: rest}, nil
}
