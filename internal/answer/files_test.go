package answer

import (
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func TestADownloadReadsAndSeeksAsAFileDoes(t *testing.T) {
	contents := []byte("a kernel, an initramfs and a root filesystem")
	path := filepath.Join(t.TempDir(), "image")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := iotest.TestReader(download{File: f}, contents); err != nil {
		t.Error(err)
	}
}
