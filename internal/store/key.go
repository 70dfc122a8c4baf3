package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/crypt"
)

const (
	// KeyFile is the name of the store's key in the state directory.
	KeyFile = "install.key"
	keySize = 32

	keyPurpose = "bootd stored secret"
)

// LoadKey gives the key in a state directory. It replaces a missing or damaged
// one, which only ends the installs under way.
func LoadKey(dir string) ([]byte, error) {
	path := filepath.Join(dir, KeyFile)
	key, err := os.ReadFile(path)
	if len(key) == keySize || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = make([]byte, keySize)
	rand.Read(key)
	return key, atomicfile.Write(path, key, 0o600)
}

// Encrypt gives the form in which a record may hold a secret. bbolt keeps freed
// pages, so a plain one would outlast its record. key is the store's.
func Encrypt(key, secret []byte) []byte { return crypt.Derive(key, keyPurpose).Encrypt(secret) }

// Decrypt undoes Encrypt. It fails if the key has been replaced since.
func Decrypt(key, encrypted []byte) ([]byte, error) {
	return crypt.Derive(key, keyPurpose).Decrypt(encrypted)
}
