package site

import (
	"crypto/sha256"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// origin is how the files were when a snapshot was made from them.
type origin struct {
	dir string
	// cfgOutdated is nil where the settings do not change.
	cfgOutdated func(*config.Config) bool
	// files has the inputs of each file, by its path from the site directory.
	files map[string]inputs
	// sums has a hash of each file's bytes.
	sums map[string][sha256.Size]byte
	// shared lists the files of groups and the manifests.
	shared []string
	// locals has the local files of each profile's templates.
	locals map[*Profile][]inputs
	// loading has the large files that were not in force yet, as they were still being read.
	loading map[string]bool
}

func (l *loader) origin() origin {
	o := origin{dir: l.dir, cfgOutdated: l.cfgOutdated, files: make(map[string]inputs, len(l.sources))}
	o.sums = make(map[string][sha256.Size]byte, len(l.sources))
	for file, s := range l.sources {
		o.files[file], o.sums[file] = s.inputs, s.sum
		if s.kind == manifestFile || strings.HasPrefix(file, groupsDir+"/") {
			o.shared = append(o.shared, file)
		}
	}
	return o
}

// Outdated reports whether a file that p was made from has changed, come or
// gone since it was read for this snapshot. It checks the disk and waits for
// no loader, so the answer holds however far behind the watcher is. The snapshot
// after the next rescan is up to date again, unless bootd is still waiting for the
// rest of a save, or reading a large file. A profile that this snapshot does not have is outdated.
func (s *Snapshot) Outdated(p *Profile) bool {
	own := s.ByMAC[p.MACs[0]]
	if own != nil && own.Hash != p.Hash {
		own = s.Successors[own]
	}
	if own == nil || own.Hash != p.Hash {
		return true
	}
	o := &s.origin
	if o.cfgOutdated != nil && o.cfgOutdated(s.Whole().Config) {
		return true
	}
	return slices.ContainsFunc(o.filesOf(own, s.For(own).Config.Cluster), o.changed) || slices.ContainsFunc(o.locals[own], inputs.changed)
}

// filesOf lists the files that shape p, or would if they existed.
func (o *origin) filesOf(p *Profile, k *config.Cluster) []string {
	files := append(o.beside(p.File), p.File)
	if p.Role.Installs() {
		files = append(files, fileOf(k, roleFiles[p.Role]), fileOf(k, metadataPath), fileOf(k, buildPath))
	}
	// If a directory cannot be listed, the files that were read from it show the change.
	groupFiles, _ := listFiles(o.dir, groupsDir)
	var manifests []string
	_, inPool := poolNames[p.Role]
	if inPool {
		files = append(files, fileOf(k, roleFiles[boot.RoleBootstrap]), fileOf(k, inPlacePath))
		manifests, _ = listFiles(o.dir, k.Within(manifestsDir))
	}
	groups := p.Groups()
	for _, file := range slices.Concat(o.shared, groupFiles, manifests) {
		isManifest := kindOf(file) == manifestFile
		if isManifest && inPool && dirOf(file) == k.Dir() || !isManifest && slices.Contains(groups, profiles.GroupName(file)) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// changed reports whether a file differs from what was read, is new, or was still loading.
func (o *origin) changed(file string) bool {
	if o.loading[file] {
		return true
	}
	if read := o.files[file]; read != nil {
		return read.changed()
	}
	_, err := os.Lstat(o.dir + "/" + file)
	return err == nil
}

// beside lists the names that a host's Butane, Ignition and iPXE files can have.
// Trying them all takes less time than listing a large profiles/.
func (o *origin) beside(hostFile string) (files []string) {
	stem := strings.TrimSuffix(hostFile, path.Ext(hostFile))
	for _, ending := range []string{".bu", ".ign", ".ipxe"} {
		names := spellings(stem, ending)
		for _, name := range names {
			// Where the file system ignores case, every spelling leads to the file that was read.
			isAlias := o.files[name] == nil && slices.ContainsFunc(names, func(other string) bool {
				return o.files[other] != nil && o.files[other][0].isAt(o.dir+"/"+name)
			})
			if !isAlias {
				files = append(files, name)
			}
		}
	}
	return files
}

// spellings gives stem with ending in every mix of letter cases.
func spellings(stem, ending string) []string {
	all := []string{stem}
	for letter := range strings.SplitSeq(ending, "") {
		var longer []string
		for _, start := range all {
			longer = append(longer, start+letter, start+strings.ToUpper(letter))
		}
		all = slices.Compact(longer)
	}
	return all
}
