package okd

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootd/bootd/lab/kube"
)

// This file stands in for openshift/cluster-etcd-operator on a cluster without the
// Machine API. Paths in comments are in that repository.

const (
	etcdNamespace = "openshift-etcd"
	// issuedFor is on a node's secrets, and has its chassis ID.
	issuedFor = "lab.invalid/issued-for"
)

// etcdState is what the operator reports.
type etcdState struct {
	bootstrapRemoved bool
	voters, healthy  int
	// progressing is "" unless a node waits for its member.
	progressing string
}

// degraded gives "" if all members are healthy.
func (s etcdState) degraded() string {
	if s.healthy == s.voters {
		return ""
	}
	return fmt.Sprintf("%d of %d members are available", s.healthy, s.voters)
}

// conditions has the words of Status in pkg/etcdcli/health.go.
func (s etcdState) conditions(c *Cluster) string {
	return strings.Join([]string{
		c.condition("EtcdBootstrapMemberRemoved", s.bootstrapRemoved, ""),
		c.condition("EtcdMembersAvailable", s.healthy > s.voters/2, cmp.Or(s.degraded(), fmt.Sprint(s.voters, " members are available"))),
		c.condition("EtcdMembersDegraded", s.degraded() != "", s.degraded()),
		c.condition("EtcdMembersProgressing", s.progressing != "", s.progressing),
	}, ", ")
}

// operateEtcd takes the operator's next action. It removes no member but bootstrap's.
// Without real members, each master counts as one.
func (r *round) operateEtcd() etcdState {
	e := r.etcd
	if e == nil {
		return etcdState{bootstrapRemoved: r.complete.Load() || r.inPlace, voters: len(r.all[masterPool]), healthy: len(r.ready[masterPool])}
	}
	r.publishEtcd()
	masters, err := e.installPods(r.ctx)
	if err := errors.Join(err, e.scale(r.ctx, masters)); err != nil && r.ctx.Err() == nil {
		r.cluster.note("etcd operator: %v", err)
	}

	all, voters, up := e.survey()
	state := etcdState{bootstrapRemoved: !slices.ContainsFunc(all, isBootstrap), voters: len(voters), healthy: len(up)}
	for _, name := range slices.Sorted(maps.Keys(masters)) {
		if !slices.ContainsFunc(voters, func(m member) bool { return m.name == name }) {
			state.progressing = name + " has no voting member"
		}
	}
	return state
}

func isBootstrap(m member) bool { return m.name == bootstrapMember }

func tlsData(pair kube.KeyPair) string {
	return fmt.Sprintf("type: kubernetes.io/tls, data: {tls.crt: %q, tls.key: %q}",
		base64.StdEncoding.EncodeToString(pair.Cert), base64.StdEncoding.EncodeToString(pair.Key))
}

// publishEtcd puts what clients need where pkg/operator/resourcesynccontroller and
// pkg/operator/etcdendpointscontroller do.
func (r *round) publishEtcd() {
	for _, namespace := range []string{etcdNamespace, "openshift-etcd-operator", "openshift-config"} {
		r.put(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, namespace)
		r.put(`{apiVersion: v1, kind: Secret, metadata: {name: etcd-client, namespace: %s},
  %s}`, namespace, tlsData(r.etcd.client))
		r.put(`{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-ca-bundle, namespace: %s},
  data: {ca-bundle.crt: %q}}`, namespace, r.etcd.bundle)
	}
	_, voters, _ := r.etcd.survey()
	var endpoints []string
	for _, m := range slices.DeleteFunc(voters, isBootstrap) {
		endpoints = append(endpoints, fmt.Sprintf(`"%016x": %q`, m.id, m.address))
	}
	r.put(`{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-endpoints, namespace: %s},
  data: {%s}}`, etcdNamespace, strings.Join(endpoints, ", "))
}

