package matchbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/inventory"
)

const (
	// private is the mode of every profile and config, as metadata may be secret too.
	private = 0o600
	// spareBytes stay free: with a full disk, bootd offers no boot file.
	spareBytes = 256 << 20
	copyChunk  = 32 << 20
)

// writer adds files to a site. No path leads out of it, and no file is replaced.
type writer struct{ root *os.Root }

func (im *importer) write(ctx context.Context, assets []asset) error {
	if err := os.MkdirAll(im.to, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(im.to)
	if err != nil {
		return err
	}
	defer root.Close()
	w := writer{root}
	// Assets come first, as a script is served once, and must find them.
	for _, a := range assets {
		if err := im.writeAsset(ctx, w, a); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			im.report.Assets.Files--
			im.report.Assets.SizeBytes -= a.size()
			im.leave(leftover(a.file, "could not be added to the site ("+err.Error()+")", "mend that, and import again"))
		}
	}
	for _, file := range im.report.Files {
		if err := w.create(ctx, file, private, bytes.NewReader(im.planned[file])); err != nil {
			return fmt.Errorf("cannot write %s: %w", filepath.Join(im.to, file), err)
		}
	}
	return nil
}

// writeAsset prefers a hard link, which takes no space.
func (im *importer) writeAsset(ctx context.Context, w writer, a asset) error {
	dir, err := w.openDir(path.Dir(a.file))
	if err != nil {
		return err
	}
	defer dir.Close()
	if a.target != "" {
		return w.root.Symlink(a.target, a.file)
	}
	// A link keeps its owner, so bootd can read only what everyone can.
	mode := a.info.Mode().Perm()
	if mode&0o004 != 0 && unix.Linkat(unix.AT_FDCWD, filepath.Join(im.from, a.file), int(dir.Fd()), path.Base(a.file), 0) == nil {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &disk); err != nil {
		return err
	}
	if free, needed := disk.Bavail*uint64(disk.Bsize), uint64(a.size())+spareBytes; free < needed {
		return fmt.Errorf("its disk has %s free, and a copy needs %s with room to spare", inventory.DiskSize(free), inventory.DiskSize(needed))
	}
	f, err := im.source.Open(a.file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = w.create(ctx, a.file, mode, f); err == nil {
		im.report.Assets.CopiedBytes += a.size()
	}
	return err
}

// openDir makes a directory and its parents as needed.
func (w writer) openDir(name string) (*os.File, error) {
	if dir, err := w.root.Open(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return dir, err
	}
	parent, err := w.openDir(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	mode := fs.FileMode(0o755)
	if name == "cluster" {
		mode = 0o700
	}
	if err := w.root.Mkdir(name, mode); err != nil {
		return nil, err
	}
	if err := parent.Sync(); err != nil {
		return nil, err
	}
	return w.root.Open(name)
}

// create gives a file its name only when it is whole. A link fails if the name
// is taken, where a rename would replace the file.
func (w writer) create(ctx context.Context, file string, mode fs.FileMode, contents io.Reader) error {
	dir, err := w.openDir(path.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	hidden := path.Join(path.Dir(file), ".import-"+rand.Text())
	f, err := w.root.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, private)
	if err != nil {
		return err
	}
	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(f, contents, copyChunk)
		}
	}
	if errors.Is(err, io.EOF) {
		err = errors.Join(f.Chmod(mode), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = w.root.Link(hidden, file)
	}
	return errors.Join(err, w.root.Remove(hidden), dir.Sync())
}
