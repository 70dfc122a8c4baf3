package importing

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

const copyChunk = 32 << 20

// OpenDir makes a directory and its parents as needed.
func OpenDir(root *os.Root, name string) (*os.File, error) {
	mode := fs.FileMode(0o755)
	if name == "cluster" {
		mode = 0o700
	}
	if err := root.MkdirAll(name, mode); err != nil {
		return nil, err
	}
	return root.Open(name)
}

// Create gives a file its name only when it is whole. A link fails if the name
// is taken, where a rename would replace the file.
func Create(ctx context.Context, root *os.Root, file string, mode fs.FileMode, contents io.Reader) error {
	dir, err := OpenDir(root, path.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	hidden := path.Join(path.Dir(file), ".import-"+rand.Text())
	f, err := root.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(f, contents, copyChunk)
	}
	if errors.Is(err, io.EOF) {
		err = errors.Join(f.Chmod(mode), f.Sync())
	}
	err = errors.Join(err, ctx.Err(), f.Close())
	if err == nil {
		err = root.Link(hidden, file)
	}
	return errors.Join(err, root.Remove(hidden), dir.Sync())
}
