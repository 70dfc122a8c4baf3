package profiles

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const everyHost = "all"

// GroupName gives the group that a file in the groups directory belongs to.
func GroupName(file string) string { return canonicalGroup(stem(file)) }

func canonicalGroup(name string) string {
	if role, err := parseRole(name); err == nil {
		return string(role)
	}
	return strings.ToLower(name)
}

// Merged is a host's settings over its groups'.
type Merged struct {
	// Profile lacks its Ignition, its script, and what its pool is to give it.
	Profile Profile
	// Pool is the groups' pool, and Needs the part that the host has none of.
	Pool, Needs Pool
	// ClusterFrom is the layer that names the cluster, or nil.
	ClusterFrom *Settings
}

// Merge lays a host's settings over its groups'. A group with no YAML file is
// nil. If the host names a group that is not in groups, the error says so and
// the result lacks that part. Layers that contradict each other are an error too.
func Merge(own *Settings, groups map[string]*Settings) (Merged, error) {
	role := cmp.Or(own.role, roleOf(groups[own.group]), roleOf(groups[everyHost]), boot.RoleDiscovery)
	m := Merged{
		Profile: Profile{File: own.file, MACs: own.macs, Role: role, Hostname: own.hostname, IP: own.ip.Addr(), Group: own.group, TPMKey: own.tpmKey},
	}
	p := &m.Profile
	if role == boot.RoleBootstrap {
		p.Then = cmp.Or(own.then, thenOf(groups[own.group]), thenOf(groups[string(role)]), thenOf(groups[everyHost]))
	}
	var layers []*Settings
	for _, name := range p.Groups() {
		if s := groups[name]; s != nil {
			layers = append(layers, s)
			p.apply(s)
			m.Pool = Pool{cmp.Or(s.pool.Names, m.Pool.Names), cmp.Or(s.pool.Addresses, m.Pool.Addresses)}
		}
	}
	p.apply(own)
	for _, s := range append(layers, own) {
		if s.cluster != "" {
			p.Cluster, m.ClusterFrom = s.cluster, s
		}
	}
	slices.Sort(p.Waived)
	p.Waived = slices.Compact(p.Waived)
	if p.Network.Bond != nil {
		p.Network.Bond.monitorLinks()
	}
	if p.Hostname == "" {
		p.Hostname, m.Needs.Names = string(p.groupRole())+"-"+hex.EncodeToString(own.macs[0][3:]), m.Pool.Names
	}
	if !p.IP.IsValid() {
		m.Needs.Addresses = m.Pool.Addresses
	}
	if role == boot.RoleIgnore {
		m.Needs = Pool{}
	}
	if _, ok := groups[own.group]; own.group != "" && !ok {
		return m, own.fault("group", "group: there is no group %[1]q: create profiles/groups/%[1]s.yaml, or correct the name", own.group)
	}
	return m, p.conflict(append(layers, own))
}

// Groups gives the groups that apply to a host, lowest first, whether or not they exist.
func (p *Profile) Groups() []string {
	groups := []string{everyHost, string(p.groupRole())}
	if p.Group != "" && !slices.Contains(groups, p.Group) {
		groups = append(groups, p.Group)
	}
	return groups
}

// groupRole gives the role whose group and default name the host has. A lent host
// is a machine of the control plane from the start, with its disks, network and name.
func (p *Profile) groupRole() boot.Role {
	if p.Then == boot.RoleControlPlane {
		return p.Then
	}
	return p.Role
}

// conflict gives a fault that no layer has alone, or nil. The layers are those
// that p was made from, lowest first.
func (p *Profile) conflict(layers []*Settings) error {
	var hinted, mirrored, args *Settings
	for _, s := range layers {
		if s.disk != nil {
			hinted = s
		}
		if s.mirror != nil {
			mirrored = s
		}
		if len(s.kernelArgs) > 0 {
			args = s
		}
	}
	if hint := p.Disk.uniqueHint(); hint != "" && p.Disk.Mirror {
		return hinted.fault("disk", "disk: %s can match only one disk, but %s asks for a mirror of two: use hints that both match, such as model, or set mirror: false",
			hint, mirrored.file)
	}
	if length := len(strings.Join(p.KernelArgs, " ")); length > yamlfile.MaxKernelArgs {
		return args.fault("kernel_args", "kernel_args: with the groups' these are %d characters, and the kernel's command line has room for %d: remove some",
			length, yamlfile.MaxKernelArgs)
	}
	return nil
}

// As gives the settings that `then` turns these into.
func (s *Settings) As(role boot.Role) *Settings {
	next := *s
	next.role = role
	return &next
}

func thenOf(group *Settings) boot.Role {
	if group == nil {
		return ""
	}
	return group.then
}

func roleOf(group *Settings) boot.Role {
	if group == nil {
		return ""
	}
	return group.role
}

func (p *Profile) apply(s *Settings) {
	override(&p.IPFromDHCP, s.ipFromDHCP)
	// The hints and the mirror are inherited apart, so that a host's own hints
	// never end its group's mirror unasked.
	mirror := p.Disk.Mirror
	override(&mirror, s.mirror)
	override(&p.Disk, s.disk)
	p.Disk.Mirror = mirror
	override(&p.Encrypt, s.encrypt)
	p.KernelArgs = append(p.KernelArgs, s.kernelArgs...)
	override(&p.Overwrite, s.overwrite)
	override(&p.Adopt, s.adopt)
	override(&p.BootAlways, s.bootAlways)
	p.SecureBoot, p.Loaders = cmp.Or(s.secureBoot, p.SecureBoot), slices.Concat(s.loaders, p.Loaders)
	s.network.apply(&p.Network)
	s.bmc.apply(&p.BMC)
	p.Waived, p.Labels, p.Vars = append(p.Waived, s.waived...), merged(p.Labels, s.labels), merged(p.Vars, s.vars)
	for _, t := range s.taints {
		p.Taints = append(slices.DeleteFunc(p.Taints, t.collides), t)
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
