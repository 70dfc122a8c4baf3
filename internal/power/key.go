package power

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/atomicfile"
)

// LoadKey gives bootd's own SSH key, and makes it if there is none. It never
// replaces a damaged one, since installed hosts trust only that key.
func LoadKey(path string) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = createKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("bootd's SSH key: %w: check that bootd owns the directory and that its disk has room", err)
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a usable SSH key (%w): restore it from a backup, or delete it to get a new one that installed hosts will not know", path, err)
	}
	return key, nil
}

// NewKey makes an ed25519 key. The private one is in OpenSSH's file format.
func NewKey() (private []byte, public ssh.PublicKey, err error) {
	plain, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "bootd")
	if err != nil {
		return nil, nil, err
	}
	public, err = ssh.NewPublicKey(plain)
	return pem.EncodeToMemory(block), public, err
}

func createKey(path string) ([]byte, error) {
	data, _, err := NewKey()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return data, atomicfile.Write(path, data, 0o600)
}
