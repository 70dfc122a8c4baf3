package cluster

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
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

// Report runs the checks now. The first to pass after the install ends the last phase.
func (w *Watcher) Report(ctx context.Context) (Report, error) {
	s := w.current()
	e := examination{session: s}
	e.roster, _ = s.roster()
	report := Report{SchemaVersion: reportSchemaVersion, GeneratedAt: w.Now(), ClusterID: s.files.ID, Domain: e.roster.domain}
	report.Checks = e.run(ctx)
	report.OK = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.State == CheckFailed })
	report.Version, report.ConsoleURL, report.Nodes = e.version.Status.Desired.Version, e.consoleURL, e.roster.reportNodes()
	if report.OK && s.reached(installComplete) {
		if err := s.reach(ctx, allJoined, reportPassed); err != nil {
			return Report{}, err
		}
	}
	report.Phases, _ = s.phases()
	return report, nil
}

func (r roster) reportNodes() []ReportNode {
	listed, others := []ReportNode{}, maps.Clone(r.nodes)
	for _, v := range r.hosts {
		if !becomesNode(v) {
			continue
		}
		entry := ReportNode{Name: v.Hostname, Node: r.member(v, nil).Node, Roles: []string{}, Addresses: []netip.Addr{}}
		if n, exists := r.nodeOf(v); exists {
			entry = reportNode(n)
			delete(others, n.Name)
		}
		entry.MAC, entry.Role, entry.State, entry.Hardware = v.MAC(), v.Role, v.State, hardware(v.Host.Inventory)
		if len(entry.Addresses) == 0 && v.Address.IsValid() {
			entry.Addresses = append(entry.Addresses, v.Address)
		}
		listed = append(listed, entry)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		listed = append(listed, reportNode(others[name]))
	}
	return listed
}

func becomesNode(v fleet.View) bool {
	return v.Role != boot.RoleBootstrap || v.Profile != nil && v.Profile.ThenWorker
}

func reportNode(n node) ReportNode {
	entry := ReportNode{Name: n.Name, Node: NodeNotReady, Roles: []string{}, Addresses: []netip.Addr{}}
	info := n.Status.Info
	entry.Versions = Versions{Kubelet: info.Kubelet, OS: info.OS, Kernel: info.Kernel, Runtime: info.Runtime}
	if n.ready() {
		entry.Node = NodeReady
	}
	for _, label := range slices.Sorted(maps.Keys(n.Labels)) {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
			entry.Roles = append(entry.Roles, role)
		}
	}
	for _, a := range n.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil {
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
