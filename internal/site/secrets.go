package site

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/bootd/bootd/internal/site/config"
)

// secretNames are where any site keeps secrets, apart from state/.
var secretNames = []string{"cluster", "clusters", "cluster-archive", "before-restore", "install-config.yaml", "secrets"}

// Secrets gives the files and directories in a site that hold secrets, apart from
// state/. They are sorted paths from the site directory, and need not exist.
func (s *Snapshot) Secrets(dir string) []string { return within(dir, s.secretPaths()) }

// secretPaths are absolute or from the site directory. Some may be empty.
func (s *Snapshot) secretPaths() []string {
	cfg := s.Config
	paths := slices.Concat(secretNames, s.passwordFiles, []string{cfg.AdminTokenFile, cfg.AdminTLS.Key})
	if cfg.Etcd != nil {
		paths = append(paths, cfg.Etcd.Key)
	}
	for _, c := range cfg.Clusters() {
		paths = append(paths, c.PullSecret)
		if hasPassword(c.Proxy.HTTP) || hasPassword(c.Proxy.HTTPS) {
			paths = append(paths, config.FileName)
		}
	}
	for _, hook := range cfg.Notify {
		paths = append(paths, cmp.Or(hook.File, config.FileName))
	}
	return paths
}

func hasPassword(proxy string) bool {
	u, _ := url.Parse(proxy) // The settings have been checked.
	_, has := u.User.Password()
	return has
}

// passwordFiles gives those that profiles and groups name, in force or not.
func passwordFiles(sources []*source) (files []string) {
	for _, s := range sources {
		for _, v := range []*version{s.kept, s.latest} {
			if v != nil && v.settings != nil && v.settings.PasswordFile() != "" {
				files = append(files, v.settings.PasswordFile())
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// FileUse is a line that names a file.
type FileUse struct {
	File string
	Line int
	// Path is absolute, or from the site directory.
	Path string
}

func passwordFileUses(sources []*source) (uses []FileUse) {
	for _, s := range sources {
		if v := s.kept; v != nil && v.settings != nil && v.settings.PasswordFile() != "" {
			uses = append(uses, FileUse{s.file, v.settings.Line("bmc"), v.settings.PasswordFile()})
		}
	}
	return uses
}

// within gives those of paths that lie in dir, and what links among them lead to
// there, as sorted paths from dir.
func within(dir string, paths []string) (names []string) {
	dir, _ = filepath.Abs(dir)
	realDir, _ := filepath.EvalSymlinks(dir)
	add := func(top, path string) {
		name, err := filepath.Rel(top, path)
		if err == nil && name != "." && filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		add(dir, path)
		add(realDir, resolve(path))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// resolve follows the links in as much of an absolute path as exists.
func resolve(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
	}
	return target
}
