package site

import (
	"io/fs"
	"os"
	"path"
	"slices"
)

// maxSkipped bounds the walk of a directory that holds something else altogether.
const maxSkipped = 10000

// matchboxDir is where `bootd import matchbox` leaves configs for another server.
const matchboxDir = profilesDir + "/matchbox"

// topFiles are the files that are read at the top of a site, without their .yaml.
var topFiles = []string{"bootd", "install-config"}

// scanSkipped lists the files that lie where profiles, manifests or settings do, and
// are none of those.
func (l *loader) scanSkipped() {
	var skipped, roots []string
	read := []string{profilesDir, groupsDir, manifestsDir}
	for _, k := range clustersOf(l.cfg) {
		read = append(read, k.Within(manifestsDir))
		// With openshift/ beside it, the directory is the installer's own, between two of its steps.
		if _, err := os.Stat(l.path(k.Dir() + "/openshift")); err != nil {
			roots = append(roots, k.Dir()+"/"+manifestsDir)
		}
	}
	top, _ := os.ReadDir(l.dir) // The rescan reports a site that cannot be listed.
	for _, entry := range top {
		name := entry.Name()
		switch {
		case quietName.MatchString(name):
		case isNamedLike(name, profilesDir), isNamedLike(name, "groups"), isNamedLike(name, manifestsDir):
			roots = append(roots, name)
		case name != topFileFor(name) && topFileFor(name) != "":
			skipped = append(skipped, name)
		}
	}
	// A walk follows a link only at its root, and a directory that is read may be one.
	roots = slices.Compact(slices.Sorted(slices.Values(append(roots, read...))))
	for _, root := range roots {
		_ = fs.WalkDir(os.DirFS(l.path(root)), ".", func(name string, entry fs.DirEntry, _ error) error {
			file := root + "/" + name
			switch {
			case name == ".": // The root may be missing, and entry is then nil.
			case kindOf(file) != unused && slices.Contains(read, path.Dir(file)):
			case len(skipped) >= maxSkipped:
				return fs.SkipAll
			case slices.Contains(roots, file), file == matchboxDir, quietName.MatchString(entry.Name()):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir():
				skipped = append(skipped, file)
			}
			return nil
		})
	}
	if !slices.Equal(skipped, l.skipped) {
		l.skipped, l.stale = skipped, true
	}
}

func isNamedLike(typed, name string) bool { return isNear(wordsOf(typed), wordsOf(name)) }

// topFileFor gives the file at the top of a site that a name was meant for, or "".
func topFileFor(name string) string {
	stem, ending := splitName(name)
	for _, known := range topFiles {
		if isYAML(ending) && isNamedLike(stem, known) {
			return known + ".yaml"
		}
	}
	return ""
}

func isYAML(ending string) bool { return ending == ".yaml" || ending == ".yml" }
