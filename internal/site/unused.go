package site

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// reportUnused names each file that is passed over. It runs once the templates are
// rendered, as those name files too. It gives the warnings of groups without a host.
func (b *builder) reportUnused(sources, hostFiles []*source) (spareGroups []Problem) {
	reported := map[string]bool{}
	for _, misses := range b.nearMisses {
		for _, miss := range misses {
			b.note(nil, b.nearMissFault(miss), false)
			reported[miss.file] = true
		}
	}
	for _, file := range b.unusedFiles(sources, hostFiles, b.named) {
		problem := Problem{File: yamlfile.Printable(file, 300), Warning: true}
		s := b.sources[file]
		switch {
		case reported[file]:
			continue
		case s != nil && path.Dir(file) == groupsDir:
			problem.Message = b.spareGroupMessage(file)
			spareGroups = append(spareGroups, problem)
			continue
		case s != nil:
			problem.Message = "no host uses this file, as there is no " + s.stem() + ".yaml: give it the name of its host's file"
		case isAmongProfiles(file):
			problem.Message, problem.Warning = b.judgeAmongProfiles(file)
		case path.Dir(file) == ".":
			problem.Message, problem.Warning = "is not read under this name: "+b.topFileCure(file), false
		default:
			problem.Message, problem.Warning = b.judgeAmongManifests(file)
		}
		// The settings name files, and directories of manifests.
		if !b.noSettings || !problem.Warning && isAmongProfiles(file) || s != nil {
			b.problems = append(b.problems, problem)
		}
	}
	return spareGroups
}

func (b *builder) topFileCure(file string) string {
	meant := topFileFor(file)
	if fingerprintOf(b.path(meant)).inode != 0 {
		return "move what it has into " + meant + ", and remove it"
	}
	return "rename it to " + meant
}

func (b *builder) spareGroupMessage(file string) string {
	name := profiles.GroupName(file)
	nearest := slices.MinFunc(slices.Sorted(maps.Keys(b.named)), func(x, y string) int {
		return levenshtein.ComputeDistance(name, x) - levenshtein.ComputeDistance(name, y)
	})
	return fmt.Sprintf("no host is in this group: add `group: %s` to a profile; the nearest name that counts is %s",
		yamlfile.Printable(name, 200), groupsDir+"/"+nearest+path.Ext(file))
}

const hideCure = "start its name with a dot, or keep it elsewhere"

func (b *builder) judgeAmongProfiles(file string) (message string, warning bool) {
	stem, ending, _ := b.layers.find(file)
	switch {
	case ending == "":
		stem = strings.TrimSuffix(stem, path.Ext(stem))
		stem, ending = splitName(stem)
		return fmt.Sprintf("is not read, and no file names it: the nearest name that counts is %s; if it is not for bootd, %s",
			yamlfile.Printable(stem+cmp.Or(ending, ".yaml"), 300), hideCure), true
	case b.isCopy(file, stem+ending):
		return "is not read, and " + stem + ending + " is: remove it, " + hideCure, true
	case b.isTranslated(file, stem):
		return "is not read, and " + stem + ".ign is: if that is not made from it, " + b.renameCure(stem+ending) + "; otherwise " + hideCure, true
	}
	return "is not read under this name or in this directory: " + b.renameCure(stem+ending), false
}

func (b *builder) judgeAmongManifests(file string) (message string, warning bool) {
	dir := b.cfg.Cluster.Within(manifestsDir)
	for _, k := range b.cfg.Clusters() {
		if k.Listed() && slices.ContainsFunc(strings.Split(path.Dir(file), "/"), func(typed string) bool { return isNamedLike(typed, k.Name) }) {
			dir = k.Within(manifestsDir)
		}
	}
	stem, ending := splitName(path.Base(file))
	if strings.EqualFold(path.Ext(file), ".json") && ending == "" {
		stem, ending = strings.TrimSuffix(stem, path.Ext(stem)), ".json"
	}
	meant := dir + "/" + stem + ending
	switch {
	case !IsManifest(meant) || ending == "":
		return "is no manifest, and no Butane file embeds it: end its name in .yaml, .yml, .json or .bu; if it is not for the cluster, " + hideCure, true
	case b.isCopy(file, meant):
		return "is not read, and " + meant + " is: remove it, " + hideCure, true
	}
	return "is left out of the cluster under this name or in this directory: " + b.renameCure(meant), false
}
