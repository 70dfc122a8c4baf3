package profiles

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

const everyHost = "all"

// Layer is what the files that share a name give: a group's, or a host's own.
type Layer struct {
	// Settings is nil without a YAML file.
	Settings *Settings
	Ignition []Fragment
}

// GroupName gives the group that a file in the groups directory belongs to.
func GroupName(file string) string { return canonicalGroup(stem(file)) }

func canonicalGroup(name string) string {
	if role, err := parseRole(name); err == nil {
		return string(role)
	}
	return strings.ToLower(name)
}

// Merge lays a host's own files, which must have Settings, over its groups'.
// It also names the groups that apply, lowest first, whether or not they exist.
// If the host names a group that is not in groups, the error says so and the
// profile lacks that part.
func Merge(host Layer, groups map[string]Layer) (Profile, []string, error) {
	own := host.Settings
	role := cmp.Or(own.role, groups[own.group].role(), groups[everyHost].role(), boot.RoleDiscovery)
	p := Profile{File: own.file, MACs: own.macs, Role: role, Hostname: own.hostname, IP: own.ip.Addr()}
	if p.Hostname == "" {
		p.Hostname = string(role) + "-" + hex.EncodeToString(own.macs[0][3:])
	}
	names := []string{everyHost, string(role)}
	if own.group != "" && !slices.Contains(names, own.group) {
		names = append(names, own.group)
	}
	for _, name := range names {
		p.apply(groups[name])
	}
	p.apply(host)
	slices.Sort(p.Waived)
	p.Waived = slices.Compact(p.Waived)
	if p.Network.Bond != nil {
		p.Network.Bond.monitorLinks()
	}
	if _, ok := groups[own.group]; own.group != "" && !ok {
		return p, names, own.fault("group", "group: there is no group %[1]q: create profiles/groups/%[1]s.yaml, or correct the name", own.group)
	}
	return p, names, nil
}

func (l Layer) role() boot.Role {
	if l.Settings == nil {
		return ""
	}
	return l.Settings.role
}

func (p *Profile) apply(l Layer) {
	p.Ignition = append(p.Ignition, l.Ignition...)
	if s := l.Settings; s != nil {
		override(&p.IPFromDHCP, s.ipFromDHCP)
		override(&p.Disk, s.disk)
		override(&p.Overwrite, s.overwrite)
		override(&p.Adopt, s.adopt)
		p.SecureBoot, p.Loaders = cmp.Or(s.secureBoot, p.SecureBoot), slices.Concat(s.loaders, p.Loaders)
		override(&p.BootAlways, s.bootAlways)
		s.network.apply(&p.Network)
		s.bmc.apply(&p.BMC)
		p.Waived, p.Labels = append(p.Waived, s.waived...), merged(p.Labels, s.labels)
		for _, t := range s.taints {
			p.Taints = append(slices.DeleteFunc(p.Taints, t.collides), t)
		}
	}
}

// merged changes neither map, and shares one if the other is empty.
func merged(lower, upper map[string]string) map[string]string {
	switch {
	case len(upper) == 0:
		return lower
	case len(lower) == 0:
		return upper
	}
	both := maps.Clone(lower)
	maps.Copy(both, upper)
	return both
}

func override[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}
