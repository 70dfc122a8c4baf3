package site

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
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
		_ = fs.WalkDir(os.DirFS(l.path(root)), ".", func(name string, entry fs.DirEntry, err error) error {
			file := root + "/" + name
			switch {
			case err != nil, name == ".":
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

// withoutUsed leaves out the files that a setting or another file names, or that a link leads to.
func (b *builder) withoutUsed(files []string, sources []*source) []string {
	if len(files) == 0 {
		return nil
	}
	type fileID struct{ device, inode uint64 }
	paths, ids := map[string]bool{}, map[fileID]bool{}
	use := func(in ...fingerprint) {
		for _, f := range in {
			paths[f.path], ids[fileID{f.device, f.inode}] = true, f.inode != 0
		}
	}
	for _, name := range slices.Concat(passwordFiles(sources), namedFiles(b.cfg)) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(b.dir, name)
		}
		use(fingerprintOf(name))
	}
	for _, r := range b.renderings {
		use(r.locals...)
	}
	// A file that is read uses its link's target, and does not use itself.
	judged := make(map[string]bool, len(files))
	for _, file := range files {
		judged[file] = true
	}
	// Until a broken Butane file is mended, any plain file beside or below it may be one of its own.
	mentioned, brokenDirs := map[string]bool{}, map[string]bool{}
	for _, s := range sources {
		use(s.locals...)
		if len(s.inputs) > 0 && !judged[s.file] {
			use(s.inputs[0])
		}
		if s.kind == butaneFile && s.latest == nil {
			brokenDirs[path.Dir(s.file)] = true
		}
		for _, file := range s.guessedFiles {
			mentioned[file] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, ending := splitName(path.Base(file))
		for part := file; part != "."; part = path.Dir(part) {
			if mentioned[part] || brokenDirs[part] && ending == "" {
				return true
			}
		}
		if paths[b.path(file)] {
			return true
		}
		f := fingerprintOf(b.path(file))
		return ids[fileID{f.device, f.inode}] || leadsTo(b.path(file), paths)
	})
}

// leadsTo reports whether one of paths goes through a link to a directory.
func leadsTo(link string, paths map[string]bool) bool {
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		return false
	}
	for used := range paths {
		if strings.HasPrefix(used, link+"/") {
			return true
		}
	}
	return false
}

// namedFiles gives the files that the settings name. Some are "".
func namedFiles(cfg *config.Config) []string {
	files := []string{cfg.AdminTokenFile, cfg.AdminTLS.Cert, cfg.AdminTLS.Key, cfg.Discovery.Kernel}
	for _, k := range cfg.Clusters() {
		files = append(files, k.PullSecret, k.TrustBundle, k.Installer)
	}
	for _, hook := range cfg.Notify {
		files = append(files, hook.File)
	}
	return files
}

// pathValue matches a key that names files, and what follows it up to the next key.
var pathValue = regexp.MustCompile(`(?m)(local|password_file)["']?\s*:(.*(?:\n\s*- [^:\n]*$)*)`)

// guessFiles gives the files and directories that a text seems to name, from the site
// directory. It is for a broken file or a template, which parsing says too little of.
func guessFiles(file string, data []byte) (files []string) {
	for _, match := range pathValue.FindAllStringSubmatch(yamlfile.Clean(data), -1) {
		dir := "."
		if match[1] == "local" {
			dir = path.Dir(file)
		}
		for _, word := range strings.FieldsFunc(match[2], func(r rune) bool { return strings.ContainsRune(" \t\n\"',[]{}", r) }) {
			if named := path.Join(dir, word); named != dir {
				files = append(files, named)
			}
		}
	}
	return files
}
