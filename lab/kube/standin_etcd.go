package kube

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// EtcdMember stands in for a member of etcd. It lists the members and serves a read.
type EtcdMember struct {
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedKVServer
	// Down has it refuse reads.
	Down atomic.Bool

	list *etcdserverpb.MemberListResponse
}

// MemberList lists every member, also those that are down.
func (m *EtcdMember) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	return m.list, nil
}

// Range finds nothing.
func (m *EtcdMember) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	if m.Down.Load() {
		return nil, status.Error(codes.Unavailable, "etcdserver: no leader")
	}
	return &etcdserverpb.RangeResponse{}, nil
}

// ServeEtcd adds a control-plane Node and a member for each name, and what a client of
// etcd needs. All are at the server's address, and the first has etcd's port.
func (s *StandIn) ServeEtcd(names ...string) (members []*EtcdMember) {
	address, _, _ := net.SplitHostPort(s.address)
	cert, err := tls.X509KeyPair(s.pki.serverCert, s.pki.key)
	must(s.t, err)
	secure := grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert}))
	list, port := &etcdserverpb.MemberListResponse{}, "2379"
	var listeners []net.Listener
	for i, name := range names {
		l, err := net.Listen("tcp", net.JoinHostPort(address, port))
		must(s.t, err)
		listeners, port = append(listeners, l), "0"
		list.Members = append(list.Members, &etcdserverpb.Member{ID: uint64(i + 1), Name: name, ClientURLs: []string{"https://" + l.Addr().String()}})
		s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {node-role.kubernetes.io/master: ""}},
  status: {addresses: [{type: InternalIP, address: %s}]}}`, name, address))
	}
	for _, l := range listeners {
		member, server := &EtcdMember{list: list}, grpc.NewServer(secure)
		etcdserverpb.RegisterClusterServer(server, member)
		etcdserverpb.RegisterKVServer(server, member)
		go func() { _ = server.Serve(l) }()
		s.t.Cleanup(server.Stop)
		members = append(members, member)
	}
	encode := base64.StdEncoding.EncodeToString
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: etcd-client, namespace: openshift-etcd}, data: {tls.crt: %q, tls.key: %q}}", encode(s.pki.serverCert), encode(s.pki.key)))
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-ca-bundle, namespace: openshift-etcd}, data: {ca-bundle.crt: %q}}", s.pki.ca))
	return members
}
