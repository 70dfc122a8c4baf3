package site

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

// origin is how the files were when a snapshot was made from them.
type origin struct {
	dir string
	// files has the reading of each file, by its path from the site directory.
	files map[string]*reading
	// shared lists the files of groups and the manifests.
	shared []string
	// locals has the local files of each profile's templates.
	locals map[*Profile][]localFiles
}

func (l *loader) origin() origin {
	o := origin{dir: l.dir, files: make(map[string]*reading, len(l.sources)), locals: map[*Profile][]localFiles{}}
	for file, s := range l.sources {
		o.files[file] = s.reading
		if s.kind == manifestFile || strings.HasPrefix(file, groupsDir+"/") {
			o.shared = append(o.shared, file)
		}
	}
	for _, hosts := range []map[*source]built{l.built, l.successors} {
		for _, h := range hosts {
			for _, r := range h.renderings {
				if len(r.locals.paths) > 0 {
					o.locals[h.profile] = append(o.locals[h.profile], r.locals)
				}
			}
		}
	}
	return o
}

// Outdated reports whether a file that p was made from has changed, come or
// gone since it was read for this snapshot. It looks at the disk and waits for
// no loader, so the answer holds however far behind the watcher is. The snapshot
// after the next load is up to date again, unless bootd is still waiting for the
// rest of a save. A profile that this snapshot does not have is outdated.
func (s *Snapshot) Outdated(p *Profile) bool {
	own := s.ByMAC[p.MACs[0]]
	if own != nil && own.Hash != p.Hash {
		own = s.Successors[own]
	}
	if own == nil || own.Hash != p.Hash {
		return true
	}
	o := &s.origin
	return slices.ContainsFunc(o.filesOf(own), o.changed) ||
		o.besideChanged(strings.TrimSuffix(own.File, path.Ext(own.File))) ||
		slices.ContainsFunc(o.locals[own], localFiles.changed)
}

// filesOf lists p's own file, and the files that it shares with other hosts:
// those that were read, and those that are there now.
func (o *origin) filesOf(p *Profile) []string {
	files := []string{p.File}
	if p.Role.Installs() {
		files = append(files, roleFiles[p.Role], metadataPath, buildPath)
	}
	shared := slices.Concat(o.shared, o.list(groupsDir))
	_, inPool := poolNames[p.Role]
	if inPool {
		files = append(files, roleFiles[boot.RoleBootstrap])
		shared = append(shared, o.list(manifestsDir)...)
	}
	groups := p.Groups()
	for _, file := range shared {
		isManifest := kindOf(file) == manifestFile
		if isManifest && inPool || !isManifest && slices.Contains(groups, profiles.GroupName(file)) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// list gives the site's files in a directory. If it cannot be listed, the files
// that were read from it show the change.
func (o *origin) list(dir string) (files []string) {
	entries, _ := os.ReadDir(o.dir + "/" + dir)
	for _, entry := range entries {
		if isSiteFile(dir, entry) {
			files = append(files, dir+"/"+entry.Name())
		}
	}
	return files
}

func (o *origin) changed(file string) bool {
	if read := o.files[file]; read != nil {
		return read.changed(o.dir + "/" + file)
	}
	_, err := os.Lstat(o.dir + "/" + file)
	return err == nil
}

// besideEndings has the spellings of each ending that a host's other files may
// have. Trying them all takes less time than listing a large profiles/.
var besideEndings = [][]string{spellings(".bu"), spellings(".ign"), spellings(".ipxe")}

// spellings gives a word in every mix of letter cases.
func spellings(word string) []string {
	all := []string{""}
	for _, letter := range strings.Split(word, "") {
		var longer []string
		for _, start := range all {
			longer = append(longer, start+letter, start+strings.ToUpper(letter))
		}
		all = slices.Compact(longer)
	}
	return all
}

// besideChanged looks at the Butane, Ignition and iPXE files of one host.
func (o *origin) besideChanged(stem string) bool {
	for _, endings := range besideEndings {
		for _, ending := range endings {
			if o.changed(stem+ending) && !o.isAlias(stem, ending, endings) {
				return true
			}
		}
	}
	return false
}

// isAlias reports whether a name that was not read leads to a file that was,
// as every spelling does on a file system that ignores case.
func (o *origin) isAlias(stem, ending string, endings []string) bool {
	return o.files[stem+ending] == nil && slices.ContainsFunc(endings, func(other string) bool {
		read := o.files[stem+other]
		return read != nil && read.own == stampOf(o.dir+"/"+stem+ending)
	})
}
