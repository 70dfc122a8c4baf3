package etcd

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/store"
)

// keys has the contents of the key files, by their names in the state directory.
const keys store.Bucket = "keys"

const sshKeyFile = "ssh.key"

// readKeys gives the keys in a state directory as records, and makes any that is missing.
func readKeys(dir string) (store.Records, error) {
	path := filepath.Join(dir, sshKeyFile)
	if _, err := power.LoadKey(path); err != nil {
		return nil, err
	}
	sshKey, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	installKey, err := store.LoadKey(dir)
	return store.Records{keys: {store.KeyFile: installKey, sshKeyFile: sshKey}}, err
}

// saveKeys gives a state directory the store's keys, for commands and backups, and notes
// there the store's prefix.
func (s Site) saveKeys(records store.Records) error {
	dir := s.Dir
	if len(records[keys]) == 0 {
		return nil
	}
	err := errors.Join(
		os.MkdirAll(dir, 0o700),
		save(filepath.Join(dir, store.KeyFile), records[keys][store.KeyFile]),
		save(filepath.Join(dir, sshKeyFile), records[keys][sshKeyFile]),
		s.notePrefix())
	if err != nil {
		return fmt.Errorf("cannot copy the store's keys to this box: %w: free some space, or let bootd's user write %s", err, dir)
	}
	return nil
}

// save keeps other contents under another name, as hosts may trust an earlier key.
func save(path string, data []byte) error {
	old, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil || bytes.Equal(old, data):
		return err
	default:
		if err := atomicfile.Write(fmt.Sprintf("%s.replaced-%.4x", path, sha256.Sum256(old)), old, 0o600); err != nil {
			return err
		}
	}
	return atomicfile.Write(path, data, 0o600)
}
