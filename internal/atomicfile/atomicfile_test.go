package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks the file at path, and that it is alone in its directory.
func expect(t *testing.T, path, text string, perm fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if string(data) != text || info.Mode().Perm() != perm || len(entries) != 1 {
		t.Errorf("%s has %q with mode %v among %v, want %q with mode %v alone", path, data, info.Mode().Perm(), entries, text, perm)
	}
}

func TestWriteSetsTheModeWhateverTheUmaskAndTheOldFile(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := filepath.Join(t.TempDir(), "key")
	must(t, Write(path, []byte("public"), 0o644))
	expect(t, path, "public", 0o644)
	must(t, Write(path, []byte("secret"), 0o600))
	expect(t, path, "secret", 0o600)
}

func TestAFailedFillLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image")
	must(t, Write(path, []byte("old"), 0o644))
	err := Create(path, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		must(t, err)
		return io.ErrUnexpectedEOF
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the error of fill", err)
	}
	expect(t, path, "old", 0o644)
}

func TestSaveKeepsTheModeAndTheLink(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	target := filepath.Join(t.TempDir(), "profiles", "w1.yaml")
	must(t, Save(target, []byte("first")))
	expect(t, target, "first", 0o644)

	link := filepath.Join(t.TempDir(), "w1.yaml")
	must(t, os.Symlink(target, link))
	must(t, os.Chmod(target, 0o660))
	must(t, Save(link, []byte("second")))
	expect(t, target, "second", 0o660)
	expect(t, link, "second", 0o660)
}
