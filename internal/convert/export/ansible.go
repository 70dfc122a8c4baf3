package export

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/inventory"
)

// Ansible wants a group's name to be an identifier.
var groupSpelling = strings.NewReplacer("-", "_", ".", "_")

func (e *exporter) ansible() error {
	hosts, groups := map[string]Host{}, map[string][]string{}
	for _, h := range e.Hosts {
		if h.Hostname == "" || h.Role == "" || h.Role == boot.RoleIgnore || h.Foreign {
			continue
		}
		name := h.Hostname
		if other, taken := hosts[name]; taken {
			name = h.MACs[0].Dashes()
			e.note("%s is listed as %s, since %s is called %s too", h.MACs[0], name, other.MACs[0], h.Hostname)
		}
		hosts[name] = h
		member := []string{string(h.Role)}
		if h.Profile != nil && h.Profile.Group != "" {
			member = append(member, "group_"+h.Profile.Group)
		}
		if e.Config.Several() && h.Role.Installs() && h.Cluster != "" {
			member = append(member, "cluster_"+h.Cluster)
		}
		for _, group := range member {
			group = groupSpelling.Replace(group)
			groups[group] = append(groups[group], name)
		}
	}
	t := newText("#", "ansible")
	t.line("all:\n  hosts:")
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		t.line("    %s:", yamlfile.Quote(name))
		ansibleHost(t, hosts[name])
	}
	t.line("  children:")
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		t.line("    %s:\n      hosts:", group)
		for _, name := range slices.Sorted(slices.Values(groups[group])) {
			t.line("        %s:", yamlfile.Quote(name))
		}
	}
	e.file("inventory.yaml", t)
	return nil
}

// ansibleHost leaves out the profile's vars, which may hold secrets.
func ansibleHost(t *text, h Host) {
	set := func(name, value string) { t.line("      %s: %s", name, literal(value)) }
	if address := cmp.Or(h.IP, h.LastAddress); address.IsValid() {
		set("ansible_host", address.String())
	}
	if h.Role.Installs() && (h.Profile == nil || h.Profile.Script == "") {
		set("ansible_user", "core")
	}
	set("bootd_role", string(h.Role))
	set("bootd_state", string(h.State))
	set("bootd_mac", h.MACs[0].String())
	t.line(`      bootd_macs: ["%s"]`, join(h.MACs, `", "`))
	if p := h.Profile; p != nil {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
			labels = append(labels, literal(key)+": "+literal(p.Labels[key]))
		}
		set("bootd_group", p.Group)
		t.line("      bootd_labels: {%s}", strings.Join(labels, ", "))
	}
	if inv := h.Inventory; inv != nil {
		set("bootd_vendor", inv.System.Vendor)
		set("bootd_product", inv.System.Product)
		set("bootd_serial", inv.System.Serial)
		set("bootd_uuid", inv.System.UUID)
		set("bootd_architecture", inv.CPU.Architecture)
		set("bootd_bmc_address", inv.BMCAddress)
		t.line("      bootd_threads: %d\n      bootd_memory_bytes: %d", inv.CPU.Threads, inv.MemoryBytes)
		ansibleDisks(t, inv.Disks)
	}
}

func ansibleDisks(t *text, disks []inventory.Disk) {
	if len(disks) == 0 {
		t.line("      bootd_disks: []")
		return
	}
	t.line("      bootd_disks:")
	for _, d := range disks {
		t.line("        - {name: %s, size_bytes: %d, model: %s, serial: %s}", literal(d.Name), d.SizeBytes, literal(d.Model), literal(d.Serial))
	}
}

// literal keeps Jinja off any text that has its marks, or the # of a line that
// redefines them. Other text is only quoted, since a tag takes the place of
// the quotes in deciding whether 00123 is a number.
func literal(s string) string {
	if strings.ContainsAny(s, "{}#%") {
		return "!unsafe " + yamlfile.Quote(s)
	}
	return yamlfile.Quote(s)
}
