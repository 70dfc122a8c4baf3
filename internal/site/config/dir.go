package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// FileMode is that of a new bootd.yaml, which may hold a proxy's password. The
// packages' group may read it.
const FileMode fs.FileMode = 0o640

// CreateDir makes a site directory that is closed to other users. An empty one
// that is there already is closed too, and keeps its group's access. A directory
// that is in use stays as it is.
func CreateDir(dir string) error {
	if err := createDir(dir); err != nil {
		return fmt.Errorf("cannot create the site directory: %w: name another with --dir, or run as a user who may", err)
	}
	return nil
}

func createDir(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o755); err != nil {
			return err
		}
		return os.MkdirAll(dir, 0o700)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	inUse := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" && e.Name() != "lost+found" })
	shared := info.Mode()&fs.ModeSticky != 0
	if !inUse && !shared {
		// It may be another user's, or read-only. doctor warns of a site that stays open.
		_ = os.Chmod(dir, info.Mode()&^0o007)
	}
	return nil
}
