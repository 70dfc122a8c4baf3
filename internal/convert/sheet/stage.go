package sheet

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// stage fills an empty directory with links to the files that give a site's
// hosts their roles, names and addresses. An import is tried there first.
func stage(site, to string) error {
	site, err := filepath.Abs(site)
	if err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join(site, "state"), filepath.Join(to, "state")); err != nil {
		return err
	}
	for _, dir := range []string{"profiles", "profiles/groups"} {
		if err := os.Mkdir(filepath.Join(to, dir), 0o700); err != nil {
			return err
		}
		entries, err := os.ReadDir(filepath.Join(site, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			file := filepath.Join(dir, entry.Name())
			// Butane's local files are not linked, so each .bu file stands in as an empty one.
			if ending := strings.ToLower(filepath.Ext(file)); ending == ".bu" {
				err = os.WriteFile(filepath.Join(to, file), []byte("variant: fcos\nversion: 1.4.0\n"), 0o600)
			} else if !entry.IsDir() && file != "profiles/groups" {
				err = os.Symlink(filepath.Join(site, file), filepath.Join(to, file))
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
