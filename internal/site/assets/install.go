package assets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
)

// fetchName holds unfinished sets. It is inside the assets directory so that a
// finished one can be renamed into place.
const fetchName = ".fetch"

// offer is a set that can be had from a server or from a directory.
type offer struct {
	set Set
	// files are in the order of [Set.files].
	files []origin
}

// origin is where one file is, and the checksum that it must have.
type origin struct {
	// url is nil for a local file, which is at path.
	url    *url.URL
	path   string
	sha256 string
}

func (o offer) isLocal() bool { return o.files[0].url == nil }

func (o offer) sums() (sums []string) {
	for _, file := range o.files {
		sums = append(sums, file.sha256)
	}
	return sums
}

// conflict fails if the site has the same build with other contents. That is never
// replaced, as a machine may be between its initramfs and its rootfs.
func (o offer) conflict(assetsDir string) error {
	old, _ := open(assetsDir, o.set)
	if old.Files == nil || slices.EqualFunc(old.Files, o.sums(), func(c content, sum string) bool { return c.SHA256 == sum }) {
		return nil
	}
	return fmt.Errorf("%s build %s for %s is already there with other contents: check the download, or remove %q first",
		o.set.Kind, o.set.Build, o.set.Arch.Linux(), filepath.Join(assetsDir, o.set.Dir))
}

// has reports whether the set is there and undamaged.
func (f Fetcher) has(ctx context.Context, assetsDir string, o offer) bool {
	if _, whole := open(assetsDir, o.set); !whole {
		return false
	}
	for i, name := range o.set.files() {
		got, err := f.copyFile(ctx, io.Discard, filepath.Join(assetsDir, name), checking)
		if err != nil || got.SHA256 != o.files[i].sha256 {
			return false
		}
	}
	return true
}

// add makes a set appear in assetsDir, whole or not at all. One that is already
// there is left alone, or restored if it is damaged.
func (f Fetcher) add(ctx context.Context, assetsDir string, o offer) (stored, error) {
	// A site that has the set needs no lock, and so need not be writable.
	if !f.has(ctx, assetsDir, o) {
		if err := f.install(ctx, assetsDir, o); err != nil {
			return stored{}, err
		}
	} else if !o.isLocal() {
		f.note(o.set.Dir, "already there")
	}
	s, _ := open(assetsDir, o.set)
	return s, nil
}

func (f Fetcher) install(ctx context.Context, assetsDir string, o offer) error {
	staging := filepath.Join(assetsDir, fetchName, string(o.set.Kind)+"-"+o.set.Arch.Linux())
	turn, err := f.takeTurn(ctx, o.set.Dir, staging)
	if err != nil {
		return err
	}
	defer turn.Close()
	// The writer that had the turn before may have added this very build.
	if err := o.conflict(assetsDir); err != nil || f.has(ctx, assetsDir, o) {
		return err
	}
	// A check that was cut short says nothing of damage.
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	builds := filepath.Join(staging, string(o.set.Kind))
	// Only a download resumes, and only of one build, or abandoned ones would pile up.
	get, resumed := f.download, o.set.Build
	if o.isLocal() {
		get, resumed = f.copyIn, ""
		defer os.RemoveAll(builds)
	}
	if err := errors.Join(empty(staging, string(o.set.Kind)), empty(builds, resumed)); err != nil {
		return unwritable(err)
	}
	files := make([]content, len(o.files))
	for i, name := range o.set.files() {
		files[i], err = get(ctx, o.files[i], filepath.Join(staging, name))
		if err != nil {
			return err
		}
	}
	if err := publish(o.set, files, staging, assetsDir); err != nil {
		return unwritable(err)
	}
	return nil
}

// publish moves a staged set into place and any damaged one out, and empties staging.
func publish(set Set, files []content, staging, assetsDir string) error {
	staged, final := filepath.Join(staging, set.Dir), filepath.Join(assetsDir, set.Dir)
	data, err := json.Marshal(manifest{Imported: time.Now().UTC(), Files: files})
	if err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(staged, manifestName), append(data, '\n'), 0o644); err != nil {
		return err
	}
	build := filepath.Dir(final)
	if err := os.MkdirAll(build, 0o755); err != nil {
		return err
	}
	if err := os.Rename(final, filepath.Join(staging, "damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staged, final); err != nil {
		return err
	}
	return errors.Join(atomicfile.SyncDir(build), atomicfile.SyncDir(filepath.Dir(build)), atomicfile.SyncDir(assetsDir), empty(staging, ""))
}

// empty removes all but keep from dir, and leaves dir, on which others may wait.
func empty(dir, keep string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != keep {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// takeTurn locks dir against other writers, until the file is closed. If it has
// to wait, it says so in a note about name.
func (f Fetcher) takeTurn(ctx context.Context, name, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, unwritable(err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, unwritable(err)
	}
	waiting := sync.OnceFunc(func() { f.note(name, "waiting for another bootd that is writing to %s", dir) })
	// NFS cannot lock a directory; writers still work there, one at a time.
	for errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		waiting()
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, nil
}

func unwritable(err error) error {
	return fmt.Errorf("%s: check that the directory is writable and has room", strings.ReplaceAll(err.Error(), "\n", "; "))
}
