package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/internal/cluster/kube"
)

// Maintenance is a connection to a cluster, for the steps of an operation. It reads
// from the API, and never from a cache.
type Maintenance struct {
	*kube.Client
	domain string
}

// Maintenance makes no request. The caller must Close it.
func (w *Watcher) Maintenance() (*Maintenance, error) {
	c := w.current()
	client, err := c.newClient(c.files.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return &Maintenance{Client: client, domain: c.domain()}, nil
}

// HasAnswered reports whether the cluster's API has ever answered.
func (w *Watcher) HasAnswered() bool {
	return w.Registry.Of(w.Fleet.Site().Cluster).Milestones.hasAnswered()
}

// NodeNames gives the names that the node of a hostname may have.
func (m *Maintenance) NodeNames(hostname string) []string {
	return membership{domain: m.domain}.nodeNames(hostname)
}

// NodeOf gives the Node of a hostname, or nil.
func (m *Maintenance) NodeOf(ctx context.Context, hostname string) (found *corev1.Node, err error) {
	nodes, err := m.Nodes(ctx)
	for _, node := range nodes {
		if slices.Contains(m.NodeNames(hostname), node.Name) && !isReady(found) {
			found = node
		}
	}
	return found, err
}

// Etcd is the members of a cluster's etcd at one moment.
type Etcd struct {
	Members []kube.EtcdMember
	names   func(hostname string) []string
}

// Members asks etcd for its members and their health.
func (m *Maintenance) Members(ctx context.Context) (Etcd, error) {
	members, err := m.EtcdMembers(ctx)
	return Etcd{Members: members, names: m.NodeNames}, err
}

// MemberOf gives a host's member, whose ID is 0 if there is none. The address finds
// one that has not started, and so has no name.
func (e Etcd) MemberOf(hostname string, address netip.Addr) kube.EtcdMember {
	for _, member := range e.Members {
		if slices.Contains(e.names(hostname), member.Name) || member.Address == address.String() {
			return member
		}
	}
	return kube.EtcdMember{}
}

// Unhealthy names the members that are down, or have no vote yet.
func (e Etcd) Unhealthy() (names []string) {
	for _, member := range e.Members {
		if !member.Healthy || member.Learner {
			names = append(names, cmp.Or(member.Name, member.Address))
		}
	}
	slices.Sort(names)
	return names
}

// CheckQuorum says why etcd cannot spare the members with these IDs, or gives nil.
// The healthy voters among the rest must be a majority of all voters.
func (e Etcd) CheckQuorum(without ...uint64) error {
	voters, left := 0, 0
	for _, member := range e.Members {
		if member.Learner {
			continue
		}
		voters++
		if member.Healthy && !slices.Contains(without, member.ID) {
			left++
		}
	}
	needed := voters/2 + 1
	if left >= needed {
		return nil
	}
	why := fmt.Sprintf("it needs %d of its %d members, and would have %d", needed, voters, left)
	if unhealthy := e.Unhealthy(); unhealthy != nil {
		why += "; not healthy now: " + strings.Join(unhealthy, ", ")
	}
	return fmt.Errorf("etcd would lose its quorum (%s)", why)
}
