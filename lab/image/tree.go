package image

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A tree is a guest's filesystem in the making. Names are absolute in the guest.
type tree struct {
	*builder
	dir string
}

// newTree starts a root filesystem that has the guest program.
func (b *builder) newTree(name string) tree {
	t := tree{b, filepath.Join(b.scratch, name)}
	t.mkdir("/dev", "/proc", "/run", "/sys", "/tmp", "/var")
	for _, merged := range []string{"bin", "sbin", "lib", "lib64"} {
		t.mkdir("/usr/" + merged)
		t.link("/"+merged, "usr/"+merged)
	}
	t.file("/etc/lab-guest", "", 0o644)
	return t
}

func (t tree) path(name string) string { return filepath.Join(t.dir, name) }

func (t tree) mkdir(names ...string) {
	for _, name := range names {
		t.try(os.MkdirAll(t.path(name), 0o755))
	}
}

func (t tree) link(name, target string) {
	t.mkdir(path.Dir(name))
	t.try(os.Symlink(target, t.path(name)))
}

func (t tree) file(name, text string, perm fs.FileMode) { t.write(t.path(name), []byte(text), perm) }

func (t tree) guestProgram() { t.write(t.path("/usr/bin/lab-guest"), t.read(t.guest), 0o755) }

// overlay adds this package's files/<name>. Scripts become executable.
func (t tree) overlay(name string) {
	root := "files/" + name
	t.try(fs.WalkDir(source, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := source.ReadFile(file)
		perm := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			perm = 0o755
		}
		t.write(t.path(strings.TrimPrefix(file, root)), data, perm)
		return err
	}))
}

// take copies Debian's files from dir, with all that they need to run. names
// is a list with white space between its entries.
func (t tree) take(dir, names string) {
	for name := range strings.FieldsSeq(names) {
		t.takeFile(path.Join(dir, name))
	}
}

func (t tree) takeFile(name string) {
	if _, err := os.Lstat(t.path(name)); err == nil || t.err != nil {
		return
	}
	from := filepath.Join(t.debian, name)
	if target, err := os.Readlink(from); err == nil {
		t.link(name, target)
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(name), target)
		}
		t.takeFile(target)
		return
	}
	data := t.read(from)
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.write(t.path(name), data, 0o644)
		return
	}
	t.write(t.path(name), data, 0o755)
	libraries, err := program.ImportedLibraries()
	t.try(err)
	for _, library := range libraries {
		t.takeLibrary(library)
	}
	if len(libraries) > 0 {
		t.takeFile("/usr/lib64/ld-linux-x86-64.so.2")
	}
}

func (t tree) takeLibrary(name string) {
	for _, dir := range []string{"/usr/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu/systemd"} {
		if _, err := os.Lstat(filepath.Join(t.debian, dir, name)); err == nil {
			t.takeFile(path.Join(dir, name))
			return
		}
	}
	t.try(fmt.Errorf("no unpacked package has the library %s", name))
}

// modules adds kernel modules, those that they depend on, and their index.
func (t tree) modules(names string) {
	dir := "/usr/lib/modules/" + t.release
	wanted := strings.Fields(names)
	for line := range strings.Lines(string(t.read(filepath.Join(t.debian, dir, "modules.dep")))) {
		file, needs, _ := strings.Cut(line, ":")
		if i := slices.Index(wanted, strings.TrimSuffix(path.Base(file), ".ko")); i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
			t.take(dir, file+needs)
		}
	}
	if len(wanted) > 0 {
		t.try(fmt.Errorf("kernel %s has no modules %v", t.release, wanted))
	}
	t.take(dir, "modules.order modules.builtin modules.builtin.modinfo")
	t.run("depmod", "--basedir", t.dir, t.release)
}

// squash packs the tree with the compression that is cheapest to emulate.
func (t tree) squash(to string) {
	t.try(os.MkdirAll(filepath.Dir(to), 0o755))
	t.run("mksquashfs", t.dir, to, "-comp", "lz4", "-all-root", "-no-xattrs", "-quiet")
}
