package assets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

type files = map[string]string

func folder(t *testing.T, all ...files) string {
	t.Helper()
	dir := t.TempDir()
	for _, some := range all {
		for name, text := range some {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func scos(build, arch string) files {
	p := "scos-" + build + "-live-"
	return files{p + "kernel." + arch: "k" + build, p + "initramfs." + arch + ".img": "i" + build, p + "rootfs." + arch + ".img": "r" + build}
}

var tree = files{"images/pxeboot/vmlinuz": "k", "images/pxeboot/initrd.img": "i", "images/install.img": "r"}

func mustImport(t *testing.T, dir string, kind Kind, from string) Catalog {
	t.Helper()
	c, err := quick.Import(t.Context(), dir, kind, from)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func scanned(t *testing.T, dir string) (dirs []string) {
	t.Helper()
	c, err := Scan(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, set := range c {
		dirs = append(dirs, set.Dir)
	}
	return dirs
}

func TestImportSeveralBuilds(t *testing.T) {
	older := files{"scos-9.0.1-0-live-kernel-x86_64": "k", "scos-9.0.1-0-live-initramfs.x86_64.img": "i", "scos-9.0.1-0-live-rootfs.x86_64.img": "r"}
	from := folder(t, older, scos("10.0.1-0", "x86_64"), scos("9.0.1-0", "aarch64"), files{"scos-8-live-iso.x86_64.iso": "x", "scos-8-live-kernel.x86_64.sig": "x"})
	dir := folder(t, files{"builtin/initrd": "x", "scos/notes": "x", ".import/left": "x"})
	imported := mustImport(t, dir, SCOS, from)
	if err := os.RemoveAll(from); err != nil {
		t.Fatal(err)
	}
	if got := scanned(t, dir); len(imported) != 3 || !slices.Equal(got, []string{"scos/10.0.1-0/x86_64", "scos/9.0.1-0/aarch64", "scos/9.0.1-0/x86_64"}) {
		t.Errorf("imported %v, scanned %v", imported, got)
	}
	set, _ := imported.Pick(SCOS, boot.AMD64, "")
	for name, want := range map[string]string{set.Kernel: "k10.0.1-0", set.Initrd: "i10.0.1-0", set.Rootfs: "r10.0.1-0"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want || set.SizeBytes != 27 {
			t.Errorf("%s of %+v holds %q, %v", name, set, got, err)
		}
	}
}

func TestABuildNeverChangesInPlace(t *testing.T) {
	dir, from := t.TempDir(), folder(t, scos("9", "x86_64"))
	rootfs := filepath.Join(dir, mustImport(t, dir, SCOS, from)[0].Rootfs)
	before, _ := os.Stat(rootfs)
	mustImport(t, dir, SCOS, from)
	other := folder(t, scos("9", "x86_64"), files{"scos-9-live-rootfs.x86_64.img": "r8"})
	if _, err := quick.Import(t.Context(), dir, SCOS, other); err == nil || !strings.Contains(err.Error(), "already there with other contents") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.Stat(rootfs); !os.SameFile(before, after) {
		t.Error("the rootfs was replaced")
	}
	if err := os.Truncate(rootfs, 1); err != nil || scanned(t, dir) != nil {
		t.Errorf("a cut-off set is listed: %v", err)
	}
	mustImport(t, dir, SCOS, from)
	if got, _ := os.ReadFile(rootfs); string(got) != "r9" || len(scanned(t, dir)) != 1 {
		t.Errorf("not restored: %q", got)
	}
}

func TestRefusedImportsLeaveNothing(t *testing.T) {
	mixed := scos("9", "x86_64")
	delete(mixed, "scos-9-live-rootfs.x86_64.img")
	mixed["scos-8-live-rootfs.x86_64.img"] = "r"
	partial := maps.Clone(tree)
	delete(partial, "images/install.img")
	for _, c := range []struct {
		kind       Kind
		from, want string
	}{
		{SCOS, folder(t, mixed, scos("7", "x86_64")), "scos-9-live-rootfs.x86_64.img"},
		{SCOS, folder(t, scos("9", "x86_64"), files{"scos-9-live-kernel.x86_64": ""}), "is empty"},
		{SCOS, folder(t, scos("9 init=x", "x86_64")), "odd build name"},
		{SCOS, folder(t, tree), "holds no SCOS"},
		{SCOS, filepath.Join(t.TempDir(), "none"), "is not a directory"},
		{CentOS, folder(t, partial, files{"install.img": "r"}), "lacks images/install.img"},
		{CentOS, folder(t, tree, files{".treeinfo": "[checksums]\nimages/install.img = sha256:00\n"}), "checksum in .treeinfo"},
		{CentOS, folder(t, tree, files{".treeinfo": "[tree]\narch = s390x\n"}), "unknown architecture"},
		{"fedora", folder(t, tree), "unknown kind of image"},
	} {
		dir := t.TempDir()
		_, err := quick.Import(t.Context(), dir, c.kind, c.from)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), c.want) || len(left) > 0 {
			t.Errorf("got %v and %v, want %s", err, left, c.want)
		}
	}
}

func TestImportCentOS(t *testing.T) {
	dir := t.TempDir()
	info := fmt.Sprintf("[checksums]\nimages/install.img = sha256:%x\n[release]\nversion = 9\n[tree]\narch = aarch64\nbuild_timestamp = 1746835200\n", sha256.Sum256([]byte("r")))
	if set := mustImport(t, dir, CentOS, folder(t, tree, files{".treeinfo": info}))[0]; set.Kernel != "centos/9-1746835200/aarch64/images/pxeboot/vmlinuz" {
		t.Errorf("got %+v", set)
	}
	flat := func(kernel string) Set {
		return mustImport(t, dir, CentOS, folder(t, files{"vmlinuz": kernel, "initrd.img": "i", "install.img": "r"}))[0]
	}
	if set := mustImport(t, dir, CentOS, folder(t, tree))[0]; set != flat("k") || set.Arch != boot.AMD64 {
		t.Errorf("a tree gave %+v, and the same files flat %+v", set, flat("k"))
	}
	set := flat("MZ" + strings.Repeat("\x00", 0x3a) + "\x40\x00\x00\x00PE\x00\x00\x64\xaa" + strings.Repeat("\x00", 32))
	if all, _ := Scan(dir); set.Arch != boot.ARM64 || all[0] != set {
		t.Errorf("got %+v in %+v", set, all)
	}
}

func TestPick(t *testing.T) {
	c := mustImport(t, t.TempDir(), SCOS, folder(t, scos("9.0.1-0", "x86_64"), scos("10.0.1-0", "x86_64"), scos("9.0.2-0", "aarch64")))
	for build, want := range map[string]string{"": "10.0.1-0", "9.0.1-0": "9.0.1-0", "9.0.2-0": "", "9.0": ""} {
		if set, ok := c.Pick(SCOS, boot.AMD64, build); set.Build != want || ok != (want != "") {
			t.Errorf("build %q gave %q, %v", build, set.Build, ok)
		}
	}
	if err := NoSCOS(boot.AMD64, "9.0.2-0"); !strings.Contains(err.Error(), "build 9.0.2-0 for x86_64") {
		t.Error(err)
	}
}

func TestMinCPULevel(t *testing.T) {
	for build, want := range map[string]int{
		"9.0.20250510-0": 2, "418.9.202504300632-0": 2, "10.0.20251103-0": 3, "420.10.202601010000-0": 3,
		"90.1": 0, "11.0.1-0": 0, "39.20231101.3.0": 0, "mine": 0,
	} {
		if got := layout(SCOS, build, boot.AMD64).MinCPULevel(); got != want {
			t.Errorf("%s needs level %d, not %d", build, want, got)
		}
		if got := layout(SCOS, build, boot.ARM64).MinCPULevel(); got != 0 {
			t.Errorf("%s for arm64 has level %d", build, got)
		}
	}
}
