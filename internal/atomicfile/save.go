package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Save writes a file that is the operator's: it keeps its mode, and a link to it.
func Save(path string, data []byte) error {
	perm := fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return Write(path, data, perm)
}
