package site

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

const roleLabel = "machineconfiguration.openshift.io/role"

// poolNames has the machine config pool of each role that gets its Ignition
// config from the cluster. A node joins any other pool only after its first boot.
var poolNames = map[boot.Role]string{boot.RoleControlPlane: "master", boot.RoleWorker: "worker"}

// machineConfig is what bootd needs to know of one MachineConfig.
type machineConfig struct {
	name string
	line int
	// sum is a hash of its metadata and spec, without their layout.
	sum [sha256.Size]byte
	// pool is its role label.
	pool string
	// storage is its disks, RAID, filesystems and LUKS in a canonical form. It is
	// empty, and so is fragment, if the config can write to no disk.
	storage  string
	fragment profiles.Fragment
	digest   [sha256.Size]byte
	// entries are the files and units that it writes.
	entries []entry
	// fault is set when what it writes is not known. With no pool, it counts for every pool.
	fault *profiles.Fault
}

// storageKeys has the parts of an Ignition config that can write to a disk. A
// config that it merges, or is replaced by, may hold any of them.
type storageKeys struct {
	Ignition struct {
		Config struct {
			Merge   []any
			Append  []any // Spec 2's name for merge.
			Replace struct{ Source string }
		}
	}
	Storage struct{ Disks, Raid, Filesystems, Luks []any }
	// Commands is worked out from the config's units.
	Commands []rootfs.DiskCommand
}

func (k *storageKeys) isEmpty() bool {
	s, c := k.Storage, k.Ignition.Config
	return len(s.Disks)+len(s.Raid)+len(s.Filesystems)+len(s.Luks)+len(c.Merge)+len(c.Append)+len(k.Commands) == 0 && c.Replace.Source == ""
}

func parseMachineConfig(file string, doc document, o object) machineConfig {
	var metadata struct {
		Name   string
		Labels map[string]string
	}
	if o.Metadata == nil || json.Unmarshal(o.Metadata, &metadata) != nil {
		return machineConfig{fault: &profiles.Fault{File: file, Line: doc.line,
			Message: "a MachineConfig's metadata is missing or wrong: give it a name, and labels whose values are text"}}
	}
	config := machineConfig{name: metadata.Name, pool: metadata.Labels[roleLabel], sum: o.sum()}
	config.line = doc.line + max(0, lineOf([]byte(doc.text), config.name)-1)
	refuse := func(message string) machineConfig {
		config.fault = &profiles.Fault{File: file, Line: config.line,
			Message: "MachineConfig " + yamlfile.Show(config.name) + ": " + message}
		return config
	}
	var spec struct{ Config json.RawMessage }
	if o.Spec != nil && json.Unmarshal(o.Spec, &spec) != nil {
		return refuse("spec holds no keys: check the indentation")
	}
	if spec.Config == nil {
		return config
	}
	config.entries = entriesOf(profiles.Outline(spec.Config))
	var keys storageKeys
	if json.Unmarshal(spec.Config, &keys) != nil {
		return refuse("spec.config is not an Ignition config: check the indentation, and that disks, raid, filesystems and luks are lists")
	}
	var units struct{ Systemd types.Systemd }
	if json.Unmarshal(spec.Config, &units) != nil {
		return refuse("spec.config is not an Ignition config: check the indentation, and that systemd's units are a list")
	}
	keys.Commands = rootfs.DiskCommands(units.Systemd.Units)
	// The cluster also takes spec 2, which bootd cannot read and here need not.
	if keys.isEmpty() {
		return config
	}
	fragment, _, err := profiles.ParseIgnition(file, spec.Config)
	if err != nil {
		return refuse("spec.config: " + faultOf(file, err).Message)
	}
	storage, _ := json.Marshal(keys) // It was decoded from JSON.
	config.storage, config.fragment, config.digest = string(storage), fragment, sha256.Sum256(fragment.JSON)
	return config
}

// warnUnserved warns of storage that no node would get, as after a typo in a label.
func warnUnserved(file string, configs []machineConfig) (warnings []profiles.Fault) {
	for _, config := range configs {
		if config.storage != "" && !slices.Contains(slices.Collect(maps.Values(poolNames)), config.pool) {
			warnings = append(warnings, profiles.Fault{File: file, Line: config.line, Message: "MachineConfig " + yamlfile.Show(config.name) +
				": no node gets its storage, which is set up only at the first boot: set the label " + roleLabel + " to master or worker"})
		}
	}
	return warnings
}

// served is what the machine config server adds to a node of one role.
type served struct {
	// writers are the configs that can write to a disk, in the order of their merge.
	writers []machineConfig
	// owners has the name of the MachineConfig that writes each file and unit.
	owners map[entry]string
	// faults say why there may be more than bootd can see.
	faults []profiles.Fault
}

// collectMachineConfigs finds what each role is served. bootstrap.ign has what
// the cluster was made with, and manifests/ what the operator may since have
// applied to it, so both count.
func (b *builder) collectMachineConfigs(k *config.Cluster, sources []*source) {
	var all []machineConfig
	if why := b.manifestsUnlisted[k.Dir()]; why != "" {
		all = append(all, machineConfig{fault: &profiles.Fault{File: k.Within(manifestsDir), Message: why}})
	}
	// sources has bootstrap.ign before the manifests.
	for _, s := range sources {
		switch {
		case s.kind != manifestFile && !startsCluster(s.file), dirOf(s.file) != k.Dir():
		case s.kept == nil:
			all = append(all, machineConfig{fault: s.fault})
		default:
			all = append(all, s.kept.machineConfigs...)
		}
	}
	for _, config := range all {
		if config.fault != nil {
			b.note(nil, *config.fault, false)
		}
	}
	// The machine config operator merges a pool's configs in the order of their names.
	slices.SortStableFunc(all, func(x, y machineConfig) int { return strings.Compare(x.name, y.name) })
	b.served[k.Dir()] = map[boot.Role]served{}
	for role, pool := range poolNames {
		b.served[k.Dir()][role] = servedTo(pool, all)
	}
}

// servedTo picks a pool's configs.
func servedTo(pool string, all []machineConfig) served {
	s := served{owners: map[entry]string{}}
	for _, config := range all {
		if config.fault != nil && cmp.Or(config.pool, pool) == pool {
			s.faults = append(s.faults, *config.fault)
		}
		if config.pool != pool {
			continue
		}
		for _, e := range config.entries {
			s.owners[e] = config.name
		}
		if config.storage == "" {
			continue
		}
		// Of two that agree, the later is the one in a file that can be edited.
		s.writers = slices.DeleteFunc(s.writers, func(other machineConfig) bool {
			return other.name == config.name && other.storage == config.storage
		})
		s.writers = append(s.writers, config)
	}
	return s
}

// applyMachineConfigs makes them part of a host's hash, and blocks the host if
// one cannot be read.
func (b *builder) applyMachineConfigs(h *candidate) {
	for _, config := range b.served[h.clusterDir][h.Role].writers {
		h.digests = append(h.digests, config.digest)
	}
	for _, fault := range b.served[h.clusterDir][h.Role].faults {
		b.note(h, fault, false)
		h.addHold(condition.New(condition.File, fault.Error(), "until then, bootd cannot tell which disks the cluster's MachineConfigs would write"))
	}
}

func (l *loader) machineConfigFragments(k *config.Cluster) map[boot.Role][]profiles.Fragment {
	fragments := map[boot.Role][]profiles.Fragment{}
	for role, s := range l.served[k.Dir()] {
		for _, config := range s.writers {
			fragments[role] = append(fragments[role], config.fragment)
		}
	}
	return fragments
}
