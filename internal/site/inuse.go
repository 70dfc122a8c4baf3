package site

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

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
