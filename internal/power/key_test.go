package power

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestLoadKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "ssh.key")
	first, err := LoadKey(path)
	must(t, err)
	second, err := LoadKey(path)
	must(t, err)
	if first.PublicKey().Type() != ssh.KeyAlgoED25519 || !bytes.Equal(first.PublicKey().Marshal(), second.PublicKey().Marshal()) {
		t.Error("the key is not one lasting ed25519 key")
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v, want mode 0600", info, err)
	}
	must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	_, err = LoadKey(path)
	wantError(t, err, path, "restore")
	if data, _ := os.ReadFile(path); string(data) != "damaged" {
		t.Error("the damaged key was replaced")
	}
}
