package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
)

// membership pairs a cluster's hosts with its nodes.
type membership struct {
	hosts []fleet.View
	// nodes is by name, and nil until the API has answered.
	nodes  map[string]*corev1.Node
	domain string
	// unread is true if nodes is known to be out of date.
	unread bool
}

// nodeNames returns the names that a host's node may have.
func (m membership) nodeNames(hostname string) []string {
	if m.domain == "" || strings.Contains(hostname, ".") {
		return []string{hostname}
	}
	return []string{hostname, hostname + "." + m.domain}
}

// nodeOf returns a host's node, or nil. A reinstall may leave a node under each
// name, and then the Ready one counts.
func (m membership) nodeOf(v fleet.View) (found *corev1.Node) {
	for _, name := range m.nodeNames(v.Hostname) {
		if m.nodes[name] != nil && !isReady(found) {
			found = m.nodes[name]
		}
	}
	return found
}

// readyAndDown has each host in one of its results, by hostname.
func (m membership) readyAndDown() (ready map[string]bool, down map[string]fleet.DownNode) {
	ready, down = map[string]bool{}, map[string]fleet.DownNode{}
	for _, v := range m.hosts {
		node := m.nodeOf(v)
		switch c := kube.NodeReady(node); {
		case node == nil:
			down[v.Hostname] = fleet.DownNode{Gone: true}
		case isOldNode(node, v):
			down[v.Hostname] = fleet.DownNode{Condition: oldNodeError(node).Error()}
		case c.IsTrue():
			ready[v.Hostname] = true
		default:
			down[v.Hostname] = fleet.DownNode{Condition: c.String(), Since: c.Since.Time}
		}
	}
	return ready, down
}

// members keeps this cluster's hosts, and sorts them: bootstrap, the control
// plane, workers. A replaced host has no role, and is left out.
func members(views []fleet.View) []fleet.View {
	views = slices.DeleteFunc(views, func(v fleet.View) bool { return !v.Role.Installs() || v.Foreign })
	slices.SortStableFunc(views, func(a, b fleet.View) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Hostname, b.Hostname))
	})
	return views
}

// isReady is false for nil.
func isReady(node *corev1.Node) bool { return kube.NodeReady(node).IsTrue() }

// becomesNode is false for a bootstrap host that is not reused.
func becomesNode(v fleet.View) bool {
	return v.Role != boot.RoleBootstrap || v.Profile != nil && !v.Moving() && v.Profile.Then != ""
}
