package rootfs

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/kmod"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// put writes a file, compressed as its name says.
func put(t *testing.T, path string, data []byte) {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch filepath.Ext(path) {
	case ".gz":
		w = gzip.NewWriter(&packed)
	case ".xz":
		w = must(xz.NewWriter(&packed))
	case ".zst":
		w = must(zstd.NewWriter(&packed))
	}
	if w != nil {
		must(w.Write(data))
		w.Close()
		data = packed.Bytes()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

// object makes an ELF file whose one section is .modinfo.
func object(info ...string) []byte {
	const names, headers = "\x00.modinfo\x00", 64 + 3*64
	text := strings.Join(info, "\x00")
	header := elf.Header64{Version: 1, Shoff: 64, Shentsize: 64, Shnum: 3, Shstrndx: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data := must(binary.Append(nil, binary.LittleEndian, header))
	data = must(binary.Append(data, binary.LittleEndian, []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: headers, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: uint64(headers + len(names)), Size: uint64(len(text))},
	}))
	return append(data, names+text...)
}

// addKernel lays a release out as its package does.
func addKernel(t *testing.T, root, release string) Builtin {
	b := Builtin{Kernel: root + "/boot/vmlinuz-" + release, Modules: root + "/lib/modules/" + release, Arch: boot.AMD64}
	image := make([]byte, 0x400)
	copy(image[0x202:], "HdrS")
	image[0x20f], image[0x236] = 1, 1
	copy(image[0x300:], release+" (builder) #1")
	put(t, b.Kernel, image)
	put(t, b.Modules+"/kernel/e1000.ko", object("name=e1000", "vermagic="+release+" SMP"))
	return b
}

func TestFindBuiltin(t *testing.T) {
	root := t.TempDir()
	old, newest := addKernel(t, root, "6.1.0-9-amd64"), addKernel(t, root, "6.1.0-10-amd64")
	unpacked, bare := addKernel(t, t.TempDir(), "6.1.0-9-amd64"), addKernel(t, root, "7.0.0")
	if err := os.RemoveAll(bare.Modules); err != nil {
		t.Fatal(err)
	}
	renamed := Builtin{Kernel: t.TempDir() + "/linux", Modules: old.Modules, Arch: boot.AMD64}
	put(t, renamed.Kernel, must(os.ReadFile(old.Kernel)))

	for given, want := range map[Builtin]Builtin{
		{}:                          newest,
		old:                         old,
		{Kernel: old.Kernel}:        old,
		{Kernel: renamed.Kernel}:    renamed,
		{Kernel: unpacked.Kernel}:   unpacked,
		{Modules: unpacked.Modules}: unpacked,
	} {
		if got, err := findBuiltin(root, given.Kernel, given.Modules); got != want {
			t.Errorf("given %v: got %v, error %v; want %v", given, got, err, want)
		}
	}
	for given, want := range map[Builtin]string{
		{}:                          "install a kernel package",
		{Kernel: root + "/missing"}: "cannot read the kernel",
		{Kernel: bare.Kernel}:       "set discovery.modules",
		{Modules: root}:             "set discovery.kernel",
		{Kernel: old.Kernel, Modules: newest.Modules}:    "to one release",
		{Kernel: old.Kernel, Modules: root + "/missing"}: "cannot read the kernel's modules",
		{Kernel: old.Kernel, Modules: root + "/boot"}:    "holds no drivers",
	} {
		if _, err := findBuiltin(t.TempDir(), given.Kernel, given.Modules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("given %v: got %v, want %q", given, err, want)
		}
	}
}

func TestArch(t *testing.T) {
	b := addKernel(t, t.TempDir(), "6.1")
	pad := func(n int) string { return strings.Repeat("\x00", n) }
	for image, want := range map[string]boot.Arch{
		string(must(os.ReadFile(b.Kernel))):                     boot.AMD64,
		pad(0x38) + "ARM\x64":                                   boot.ARM64,
		"MZ" + pad(0x3a) + "\x40\x00\x00\x00PE\x00\x00\x64\xaa": boot.ARM64,
		pad(0x202) + "HdrS":                                     "",
		"\x1f\x8b":                                              "",
	} {
		put(t, b.Kernel, []byte(image))
		if got, err := readKernel(b.Kernel); got.arch != want || (err != nil) != (want == "") {
			t.Errorf("got %q, error %v; want %q", got, err, want)
		}
	}
}

// unpack reads an initramfs as Linux does: archives in a row, each aligned,
// and no file without its folder.
func unpack(t *testing.T, data []byte) fstest.MapFS {
	files, dirs := fstest.MapFS{}, map[string]bool{".": true}
	for at := 0; at < len(data); {
		if data[at] == 0x1f {
			data, at = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data[at:]))))), 0
		}
		field := func(i int) int { return int(must(strconv.ParseUint(string(data[at+6+8*i:][:8]), 16, 32))) }
		mode, size, name, body := field(1), field(6), string(data[at+110:][:field(11)-1]), (at+110+field(11)+3)&^3
		if !dirs[filepath.Dir(name)] {
			t.Errorf("%s comes before its folder", name)
		}
		switch mode >> 12 {
		case 4:
			dirs[name] = true
		case 8:
			files[name] = &fstest.MapFile{Data: data[body : body+size], Mode: os.FileMode(mode & 0o777)}
		}
		at = (body + size + 3) &^ 3
	}
	return files
}

