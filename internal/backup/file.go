package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/internal/atomicfile"
)

// CreateFile writes a private file with fill. It refuses a name that is taken, or
// that is inside the site.
func CreateFile(file, siteDir string, fill func(io.Writer) error) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists: name a new file", file)
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: name a file in a directory that exists", file, err)
	}
	site, _ := os.Stat(siteDir)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, site) {
			return fmt.Errorf("%s is inside the site, and would be lost with it: name a file elsewhere", file)
		}
	}
	opened := false
	err = atomicfile.Create(file, 0o600, func(w io.Writer) error {
		opened = true
		return fill(w)
	})
	if err != nil && !opened {
		return fmt.Errorf("cannot write %s: %w: name a file in another directory", file, errors.Unwrap(err))
	}
	return err
}

// WriteVerified runs write on another goroutine, and verifies the archive on its
// way to w.
func WriteVerified(ctx context.Context, w io.Writer, write func(io.Writer) error) (Manifest, error) {
	archive, pipe := io.Pipe()
	var writer errgroup.Group
	writer.Go(func() error {
		defer pipe.Close()
		return write(io.MultiWriter(w, pipe))
	})
	manifest, err := Verify(ctx, archive)
	archive.CloseWithError(err)
	if cause := writer.Wait(); cause != nil {
		return Manifest{}, cause
	}
	return manifest, err
}
