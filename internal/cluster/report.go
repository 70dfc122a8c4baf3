package cluster

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const reportSchemaVersion = 1

// Report is a cluster's health at one moment. It is built field by field, so
// that no secret can get in.
type Report struct {
	SchemaVersion int          `json:"schema_version"`
	GeneratedAt   time.Time    `json:"generated_at"`
	ClusterID     string       `json:"cluster_id"`
	Domain        string       `json:"domain"`
	Version       string       `json:"version"`
	ConsoleURL    string       `json:"console_url"`
	OK            bool         `json:"ok"`
	Checks        []Check      `json:"checks"`
	Nodes         []ReportNode `json:"nodes"`
	Phases        []Phase      `json:"phases"`
}

// ReportNode is a node, a host that should be one, or both.
type ReportNode struct {
	Name string `json:"name"`
	// MAC, Role and State are the host's, and empty for a node that is no host of bootd's.
	MAC       boot.MAC     `json:"mac,omitzero"`
	Role      boot.Role    `json:"role,omitempty"`
	State     boot.State   `json:"state,omitempty"`
	Node      NodeState    `json:"node,omitempty"`
	Roles     []string     `json:"roles"`
	Addresses []netip.Addr `json:"addresses"`
	Hardware  Hardware     `json:"hardware,omitzero"`
	Versions  Versions     `json:"versions,omitzero"`
}

// Hardware sums up a host's inventory.
type Hardware struct {
	Vendor      string   `json:"vendor"`
	Product     string   `json:"product"`
	Serial      string   `json:"serial"`
	CPU         string   `json:"cpu"`
	Threads     int      `json:"threads"`
	MemoryBytes uint64   `json:"memory_bytes"`
	DiskBytes   []uint64 `json:"disk_bytes"`
}

// Versions is what a node runs.
type Versions struct {
	Kubelet string `json:"kubelet"`
	OS      string `json:"os"`
	Kernel  string `json:"kernel"`
	Runtime string `json:"runtime"`
}

// Report runs the checks now, on a connection of its own, once any run that is under
// way has ended. After the install, the result is the cluster's health, and the first
// that passes ends the last phase. An error means that this could not be stored, or
// that ctx has ended.
func (w *Watcher) Report(ctx context.Context) (Report, error) { return w.current().report(ctx) }

func (c *controller) report(ctx context.Context) (Report, error) {
	select {
	case c.checking <- struct{}{}:
		defer func() { <-c.checking }()
	case <-ctx.Done():
		return Report{}, ctx.Err()
	}
	installed := c.milestones().has(installComplete)
	k := checker{pendingCSRs: *c.pendingCSRs.Load(), dialIngress: c.dialIngress}
	if c.config.Cluster != nil {
		k.controlPlanes = c.config.Cluster.ControlPlanes
	}
	cached, live := c.membership()
	k.membership = cached
	k.client, k.clientErr = c.newClient(c.files.Kubeconfig)
	if k.client != nil {
		defer k.client.Close()
	}
	report := Report{SchemaVersion: reportSchemaVersion, GeneratedAt: c.Now(), ClusterID: c.files.ID, Domain: c.domain()}
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	report.Checks = append(k.run(limited), c.checkIndependence(limited, c.config.Cluster, k.membership))
	// Checks that were cut short say nothing of the cluster.
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	report.OK = !slices.ContainsFunc(report.Checks, func(check Check) bool { return check.State == CheckFailed })
	report.Version = k.version
	report.ConsoleURL = k.consoleURL
	k.membership.unread = !k.nodesRead
	report.Nodes = k.membership.reportNodes()
	if installed {
		c.keepCheckup(report, readinessOf(k.membership.nodes, live), !k.nodesRead)
	}
	if installed && report.OK {
		if err := c.Registry.Record(ctx, c.files, allJoined, reportPassed); err != nil {
			return Report{}, err
		}
	}
	report.Phases, _ = phases(c.milestones(), c.Now())
	return report, nil
}

// reportNodes lists the hosts that should be nodes, and then the nodes that are no host's.
func (m membership) reportNodes() []ReportNode {
	listed := []ReportNode{}
	others := maps.Clone(m.nodes)
	for _, v := range m.hosts {
		if !becomesNode(v) {
			continue
		}
		entry := ReportNode{Name: v.Hostname, Node: m.member(v, nil).Node, Roles: []string{}, Addresses: []netip.Addr{}}
		node := m.nodeOf(v)
		if node != nil {
			entry = m.reportNode(node)
			delete(others, node.Name)
		}
		entry.MAC, entry.Role, entry.State = v.MAC(), v.Role, v.State
		entry.Hardware = hardware(v.Host.Inventory)
		if len(entry.Addresses) == 0 && v.Address.IsValid() {
			entry.Addresses = append(entry.Addresses, v.Address)
		}
		listed = append(listed, entry)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		listed = append(listed, m.reportNode(others[name]))
	}
	return listed
}

func (m membership) reportNode(n *corev1.Node) ReportNode {
	entry := ReportNode{Name: n.Name, Node: m.nodeState(n), Roles: []string{}, Addresses: []netip.Addr{}}
	info := n.Status.NodeInfo
	entry.Versions = Versions{Kubelet: info.KubeletVersion, OS: info.OSImage, Kernel: info.KernelVersion, Runtime: info.ContainerRuntimeVersion}
	for _, label := range slices.Sorted(maps.Keys(n.Labels)) {
		role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/")
		if ok {
			entry.Roles = append(entry.Roles, role)
		}
	}
	for _, a := range n.Status.Addresses {
		ip, err := netip.ParseAddr(a.Address)
		if err == nil {
			entry.Addresses = append(entry.Addresses, ip)
		}
	}
	return entry
}

func hardware(inv *inventory.Inventory) Hardware {
	if inv == nil {
		return Hardware{}
	}
	h := Hardware{
		Vendor: inv.System.Vendor, Product: inv.System.Product, Serial: inv.System.Serial,
		CPU: inv.CPU.Model, Threads: inv.CPU.Threads, MemoryBytes: inv.MemoryBytes, DiskBytes: []uint64{},
	}
	for _, disk := range inv.Disks {
		h.DiskBytes = append(h.DiskBytes, disk.SizeBytes)
	}
	return h
}
