package assets

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// partialEndings are what browsers and other tools give an unfinished download.
// bootd's own have a dot in front, or lie in a directory that has.
var partialEndings = []string{".part", ".partial", ".crdownload"}

// CheckPublic gives [fs.ErrNotExist] for a name in assetsDir that is not for
// machines: a dot file, anything in a dot directory, an unfinished download, or
// a link to one of those or out of assetsDir.
func CheckPublic(assetsDir, name string) error {
	top, err := filepath.EvalSymlinks(assetsDir)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(top, name))
	if err != nil {
		return err
	}
	target, err = filepath.Rel(top, target)
	if err != nil || isHidden(name) || isHidden(target) {
		return fs.ErrNotExist
	}
	return nil
}

func isHidden(name string) bool {
	clean := path.Clean(name)
	return clean != "." && strings.Contains("/"+clean, "/.") || slices.Contains(partialEndings, path.Ext(clean))
}