func TestWriteInitrd(t *testing.T) {
	root := t.TempDir()
	b := addKernel(t, root, "6.1")
	modules := map[string][]byte{
		"kernel/net/bnx2x.ko.xz":             object("alias=pci:v14E4*", "depends=mdio-lib,libcrc32c,built_in", "firmware=test/a.fw", "firmware=test/b-*.fw", "firmware=test/missing.fw"),
		"kernel/net/mdio-lib.ko.zst":         object("name=mdio_lib", "depends="),
		"kernel/lib/libcrc32c.ko.gz":         object("softdep=pre: crc32c post: after"),
		"kernel/crypto/crc32c_generic.ko.xz": object("alias=crc32c"),
		"kernel/after.ko":                    object("name=after"),
		"kernel/crypto/aes.ko":               object("alias=aes"),
		"kernel/gpu/amdgpu.ko":               []byte("never read"),
	}
	for name, data := range modules {
		put(t, b.Modules+"/"+name, data)
	}
	put(t, root+"/lib/firmware/test/a.fw", []byte("a"))
	put(t, root+"/lib/firmware/test/b-1.fw.zst", []byte("b"))
	put(t, root+"/lib/firmware/test/c.fw", []byte("c"))

	var first, second bytes.Buffer
	for _, w := range []io.Writer{&first, &second} {
		if err := b.WriteInitrd(w, []byte("agent")); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("the same inputs gave two images")
	}
	files := unpack(t, first.Bytes())
	want := strings.Fields(`init lib/firmware/test/a.fw lib/firmware/test/b-1.fw lib/modules/after.ko.gz lib/modules/bnx2x.ko.gz
		lib/modules/crc32c_generic.ko.gz lib/modules/e1000.ko.gz lib/modules/index.json lib/modules/libcrc32c.ko.gz lib/modules/mdio_lib.ko.gz`)
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Fatalf("the image holds %v", got)
	}
	if string(files["init"].Data) != "agent" || files["init"].Mode != 0o755 || string(files["lib/firmware/test/b-1.fw"].Data) != "b" {
		t.Error("init or the firmware is wrong")
	}

	var loaded []string
	loader := must(kmod.NewLoader(files, func(module []byte) error {
		for name, data := range modules {
			if bytes.Equal(data, module) {
				loaded = append(loaded, filepath.Base(name))
			}
		}
		return nil
	}))
	want = strings.Fields("mdio-lib.ko.zst crc32c_generic.ko.xz libcrc32c.ko.gz after.ko bnx2x.ko.xz")
	if err := loader.Load("pci:v14E4d168E"); err != nil || !slices.Equal(loaded, want) {
		t.Errorf("loaded %v, error %v", loaded, err)
	}

	put(t, b.Modules+"/kernel/nvme.ko", []byte("cut off"))
	if err := b.WriteInitrd(io.Discard, nil); err == nil || !strings.Contains(err.Error(), "nvme.ko") {
		t.Errorf("got %v, want the broken module named", err)
	}
}

func TestFingerprintFollowsEveryInput(t *testing.T) {
	root := t.TempDir()
	b, agent := addKernel(t, root, "6.1"), []byte("agent")
	seen := map[string]bool{}
	for i, change := range []func(){
		func() {},
		func() { agent = []byte("Agent") },
		func() { put(t, b.Kernel, []byte("other")) },
		func() { put(t, b.Modules+"/kernel/e1000.ko", object("name=e1000")) },
		func() { put(t, b.Modules+"/updates/igb.ko", object("name=igb")) },
		func() { put(t, root+"/lib/firmware/a.fw", nil) },
	} {
		change()
		got := b.Fingerprint(agent)
		if seen[got] || got != b.Fingerprint(agent) {
			t.Errorf("change %d: %s is old or unstable", i, got)
		}
		seen[got] = true
	}
}
