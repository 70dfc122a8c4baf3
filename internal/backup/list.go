package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bootd/bootd/internal/site/assets"
)

// entry is a file or directory of a site.
type entry struct {
	name string
	info fs.FileInfo
	// contents is nil if the file is read as the archive is written.
	contents []byte
}

func (e entry) unchanged(later entry) bool {
	return e.name == later.name && os.SameFile(e.info, later.info) && (e.info.IsDir() ||
		e.info.Size() == later.info.Size() && e.info.ModTime().Equal(later.info.ModTime()))
}

// listing follows links, since what they lead to may not exist on another box.
type listing struct {
	dir     string
	images  bool
	entries []entry
	skipped []string
}

func list(dir string, images bool) (*listing, error) {
	top, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	l := &listing{dir: dir, images: images}
	return l, l.addAll(".", []fs.FileInfo{top})
}

func (l *listing) addAll(dir string, above []fs.FileInfo) error {
	children, err := os.ReadDir(filepath.Join(l.dir, dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, child := range children {
		name := path.Join(dir, child.Name())
		if l.leftOut(name) {
			continue
		}
		isLink := child.Type() == fs.ModeSymlink
		info, err := l.stat(name, isLink)
		switch {
		case err != nil && isLink && !errors.Is(err, fs.ErrPermission):
			l.skipped = append(l.skipped, fmt.Sprintf("%s: %v", name, errors.Unwrap(err)))
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
			l.skipped = append(l.skipped, fmt.Sprintf("%s: %v", name, syscall.ELOOP))
		case info.IsDir():
			l.entries = append(l.entries, entry{name: name, info: info})
			if err := l.addAll(name, append(above, info)); err != nil {
				return err
			}
		case info.Mode().IsRegular():
			l.entries = append(l.entries, entry{name: name, info: info})
		}
	}
	return nil
}

// stat follows no link in assets/ that the boot port would not, as that would serve
// the copy after a restore.
func (l *listing) stat(name string, isLink bool) (fs.FileInfo, error) {
	asset, isAsset := strings.CutPrefix(name, "assets/")
	if !isAsset || !isLink {
		return os.Stat(filepath.Join(l.dir, name))
	}
	root, err := os.OpenRoot(filepath.Join(l.dir, "assets"))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(asset)
	if err != nil {
		return nil, err
	}
	if assets.CheckPublic(root.Name(), asset) != nil {
		return nil, &fs.PathError{Op: "follow", Path: name, Err: errors.New("it leads to a dot file or an unfinished download")}
	}
	return info, nil
}

func (l *listing) leftOut(name string) bool {
	dir, base := path.Split(name)
	unfinished := strings.HasPrefix(name, ".prepare-") ||
		strings.HasPrefix(base, ".") && (dir == "assets/" || dir == "discovered/" || strings.HasPrefix(dir, "state/"))
	return unfinished || !belongsToSite(name) || name == manifestName ||
		!l.images && slices.Contains(imageDirs, name)
}

// belongsToSite is false for what restores and file systems leave in a site's directory.
func belongsToSite(name string) bool {
	return name != asideDir && name != "lost+found" && !strings.HasPrefix(name, stagingPrefix)
}
