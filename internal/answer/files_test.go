package answer

import (
	"errors"
	"io/fs"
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

func TestHiddenAndUnfinishedAssetsAreNotServed(t *testing.T) {
	r := newRig(t)
	hidden := []string{".env", ".git/config", "a/.b/c", ".fetch/scos-x86_64/scos/1/kernel", "installer/.oc.part", "builtin/x/.vmlinuz123", "big.iso.part"}
	for _, name := range append(hidden, "a.b/public") {
		r.write("assets/"+name, "contents")
	}
	for link, target := range map[string]string{"kernel": ".env", "dir": ".git", "iso": "big.iso.part", ".alias": "a.b/public", "builtin/x/initrd.img": "../../kernel", "alias": "a.b"} {
		r.must(os.Symlink(target, filepath.Join(r.AssetsDir, link)))
	}
	// The directory's own path may have anything in it.
	r.must(os.Rename(r.AssetsDir, filepath.Join(r.dir, ".images")))
	r.must(os.Symlink(".images", r.AssetsDir))

	client := linkAddress(strangerMAC)
	for _, name := range append(hidden, "kernel", "dir/config", "iso", ".alias", "builtin/x/initrd.img", "a.b/../.env") {
		_, byHTTP := HTTP{r.Answers}.Open("/assets/"+name, client)
		_, byTFTP := TFTP{r.Answers}.Open("assets/"+name, client)
		if !errors.Is(byHTTP, fs.ErrNotExist) || !errors.Is(byTFTP, fs.ErrNotExist) {
			t.Errorf("%s: HTTP gives %v, and TFTP %v", name, byHTTP, byTFTP)
		}
	}
	for _, name := range []string{"a.b/public", "alias/public"} {
		f, err := HTTP{r.Answers}.Open("/assets/"+name, client)
		r.must(err)
		r.must(f.Close())
	}
}
