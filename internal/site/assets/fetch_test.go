package assets

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/mirror"
)

func unfinished(dir string) (found []string) {
	_ = filepath.WalkDir(filepath.Join(dir, fetchName), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, name)
		}
		return nil
	})
	return found
}

func mustFetch(t *testing.T, dir string, stream []byte, arch boot.Arch) Set {
	t.Helper()
	set, err := quick.SCOS(t.Context(), dir, stream, arch)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range set.files() {
		if got, err := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(got, mirror.Contents(path.Base(name))) {
			t.Errorf("%s is wrong: %v", name, err)
		}
	}
	return set
}

func TestFetchBuildsSideBySide(t *testing.T) {
	server, dir := mirror.New(t), filepath.Join(t.TempDir(), "assets")
	nine := server.SCOS(server.URL, "", "9.0.1-0")
	set := mustFetch(t, dir, nine, boot.AMD64)
	mustFetch(t, dir, nine, boot.ARM64)
	mustFetch(t, dir, server.SCOS(server.URL, "", "10.0.1-0"), boot.AMD64)
	if got := scanned(t, dir); !slices.Equal(got, []string{"scos/10.0.1-0/x86_64", "scos/9.0.1-0/aarch64", "scos/9.0.1-0/x86_64"}) || set.SizeBytes != 300_000 {
		t.Errorf("scanned %v; %+v", got, set)
	}
	server.Requests()
	if mustFetch(t, dir, nine, boot.AMD64); server.Requests() != nil {
		t.Error("a set that was there was downloaded again")
	}
	if err := os.WriteFile(filepath.Join(dir, set.Rootfs), mirror.Contents("rot"), 0o644); err != nil {
		t.Fatal(err)
	}
	if mustFetch(t, dir, nine, boot.AMD64); unfinished(dir) != nil {
		t.Error("left", unfinished(dir))
	}
	mustImport(t, dir, SCOS, folder(t, scos("9.0.2-0", "x86_64")))
	_, err := quick.SCOS(t.Context(), dir, server.SCOS(server.URL, "", "9.0.2-0"), boot.AMD64)
	wantError(t, err, "other contents")
}

// interrupt stops a fetch 40 kB into its rootfs.
func interrupt(t *testing.T, server *mirror.Server, dir string, stream []byte) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server.Break(func(w http.ResponseWriter, r *http.Request, file []byte) bool {
		if !strings.Contains(r.URL.Path, "rootfs") {
			return false
		}
		sendPart(w, r, file, 40_000)
		<-r.Context().Done()
		return true
	})
	defer server.Break(nil)
	f := Fetcher{Progress: func(p Progress) {
		if strings.Contains(p.Name, "rootfs") && p.Done == 40_000 && p.Total == 100_000 {
			stop()
		}
	}}
	if _, err := f.SCOS(ctx, dir, stream, boot.AMD64); !errors.Is(err, context.Canceled) || scanned(t, dir) != nil {
		t.Fatalf("%v, with %v in place", err, scanned(t, dir))
	}
	server.Requests()
}

func TestAnInterruptedFetchResumesAndIsMovedIntoPlace(t *testing.T) {
	server, dir := mirror.New(t), t.TempDir()
	stream := server.SCOS(server.URL, "", "9.0.1-0")
	interrupt(t, server, dir, server.SCOS(server.URL, "", "9.0.0-0"))
	interrupt(t, server, dir, stream)
	left := unfinished(dir)
	if len(left) != 3 || !strings.Contains(left[0], "9.0.1-0-live-rootfs") {
		t.Fatal("only the last build should be kept:", left)
	}
	part, _ := os.Stat(left[0])
	set := mustFetch(t, dir, stream, boot.AMD64)
	if got := server.Requests(); len(got) != 1 || !strings.HasSuffix(got[0], "rootfs.x86_64.img bytes=40000-") {
		t.Error(got)
	}
	if whole, _ := os.Stat(filepath.Join(dir, set.Rootfs)); !os.SameFile(part, whole) {
		t.Error("the rootfs was copied")
	}
}

func TestFetchesTakeTurns(t *testing.T) {
	server, dir := mirror.New(t), t.TempDir()
	stream := server.SCOS(server.URL, "", "9.0.1-0")
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if set, err := quick.SCOS(t.Context(), dir, stream, boot.AMD64); err != nil || set.SizeBytes == 0 {
				t.Error(set, err)
			}
		})
	}
	if all.Wait(); len(server.Requests()) != 3 {
		t.Error("a file was downloaded twice")
	}
}

func TestMirrorURLs(t *testing.T) {
	for _, c := range [][3]string{
		{"http://m.invalid", "https://u:p@up.invalid/a/b?sig=1", "http://m.invalid/a/b"},
		{"http://u:p@m.invalid:81/pre/", "https://up.invalid/a%20b/c", "http://u:p@m.invalid:81/pre/a%20b/c"},
		{"http://m.invalid/pre?key=1", "https://up.invalid/../../a", "http://m.invalid/pre/a?key=1"},
	} {
		upstream, _ := parseURL("", c[1])
		if got, err := (Fetcher{Mirror: c[0]}).mirrored(upstream); err != nil || got.String() != c[2] {
			t.Errorf("%v: %v, %v", c, got, err)
		}
	}
	for tree, want := range map[string]string{
		"":                                    "http://m.invalid/pre/9-stream/BaseOS/aarch64/os/.treeinfo",
		"http://t.invalid":                    "http://t.invalid/.treeinfo",
		"http://t.invalid/a%20b/x86_64/os/?k": "http://t.invalid/a%20b/aarch64/os/.treeinfo?k",
	} {
		if got, err := (Fetcher{Mirror: "http://m.invalid/pre"}).treeURL(tree, boot.ARM64); err != nil || below(got, ".treeinfo").String() != want {
			t.Errorf("%q: %v, %v", tree, got, err)
		}
	}
}

