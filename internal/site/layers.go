package site

import (
	"slices"

	"github.com/bootd/bootd/profiles"
)

// IsHostFile reports whether a path from the site directory is that of a host's YAML file.
func IsHostFile(file string) bool { return kindOf(file) == hostFile }

// Layers gives the settings in force of a host's file, or nil, and those of each group,
// as [profiles.Merge] takes them. Nobody may change them.
func (w *Watcher) Layers(file string) (own *profiles.Settings, groups map[string]*profiles.Settings) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.loader.sources[file]; s != nil && s.kept != nil {
		own = s.kept.settings
	}
	return own, w.loader.groups
}

// NamesPasswordFile reports whether a profile or a group has file as its bmc.password_file.
func (s *Snapshot) NamesPasswordFile(file string) bool { return slices.Contains(s.passwordFiles, file) }
