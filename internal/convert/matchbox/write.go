package matchbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/convert/importing"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

const (
	// private is the mode of every profile and config, as metadata may be secret too.
	private = 0o600
	// spareBytes stay free: with a full disk, bootd offers no boot file.
	spareBytes = 256 << 20
)

// write adds files to the site. No path leads out of it, and no file is replaced.
func (im *importer) write(ctx context.Context, assets []asset) error {
	if err := config.CreateDir(im.to); err != nil {
		return err
	}
	root, err := os.OpenRoot(im.to)
	if err != nil {
		return err
	}
	defer root.Close()
	// Assets come first, as a script is served once, and must find them.
	for _, a := range assets {
		if err := im.writeAsset(ctx, root, a); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			im.report.Assets.Files--
			im.report.Assets.SizeBytes -= a.size
			im.addLeftover(leftover(a.file, "could not be added to the site ("+err.Error()+")", "mend that, and import again"))
		}
	}
	for _, file := range im.report.Files {
		if err := importing.Create(ctx, root, file, private, bytes.NewReader(im.planned[file])); err != nil {
			return fmt.Errorf("cannot write %s: %w", filepath.Join(im.to, file), err)
		}
	}
	// This makes the new directories and hard links durable too.
	return atomicfile.SyncFS(im.to)
}

// writeAsset prefers a hard link, which takes no space.
func (im *importer) writeAsset(ctx context.Context, root *os.Root, a asset) error {
	dir, err := importing.OpenDir(root, path.Dir(a.file))
	if err != nil {
		return err
	}
	defer dir.Close()
	if a.target != "" {
		return root.Symlink(a.target, a.file)
	}
	// A link keeps its owner, so bootd can read only what everyone can.
	if a.mode&0o004 != 0 && unix.Linkat(unix.AT_FDCWD, filepath.Join(im.from, a.file), int(dir.Fd()), path.Base(a.file), 0) == nil {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &disk); err != nil {
		return err
	}
	if free, needed := disk.Bavail*uint64(disk.Bsize), uint64(a.size)+spareBytes; free < needed {
		return fmt.Errorf("its disk has %s free, and a copy needs %s with room to spare", inventory.DiskSize(free), inventory.DiskSize(needed))
	}
	f, err := im.source.Open(a.file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := importing.Create(ctx, root, a.file, a.mode, f); err != nil {
		return err
	}
	im.report.Assets.CopiedBytes += a.size
	return nil
}
