package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// bootd reaches etcd as cluster-etcd-operator does: at port 2379 of each master node's
// InternalIP, with tls.crt and tls.key of the Secret openshift-etcd/etcd-client, and
// ca-bundle.crt of the ConfigMap openshift-etcd/etcd-ca-bundle. These names, and those
// of a node's secrets, are from its pkg/tlshelpers/tlshelpers.go. A member is named for its node.
const (
	etcdNamespace = "openshift-etcd"
	etcdSecrets   = "/api/v1/namespaces/" + etcdNamespace + "/secrets/"
	etcdPort      = "2379"
	etcdTimeout   = 5 * time.Second
	// quorumGuardOff lets the operator roll out etcd while a member is missing.
	quorumGuardOff = "useUnsupportedUnsafeNonHANonProductionUnstableEtcd"
)

// IsMaster reports whether a node is of the control plane.
func IsMaster(node *corev1.Node) bool {
	_, is := node.Labels["node-role.kubernetes.io/master"]
	return is
}

// EtcdMember is a member of a cluster's etcd.
type EtcdMember struct {
	ID uint64
	// Name is its node's, and "" until it has started. Address is that of its peer URL.
	Name, Address string
	// Learner is true while it has no vote.
	Learner bool
	// Healthy is true if it has just served a read that needs a quorum.
	Healthy bool
}

// EtcdMembers lists the members, and asks each for its health.
func (c *Client) EtcdMembers(ctx context.Context) ([]EtcdMember, error) {
	config, err := c.etcdConfig(ctx)
	if err != nil {
		return nil, err
	}
	var listed *etcdserverpb.MemberListResponse
	err = callEtcd(ctx, config, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		listed, err = etcdserverpb.NewClusterClient(conn).MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("etcd does not answer on port %s of the control-plane nodes: %w", etcdPort, err)
	}
	members := make([]EtcdMember, len(listed.Members))
	var asking sync.WaitGroup
	for i, m := range listed.Members {
		members[i] = EtcdMember{ID: m.ID, Name: m.Name, Address: peerAddress(m), Learner: m.IsLearner}
		asking.Go(func() { members[i].Healthy = isHealthy(ctx, config, m) })
	}
	asking.Wait()
	return members, nil
}

func peerAddress(m *etcdserverpb.Member) string {
	for _, text := range m.PeerURLs {
		if peer, err := url.Parse(text); err == nil {
			return peer.Hostname()
		}
	}
	return ""
}

// isHealthy makes the read of `etcdctl endpoint health`.
func isHealthy(ctx context.Context, config clientv3.Config, m *etcdserverpb.Member) bool {
	config.Endpoints = m.ClientURLs
	return nil == callEtcd(ctx, config, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewKVClient(conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("health")})
		return err
	})
}

// RemoveEtcdMember removes a member. etcd refuses if the rest would have no quorum.
func (c *Client) RemoveEtcdMember(ctx context.Context, id uint64) error {
	config, err := c.etcdConfig(ctx)
	if err != nil {
		return err
	}
	err = callEtcd(ctx, config, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewClusterClient(conn).MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: id})
		return err
	})
	return wrap(fmt.Sprintf("cannot remove the etcd member %x", id), err)
}

// callEtcd hands out the bare connection, as the client's own methods wait for a dead
// member to come back.
func callEtcd(ctx context.Context, config clientv3.Config, call func(context.Context, *grpc.ClientConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	config.Context = ctx
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := call(ctx, client.ActiveConnection()); err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}

func (c *Client) etcdConfig(ctx context.Context) (config clientv3.Config, err error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return config, err
	}
	for _, node := range nodes {
		for _, a := range node.Status.Addresses {
			if IsMaster(node) && a.Type == corev1.NodeInternalIP {
				config.Endpoints = append(config.Endpoints, "https://"+net.JoinHostPort(a.Address, etcdPort))
			}
		}
	}
	secret, err := get[corev1.Secret](ctx, c, "etcd's client certificate", etcdSecrets+"etcd-client")
	if err != nil {
		return config, err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return config, wrap("cannot use etcd's client certificate", err)
	}
	bundle, err := c.ConfigMap(ctx, etcdNamespace, "etcd-ca-bundle")
	if err != nil {
		return config, err
	}
	config.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool()}
	config.TLS.RootCAs.AppendCertsFromPEM([]byte(bundle.Data["ca-bundle.crt"]))
	config.Logger = zap.NewNop()
	dial := func(ctx context.Context, address string) (net.Conn, error) { return c.dial(ctx, "tcp", address) }
	config.DialOptions = []grpc.DialOption{grpc.WithContextDialer(dial)}
	return config, nil
}

// DeleteEtcdSecrets deletes the certificates of a node's member, which the operator
// makes anew for the next node of that name.
func (c *Client) DeleteEtcdSecrets(ctx context.Context, node string) error {
	for _, prefix := range []string{"etcd-peer-", "etcd-serving-", "etcd-serving-metrics-"} {
		err := unlessGone(send(ctx, c.rest.Delete().AbsPath(etcdSecrets, prefix+node)).Error())
		if err != nil {
			return wrap("cannot delete the secret "+prefix+node, err)
		}
	}
	return nil
}

// SetQuorumGuard turns the etcd operator's quorum guard off, or on again, as in
// openshift-docs, modules/restore-replace-stopped-etcd-member.adoc. Other overrides stay.
func (c *Client) SetQuorumGuard(ctx context.Context, on bool) error {
	const path = operatorPath + "etcds/cluster"
	type etcd struct {
		Spec struct{ UnsupportedConfigOverrides map[string]any }
	}
	current, err := get[etcd](ctx, c, "the etcd operator's settings", path)
	if err != nil {
		return err
	}
	others := current.Spec.UnsupportedConfigOverrides
	delete(others, quorumGuardOff)
	// With none left it is null, as even an empty object blocks upgrades.
	var overrides map[string]any
	switch {
	case !on:
		overrides = map[string]any{quorumGuardOff: true}
	case len(others) > 0:
		overrides = map[string]any{quorumGuardOff: nil}
	}
	patch, err := json.Marshal(map[string]any{"spec": map[string]any{"unsupportedConfigOverrides": overrides}})
	if err != nil {
		return err
	}
	return wrap("cannot set etcd's quorum guard", send(ctx, c.rest.Patch(types.MergePatchType).AbsPath(path).Body(patch)).Error())
}
