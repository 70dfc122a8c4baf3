package site

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// standingGroups apply without being named in a profile.
var standingGroups = []string{"all", string(boot.RoleWorker), string(boot.RoleControlPlane), string(boot.RoleBootstrap), string(boot.RoleDiscovery), string(boot.RoleIgnore)}

// nearMiss is a file that no host gets, and that seems meant for a group or a host.
type nearMiss struct {
	file string
	// meant is the name that would count.
	meant string
}

// layers has the names that files can be for. Each leads to a stem, such as profiles/groups/worker.
type layers struct{ groups, hosts nameIndex }

// namedGroups gives the groups that apply to some host, or would if its file were mended.
func namedGroups(hostFiles []*source) map[string]bool {
	named := map[string]bool{}
	for _, name := range standingGroups {
		named[name] = true
	}
	for _, s := range hostFiles {
		for _, v := range []*version{s.kept, s.latest} {
			if v != nil {
				named[v.settings.Group()] = true
			}
		}
		named[s.guessedGroup] = true
	}
	delete(named, "")
	return named
}

// layersOf knows a host by its file's name, its hostname and its MACs.
func layersOf(groups map[string]bool, hostFiles []*source) layers {
	l := layers{nameIndex{}, nameIndex{}}
	for _, name := range slices.Concat(standingGroups, slices.Sorted(maps.Keys(groups))) {
		l.groups.add(name, groupsDir+"/"+name)
	}
	l.groups.add("master", groupsDir+"/"+string(boot.RoleControlPlane))
	for _, s := range hostFiles {
		l.hosts.add(path.Base(s.stem()), s.stem())
	}
	for _, s := range hostFiles {
		if s.kept == nil {
			continue
		}
		l.hosts.add(s.kept.settings.Hostname(), s.stem())
		for _, mac := range s.kept.settings.MACs() {
			l.hosts.add(mac.String(), s.stem())
		}
	}
	return l
}

// find gives the stem and the ending that a file was meant to have. known is true if
// that is the stem of a group or a host. ending is "" if the file is like nothing of a site.
func (l layers) find(file string) (stem, ending string, known bool) {
	dirs := strings.Split(path.Dir(file), "/")
	inGroups := slices.ContainsFunc(dirs, func(dir string) bool { return isNamedLike(dir, "groups") })
	name, ending := splitName(path.Base(file))
	home, indexes := profilesDir, []nameIndex{l.hosts, l.groups}
	if inGroups {
		home, indexes = groupsDir, []nameIndex{l.groups, l.hosts}
	}
	_, notMAC := boot.ParseMAC(name)
	switch {
	case ending == "" && path.Dir(file) == home && (notMAC == nil || inGroups && l.groups.find(name) != ""):
		ending = ".yaml"
	case ending == "":
		return home + "/" + name, "", false
	}
	// A host's YAML is a profile under any name, and is no part of another.
	if isYAML(ending) {
		indexes = nil
		if inGroups {
			indexes = []nameIndex{l.groups}
		}
	}
	for _, typed := range []string{name, dirs[len(dirs)-1]} {
		for _, index := range indexes {
			if found := index.find(typed); found != "" {
				return found, ending, true
			}
		}
	}
	return home + "/" + name, ending, false
}

// unusedFiles gives the files that no host gets, and that serve nothing else.
func (b *builder) unusedFiles(sources, hostFiles []*source, groups map[string]bool) []string {
	files := slices.Clone(b.skipped)
	for name, group := range b.groupFiles {
		for _, s := range group {
			if !groups[name] {
				files = append(files, s.file)
			}
		}
	}
	strays := maps.Clone(b.beside)
	for _, s := range hostFiles {
		delete(strays, s.stem())
	}
	for _, beside := range strays {
		for _, s := range beside {
			files = append(files, s.file)
		}
	}
	slices.Sort(files)
	return b.withoutUsed(files, sources)
}

// findNearMisses must run before hosts are layered, since a near miss holds them.
func (b *builder) findNearMisses(sources, hostFiles []*source) {
	b.named = namedGroups(hostFiles)
	misses := map[string][]nearMiss{}
	unused := b.unusedFiles(sources, hostFiles, b.named)
	if len(unused) > 0 {
		b.layers = layersOf(b.named, hostFiles)
	}
	for _, file := range unused {
		if !isAmongProfiles(file) {
			continue
		}
		stem, ending, known := b.layers.find(file)
		if known && !b.isCopy(file, stem+ending) && !b.isTranslated(file, stem) {
			misses[stem] = append(misses[stem], nearMiss{file, stem + ending})
		}
	}
	if !reflect.DeepEqual(misses, b.nearMisses) {
		b.nearMisses = misses
		b.touchShared()
	}
}

func isAmongProfiles(file string) bool {
	top, _, inDir := strings.Cut(file, "/")
	return inDir && (isNamedLike(top, profilesDir) || isNamedLike(top, "groups"))
}

// mayBeNearMiss tells, by its name alone, a file that could hold a host.
func mayBeNearMiss(file string) bool {
	_, ending := splitName(path.Base(file))
	return ending != "" && isAmongProfiles(file) && !quietName.MatchString(path.Base(file))
}

// isCopy is true for a file that is kept in another directory than its namesake in use.
func (b *builder) isCopy(file, meant string) bool {
	return b.sources[meant] != nil && path.Base(file) == path.Base(meant)
}

// isTranslated is true for Butane with the very name of an Ignition file in use, which
// its author has most likely made from it.
func (b *builder) isTranslated(file, stem string) bool {
	name, ending := splitName(path.Base(file))
	return ending == ".bu" && name == path.Base(stem) && b.sources[stem+".ign"] != nil
}

// holdForNearMisses holds a host that would be installed without a file that seems meant for it.
func (b *builder) holdForNearMisses(h *candidate) {
	stems := []string{h.source.stem()}
	for _, name := range h.Groups() {
		stems = append(stems, groupsDir+"/"+name)
	}
	for _, stem := range stems {
		for _, miss := range b.nearMisses[stem] {
			b.holdFor(h, new(b.nearMissFault(miss)))
		}
	}
}

func (b *builder) nearMissFault(miss nearMiss) profiles.Fault {
	message := "no host gets this file, so those that it seems meant for are held: " + b.renameCure(miss.meant)
	if name := profiles.GroupName(miss.file); path.Dir(miss.file) == groupsDir && b.sources[miss.file] != nil {
		message += "; or, if it is a group of its own, add `group: " + yamlfile.Printable(name, 200) + "` to a profile"
	}
	return profiles.Fault{File: yamlfile.Printable(miss.file, 300), Message: message}
}

func (b *builder) renameCure(meant string) string {
	if b.sources[meant] != nil {
		return "move what it has into " + yamlfile.Printable(meant, 300) + ", and remove it"
	}
	return "rename it to " + yamlfile.Printable(meant, 300)
}
