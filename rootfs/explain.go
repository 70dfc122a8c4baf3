package rootfs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// Explanation is a host's Ignition config, fit to be shown.
type Explanation struct {
	// Config has its secrets hidden, so it is for reading and not for booting.
	Config json.RawMessage `json:"config"`
	// Sources is sorted by part. Of several files for one part, the last wins.
	Sources []Source `json:"sources"`
}

// Source says that a file contributed to a part of the config.
type Source struct {
	// Part is a kind and a name, such as "file /etc/motd".
	Part string `json:"part"`
	// File is "bootd" for what bootd adds.
	File string `json:"file"`
}

// Explain gives what [HostConfig] gives with the secrets hidden, and where each
// part came from. roleFile is the name of the file that host.Role was read from.
func Explain(host Host, roleFile string) (Explanation, error) {
	layers, err := host.layers(roleFile, "bootd")
	if err != nil {
		return Explanation{}, err
	}
	merged, err := merge(layers)
	if err != nil {
		return Explanation{}, err
	}

	own := len(layers) - len(host.Fragments) - 1
	shown := censor{files: map[string]bool{}, units: map[string]bool{}}
	from := origins{}
	for i, layer := range layers {
		config, report, err := v3_6.ParseCompatibleVersion(layer.JSON)
		if err != nil {
			return Explanation{}, fmt.Errorf("%s: %w", layer.File, explain(report, err))
		}
		from.addConfig(config, layer.File)
		if i == own {
			shown.allowFiles(config)
		}
		if i >= own {
			shown.allowUnits(config)
		}
	}
	config, err := shown.config(merged)
	return Explanation{Config: config, Sources: from.sorted()}, err
}

// origins holds the sources of each part, by the key that Ignition merges it by.
type origins map[string][]Source

// addAs forgets a part of another kind under the same key, as a merge does with
// a file whose path a link takes.
func (o origins) addAs(key, part, file string) {
	if len(o[key]) > 0 && o[key][0].Part != part {
		o[key] = nil
	}
	o[key] = slices.Compact(append(o[key], Source{Part: part, File: file}))
}

func (o origins) add(part, file string) { o.addAs(part, part, file) }

// addKeyed adds the parts that are named by their key. Parts of different
// kinds take each other's place only if they share a namespace.
func addKeyed[Part interface{ Key() string }](o origins, namespace, kind string, parts []Part, file string) {
	for _, part := range parts {
		o.addAs(namespace+" "+part.Key(), kind+" "+part.Key(), file)
	}
}

func (o origins) addConfig(config types.Config, file string) {
	o.addIgnition(config.Ignition, file)
	addKeyed(o, "path", "file", config.Storage.Files, file)
	addKeyed(o, "path", "directory", config.Storage.Directories, file)
	addKeyed(o, "path", "link", config.Storage.Links, file)
	addKeyed(o, "disk", "disk", config.Storage.Disks, file)
	addKeyed(o, "raid", "RAID array", config.Storage.Raid, file)
	addKeyed(o, "luks", "LUKS volume", config.Storage.Luks, file)
	addKeyed(o, "filesystem", "filesystem", config.Storage.Filesystems, file)
	addKeyed(o, "user", "user", config.Passwd.Users, file)
	addKeyed(o, "group", "group", config.Passwd.Groups, file)
	for _, arg := range config.KernelArguments.ShouldExist {
		o.addAs("argument "+string(arg), "kernel argument "+showArgument(string(arg)), file)
	}
	for _, arg := range config.KernelArguments.ShouldNotExist {
		o.addAs("argument "+string(arg), "removed kernel argument "+showArgument(string(arg)), file)
	}
	for _, unit := range config.Systemd.Units {
		if unit.Contents != nil || unit.Enabled != nil || unit.Mask != nil || len(unit.Dropins) == 0 {
			o.add("unit "+unit.Name, file)
		}
		for _, dropin := range unit.Dropins {
			o.add("drop-in "+unit.Name+".d/"+dropin.Name, file)
		}
	}
}

func (o origins) addIgnition(ignition types.Ignition, file string) {
	for _, config := range ignition.Config.Merge {
		o.addAs("merge "+config.Key(), "merged config "+showURL(config.Key()), file)
	}
	for _, authority := range ignition.Security.TLS.CertificateAuthorities {
		o.addAs("authority "+authority.Key(), "certificate authority "+hideResource(authority.Key()), file)
	}
	if proxy := ignition.Proxy; proxy.HTTPProxy != nil || proxy.HTTPSProxy != nil || len(proxy.NoProxy) > 0 {
		o.add("proxy", file)
	}
	if ignition.Timeouts != (types.Timeouts{}) {
		o.add("timeouts", file)
	}
}

func (o origins) sorted() []Source {
	sources := []Source{}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		sources = append(sources, o[key]...)
	}
	slices.SortStableFunc(sources, func(a, b Source) int { return cmp.Compare(a.Part, b.Part) })
	return sources
}
