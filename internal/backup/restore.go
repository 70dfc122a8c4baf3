package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
)

// Both are inside the site, which may be a file system of its own.
const (
	asideDir      = "before-restore"
	stagingPrefix = ".restore-"
)

// ErrOccupied means that the directory holds a site already.
var ErrOccupied = errors.New("there is a site in it")

// Target is a directory to restore into, which the caller has locked.
type Target struct {
	Dir string
	// Replace moves a site that is there out of the way.
	Replace bool
}

// Restored is what a restore did.
type Restored struct {
	Manifest
	// Replaced is where the site that was there went, from the site directory.
	Replaced string `json:"replaced,omitempty"`
}

// Restore unpacks all of an archive before it moves anything.
func (t Target) Restore(ctx context.Context, archive io.Reader, now time.Time) (r Restored, err error) {
	site, err := os.OpenRoot(t.Dir)
	if err != nil {
		return r, err
	}
	defer site.Close()
	old, err := members(site, ".")
	if err != nil {
		return r, err
	}
	if file := firstFile(site, old); file != "" && !t.Replace {
		return r, fmt.Errorf("%w (%s)", ErrOccupied, file)
	}

	name := now.UTC().Format("20060102-150405.000")
	staging := stagingPrefix + name
	if err := errors.Join(clearStaging(site), site.Mkdir(staging, 0o700)); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, clearStaging(site)) }()
	if r.Manifest, err = unpack(ctx, site, staging, archive); err != nil {
		return r, fmt.Errorf("nothing was changed: %w", err)
	}

	if len(old) > 0 {
		r.Replaced = path.Join(asideDir, name)
		if err := site.MkdirAll(r.Replaced, 0o700); err != nil {
			return r, err
		}
	}
	if err := swap(site, staging, r, old); err != nil {
		return r, fmt.Errorf("the site is half restored, and the old files are in %s: %w: mend that and restore again, with --replace", asideDir, err)
	}
	return r, nil
}

// members puts bootd.yaml first. Without it bootd does not serve, so it is the
// first to go and the last to come.
func members(site *os.Root, dir string) ([]string, error) {
	entries, err := fs.ReadDir(site.FS(), dir)
	var names []string
	for _, e := range entries {
		switch {
		case e.Name() == "bootd.yaml":
			names = slices.Insert(names, 0, e.Name())
		case belongsToSite(e.Name()):
			names = append(names, e.Name())
		}
	}
	return names, err
}

// firstFile passes over empty directories, and counts one that it cannot read.
func firstFile(site *os.Root, names []string) (file string) {
	for _, name := range names {
		err := fs.WalkDir(site.FS(), name, func(name string, e fs.DirEntry, err error) error {
			file = name
			if err == nil && !e.IsDir() {
				return fs.ErrExist
			}
			return err
		})
		if err != nil {
			return file
		}
	}
	return ""
}

// clearStaging also removes what a restore that was killed has left.
func clearStaging(site *os.Root) error {
	names, err := fs.Glob(site.FS(), stagingPrefix+"*")
	for _, name := range names {
		err = errors.Join(err, site.RemoveAll(name))
	}
	return err
}

func entryName(header *tar.Header) string { return strings.TrimSuffix(header.Name, "/") }

func unpack(ctx context.Context, site *os.Root, staging string, archive io.Reader) (Manifest, error) {
	m, err := read(ctx, archive, func(header *tar.Header, contents io.Reader) error {
		name, perm := path.Join(staging, entryName(header)), header.FileInfo().Mode().Perm()
		if header.Typeflag == tar.TypeDir {
			// A directory that its owner may not write could not be filled or moved.
			return errors.Join(site.Mkdir(name, 0o700), site.Chmod(name, perm|0o700))
		}
		if entryName(header) == "bootd.yaml" {
			perm &^= 0o007 // Earlier releases left it open to other users.
		}
		f, err := site.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, contents)
		return errors.Join(err, f.Chmod(perm), f.Close(), site.Chtimes(name, time.Time{}, header.ModTime))
	})
	if err != nil {
		return m, err
	}
	// One sync, where each of ten thousand profiles would take its own.
	return m, atomicfile.SyncFS(site.Name())
}

func swap(site *os.Root, staging string, r Restored, old []string) error {
	fresh, err := members(site, staging)
	if err != nil {
		return err
	}
	for _, name := range old {
		if err := site.Rename(name, path.Join(r.Replaced, name)); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(fresh) {
		if err := site.Rename(path.Join(staging, name), name); err != nil {
			return err
		}
	}
	if r.Replaced == "" {
		return atomicfile.SyncDir(site.Name())
	}
	if !r.Images {
		keepImages(site, r.Replaced)
	}
	return errors.Join(atomicfile.SyncDir(filepath.Join(site.Name(), r.Replaced)), atomicfile.SyncDir(site.Name()))
}

// keepImages takes back those of the replaced site. Any that it cannot move can
// be fetched again.
func keepImages(site *os.Root, replaced string) {
	_ = site.Mkdir("assets", 0o755)
	for _, name := range imageDirs {
		_ = site.Rename(path.Join(replaced, name), name)
	}
}