// installPods gives each control-plane node its secrets, and then its static pod. It
// returns those nodes. Unlike the real operator, it never reuses an earlier node's secrets.
func (e *etcd) installPods(ctx context.Context) (map[string]Node, error) {
	// Secrets are read before nodes, so that none is made again for a node that is gone.
	stored, err := e.admin.Resource(secrets).Namespace(etcdNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for _, secret := range stored.Items {
		owners[secret.GetName()] = secret.GetAnnotations()[issuedFor]
	}
	masters, err := e.cluster.Nodes(ctx)
	maps.DeleteFunc(masters, func(_ string, node Node) bool { return node.pool() != masterPool })
	for name, node := range masters {
		err = errors.Join(err, e.installPod(ctx, name, node, owners))
	}
	return masters, err
}

func (e *etcd) installPod(ctx context.Context, name string, node Node, owners map[string]string) error {
	for _, secret := range []string{"etcd-peer-" + name, "etcd-serving-" + name, "etcd-serving-metrics-" + name} {
		owner, exists := owners[secret]
		if exists && owner != node.chassis {
			return fmt.Errorf("the secret %s is an earlier node's", secret)
		}
		if exists {
			continue
		}
		pair, err := e.nodeKeyPair(node.address)
		if err == nil {
			err = kube.Apply(ctx, e.admin, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s, annotations: {%s: %q}}, %s}`,
				secret, etcdNamespace, issuedFor, node.chassis, tlsData(pair)))
		}
		if err != nil {
			return err
		}
	}
	e.mu.Lock()
	_, installed := e.pods[node.chassis]
	guarded := e.guarded
	e.mu.Unlock()
	if installed || !node.Ready {
		return nil
	}
	// No revision is rolled out with fewer than three healthy members: see
	// CheckSafeToScaleCluster in pkg/operator/ceohelpers/bootstrap.go.
	if _, _, up := e.survey(); guarded && len(up) < 3 {
		if off, err := e.cluster.QuorumGuardIsOff(ctx); err != nil || !off {
			return errors.Join(err, fmt.Errorf("the quorum guard keeps etcd's pod from %s", name))
		}
	}
	pair, err := e.nodeKeyPair(node.address)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pods[node.chassis] = pair
	return err
}

// QuorumGuardIsOff reports whether the etcd operator's object has the override.
func (c *Cluster) QuorumGuardIsOff(ctx context.Context) (bool, error) {
	operator, err := c.api().admin.Resource(etcds).Get(ctx, "cluster", metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	off, _, err := unstructured.NestedBool(operator.Object, "spec", "unsupportedConfigOverrides", "useUnsupportedUnsafeNonHANonProductionUnstableEtcd")
	return off, err
}

// scale follows pkg/operator/clustermembercontroller: it does nothing while a member is
// unhealthy, and adds any node whose pod waits, even one whose member was just removed.
func (e *etcd) scale(ctx context.Context, masters map[string]Node) error {
	all, voters, up := e.survey()
	if len(up) < len(voters) {
		return nil
	}
	if i := slices.IndexFunc(all, func(m member) bool { return m.learner }); i >= 0 {
		return e.callAny(ctx, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MemberPromote(ctx, all[i].id)
			return err
		})
	}
	if i := slices.IndexFunc(all, isBootstrap); i >= 0 && e.complete.Load() && len(voters) > e.mastersNeeded() {
		return e.removeBootstrap(ctx, all[i], voters[(i+1)%len(voters)])
	}
	for _, node := range masters {
		e.mu.Lock()
		waiting := e.waiting[node.chassis]
		e.mu.Unlock()
		if waiting && node.Ready {
			return e.callAny(ctx, func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.MemberAddAsLearner(ctx, []string{peerURL(node.address)})
				return err
			})
		}
	}
	return nil
}

// removeBootstrap first moves the leadership, if bootstrap has it, which saves an election.
func (e *etcd) removeBootstrap(ctx context.Context, bootstrap, other member) error {
	return e.call(ctx, other.address.String()+":2379", func(ctx context.Context, client *clientv3.Client) error {
		status, err := client.Status(ctx, client.Endpoints()[0])
		if err != nil {
			return err
		}
		if status.Leader != bootstrap.id {
			_, err = client.MemberRemove(ctx, bootstrap.id)
			return err
		}
		return e.call(ctx, bootstrap.address.String()+":2379", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, other.id)
			return err
		})
	})
}

// refresh reads the list of members again.
func (e *etcd) refresh(ctx context.Context) {
	members, err := e.list(ctx)
	if err != nil {
		return
	}
	e.mu.Lock()
	e.members = members
	e.guarded = e.guarded || len(members) >= 3 && !slices.ContainsFunc(members, isBootstrap)
	e.mu.Unlock()
	e.checkQuorum()
}
