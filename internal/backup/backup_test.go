package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type files map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) dir(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o640))
		}
	}
	return dir
}

func (f files) areIn(t *testing.T, dir string) {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			found[name] = string(data)
		}
		return err
	}))
	if !maps.Equal(found, f) {
		t.Errorf("got  %q\nwant %q", found, f)
	}
}

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func archiveOf(t *testing.T, s Source) []byte {
	t.Helper()
	snapshot, err := s.Capture(noon)
	must(t, err)
	var archive bytes.Buffer
	must(t, snapshot.Write(&archive))
	return archive.Bytes()
}

func restore(t *testing.T, target Target, archive []byte) (Restored, error) {
	return target.Restore(t.Context(), bytes.NewReader(archive), noon)
}

func TestLinksBecomeFilesAndLeftoversStayBehind(t *testing.T) {
	checkout := files{"cp0.yaml": "role: master", "groups/all.yaml": ""}.dir(t)
	dir := files{
		"bootd.yaml": "interface: eth1", "profiles": "-> " + checkout, "cluster/auth/kubeconfig": "secret",
		"assets/loaders/a.efi": "a", "assets/loaders/b.efi": "-> a.efi", "assets/leak": "-> ../cluster/auth/kubeconfig",
		"assets/partial": "-> .fetch/part", "nowhere": "-> gone", "cluster/circle": "-> ..",
		"state/.recovery.json.1": "", "assets/.fetch/part": "", "before-restore/old": "", ".prepare-1/x": "",
	}.dir(t)
	to := t.TempDir()
	r, err := restore(t, Target{Dir: to}, archiveOf(t, Source{Dir: dir, Images: true}))
	must(t, err)
	files{
		"bootd.yaml": "interface: eth1", "profiles/cp0.yaml": "role: master", "profiles/groups/all.yaml": "",
		"cluster/auth/kubeconfig": "secret", "assets/loaders/a.efi": "a", "assets/loaders/b.efi": "a",
	}.areIn(t, to)
	if skipped := strings.Join(r.Skipped, "\n"); len(r.Skipped) != 4 || !strings.Contains(skipped, "assets/leak: path escapes") {
		t.Errorf("skipped:\n%s", skipped)
	}
	if info, err := os.Stat(filepath.Join(to, "cluster/auth/kubeconfig")); err != nil || info.Mode() != 0o640 {
		t.Errorf("the mode: %v, %v", info, err)
	}
}

func TestAnEditDuringTheCaptureStartsItAgain(t *testing.T) {
	dir := files{"profiles/a.yaml": "", "state/bootd.db": "torn"}.dir(t)
	version, last := 0, 3
	source := Source{Dir: dir, Database: func() ([]byte, error) {
		if version == last {
			return fmt.Append(nil, version), nil
		}
		version++
		return fmt.Append(nil, version), os.WriteFile(filepath.Join(dir, "profiles/a.yaml"), bytes.Repeat([]byte("#"), version), 0o644)
	}}
	to := t.TempDir()
	_, err := restore(t, Target{Dir: to}, archiveOf(t, source))
	must(t, err)
	files{"profiles/a.yaml": "###", "state/bootd.db": "3"}.areIn(t, to)

	last = -1
	if _, err := source.Capture(noon); !errors.Is(err, errChanged) {
		t.Errorf("under endless edits: %v", err)
	}
}

func TestAnImageThatChangesBreaksTheArchive(t *testing.T) {
	dir := files{"assets/scos/kernel": "old"}.dir(t)
	snapshot, err := Source{Dir: dir, Images: true}.Capture(noon)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "assets/scos/kernel"), []byte("longer"), 0o644))
	var archive bytes.Buffer
	if err := snapshot.Write(&archive); !errors.Is(err, errChanged) {
		t.Errorf("writing: %v", err)
	}
	if _, err := Verify(t.Context(), &archive); err == nil {
		t.Error("the archive reads as whole")
	}
}

func TestASiteIsReplacedOnlyWhenToldAndIsKept(t *testing.T) {
	archive := archiveOf(t, Source{Dir: files{"bootd.yaml": "new", "assets/scos/kernel": "new", "assets/loaders/a.efi": "new"}.dir(t)})
	old := files{"profiles/a.yaml": "old", "assets/scos/kernel": "old"}
	dir := old.dir(t)
	if _, err := restore(t, Target{Dir: dir}, archive); !errors.Is(err, ErrOccupied) {
		t.Errorf("unasked: %v", err)
	}
	old.areIn(t, dir)

	r, err := restore(t, Target{Dir: dir, Replace: true}, archive)
	must(t, err)
	files{"bootd.yaml": "new", "assets/loaders/a.efi": "new", "assets/scos/kernel": "old", r.Replaced + "/profiles/a.yaml": "old"}.areIn(t, dir)
}

func TestEveryCutAndFlipIsNoticedAndChangesNothing(t *testing.T) {
	archive := archiveOf(t, Source{Dir: files{"bootd.yaml": "new", "profiles/a.yaml": "new"}.dir(t)})
	old := files{"bootd.yaml": "old"}
	dir := old.dir(t)
	for i := range archive {
		broken := [][]byte{archive[:i], bytes.Clone(archive)}
		// Some bits mean nothing, such as the time in gzip's header.
		if broken[1][i] ^= 0xff; bytes.Equal(unzip(broken[1]), unzip(archive)) {
			broken = broken[:1]
		}
		for _, b := range broken {
			if _, err := restore(t, Target{Dir: dir, Replace: true}, b); err == nil || !strings.Contains(err.Error(), "nothing was changed") {
				t.Fatalf("byte %d of %d: %v", i, len(archive), err)
			}
		}
	}
	old.areIn(t, dir)
}

func unzip(archive []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil
	}
	return data
}

func handMade(manifest string, header tar.Header) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	_ = errors.Join(
		put(w, &tar.Header{Name: manifestName, Size: int64(len(manifest))}, strings.NewReader(manifest)),
		w.WriteHeader(&header), w.Close(), zipped.Close())
	return archive.Bytes()
}

func TestForeignArchivesAreRefused(t *testing.T) {
	const today = `{"format":1,"store_format":1}`
	for want, archives := range map[string][][]byte{
		"upgrade bootd": {handMade(`{"format":2}`, tar.Header{Name: "a"}), handMade(`{"format":1,"store_format":99}`, tar.Header{Name: "a"})},
		"not a bootd backup": {
			[]byte("interface: eth1\n"), handMade(`{}`, tar.Header{Name: "a"}),
			handMade(today, tar.Header{Name: "../a"}), handMade(today, tar.Header{Name: "/a"}),
			handMade(today, tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."}),
		},
	} {
		for i, archive := range archives {
			top := t.TempDir()
			dir := filepath.Join(top, "site")
			must(t, os.Mkdir(dir, 0o755))
			if _, err := restore(t, Target{Dir: dir}, archive); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s %d: %v", want, i, err)
			}
			files{}.areIn(t, top)
		}
	}
}