func TestStreams(t *testing.T) {
	good := mirror.New(t).SCOS("https://images.invalid", "", "9.0.20250510-0")
	streams := [][]byte{good, append([]byte("\ufeff"), good...)}
	for _, stream := range streams {
		for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
			o, err := parseStream(stream, arch)
			if err != nil || o.set.Dir != "scos/9.0.20250510-0/"+arch.Linux() {
				t.Fatal(o, err)
			}
			for i, name := range o.set.files() {
				if file := o.files[i]; path.Base(file.url.Path) != path.Base(name) || !bytes.Contains(stream, []byte(file.sha256)) {
					t.Errorf("%s comes from %v", name, file)
				}
			}
		}
	}
	for _, c := range [][3]string{
		{"/scos-", "/fedora-coreos-", "Fedora CoreOS"},
		{"/scos-", "/rhcos-", "RHCOS"},
		{`"release":"`, `"release":"../../`, "odd build name"},
		{"0-0-live-rootfs", "1-0-live-rootfs", "their own build"},
		{`"rootfs"`, `"other"`, "no PXE rootfs"},
		{`"x86_64"`, `"s390x"`, "no PXE kernel for x86_64"},
		{`"sha256":"`, `"sha256":"z`, "no SHA-256"},
		{"https://", "file://", "not a usable URL"},
		{`{"stream"`, "<html>", "not JSON"},
	} {
		_, err := parseStream(bytes.ReplaceAll(good, []byte(c[0]), []byte(c[1])), boot.AMD64)
		wantError(t, err, c[2])
	}
	o, err := parseStream(bytes.ReplaceAll(good, []byte(`.img"`), []byte(`.img%2f..%2f..%2fx"`)), boot.AMD64)
	if err != nil || o.set != layout(SCOS, "9.0.20250510-0", boot.AMD64) {
		t.Errorf("a URL chose a path: %+v, %v", o.set, err)
	}
	_, err = readDocument(bytes.NewReader(make([]byte, maxDocument+1)))
	wantError(t, err, "too large")
}

func TestATreeThatChangesInMidFetch(t *testing.T) {
	for changes, want := range map[int32][]string{0: {"centos/9-100/x86_64"}, 1: {"centos/9-101/x86_64"}, 99: nil} {
		server, dir := mirror.New(t), t.TempDir()
		var changed atomic.Int32
		server.Break(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
			if strings.HasSuffix(r.URL.Path, "initrd.img") && changed.Load() < changes {
				server.CentOS("x86_64", 100+int(changed.Add(1)))
			}
			return false
		})
		set, err := quick.CentOS(t.Context(), dir, server.CentOS("x86_64", 100), "")
		if got := scanned(t, dir); !slices.Equal(got, want) {
			t.Fatalf("%d changes: %v, %v", changes, got, err)
		}
		if want == nil {
			wantError(t, err, "being replaced")
			continue
		}
		for i, name := range set.files() {
			if got, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(got, mirror.Contents(centosFiles[i]+set.Build[2:])) {
				t.Errorf("%s is of another compose", name)
			}
		}
	}
}

func TestBadTrees(t *testing.T) {
	server, dir := mirror.New(t), t.TempDir()
	tree := server.CentOS("x86_64", 100)
	server.Put("/9-stream/BaseOS/x86_64/os/images/install.img", []byte("half synced"))
	server.Put("/bare/.treeinfo", []byte("[tree]\narch = x86_64\n"))
	for location, want := range map[string]string{tree: "another mirror", server.URL: "BaseOS/<arch>/os/", server.URL + "/bare": "nothing unverified"} {
		_, err := quick.CentOS(t.Context(), dir, location, "")
		wantError(t, err, want)
	}
	_, err := quick.CentOS(t.Context(), dir, server.CentOS("arm64", 100), boot.AMD64)
	if wantError(t, err, "is a tree for aarch64"); scanned(t, dir) != nil {
		t.Error(scanned(t, dir))
	}
}

func TestAnImportTakesNothingFromAnInterruptedFetch(t *testing.T) {
	server, dir := mirror.New(t), t.TempDir()
	interrupt(t, server, dir, server.SCOS(server.URL, "", "9.0.1-0"))
	set := mustImport(t, dir, SCOS, folder(t, scos("9.0.1-0", "x86_64")))[0]
	entries, err := os.ReadDir(filepath.Join(dir, set.Dir))
	if err != nil || len(entries) != len(set.files())+1 || set.SizeBytes != 24 || unfinished(dir) != nil {
		t.Errorf("%+v holds %v, and %v is left: %v", set, entries, unfinished(dir), err)
	}
}
