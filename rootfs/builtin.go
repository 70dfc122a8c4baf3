package rootfs

import (
	"bytes"
	"crypto/sha256"
	"debug/pe"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

// Builtin is the source of the built-in discovery image: paths on this box.
type Builtin struct {
	Kernel string
	// Modules is the kernel's own folder, such as /lib/modules/6.1.0-59-amd64.
	Modules string
	// Arch is that of the machines that can boot the image.
	Arch boot.Arch
}

// FindBuiltin checks a kernel and its modules. It finds whichever is empty
// from the other, and with neither takes the newest kernel in /boot.
func FindBuiltin(kernel, modules string) (Builtin, error) { return findBuiltin("/", kernel, modules) }

func findBuiltin(root, kernel, modules string) (Builtin, error) {
	switch {
	case kernel == "" && modules == "":
		if kernel = newestKernel(root); kernel == "" {
			return Builtin{}, fmt.Errorf("%s holds no kernel that has modules: install a kernel package, or set discovery.kernel and discovery.modules", filepath.Join(root, "boot"))
		}
	case kernel == "":
		if kernel = kernelFor(root, modules); kernel == "" {
			return Builtin{}, fmt.Errorf("found no kernel for the modules in %s: set discovery.kernel", modules)
		}
	}
	header, err := readKernel(kernel)
	if err != nil {
		return Builtin{}, err
	}
	if modules == "" {
		if modules = modulesFor(root, kernel, header.release); modules == "" {
			return Builtin{}, fmt.Errorf("found no modules for the kernel %s: set discovery.modules", kernel)
		}
	}
	b := Builtin{Kernel: kernel, Modules: modules, Arch: header.arch}
	if err := b.checkRelease(header.release); err != nil {
		return Builtin{}, err
	}
	return b, nil
}

func newestKernel(root string) string {
	kernels, _ := fs.Glob(os.DirFS(root), "boot/vmlinuz-*")
	slices.SortFunc(kernels, boot.CompareVersions)
	for _, name := range slices.Backward(kernels) {
		if kernel := filepath.Join(root, name); modulesFor(root, kernel, "") != "" {
			return kernel
		}
	}
	return ""
}

// modulesFor looks beside the kernel first, which finds an unpacked package's.
func modulesFor(root, kernel, release string) string {
	if target, err := filepath.EvalSymlinks(kernel); err == nil {
		kernel = target
	}
	if release == "" {
		release = strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-")
	}
	dir := filepath.Dir(kernel)
	if firstExisting(filepath.Join(dir, "modules.builtin")) != "" {
		return dir
	}
	return firstExisting(
		filepath.Join(dir, "../lib/modules", release),
		filepath.Join(dir, "../usr/lib/modules", release),
		filepath.Join(root, "lib/modules", release))
}

func kernelFor(root, modules string) string {
	name := "vmlinuz-" + filepath.Base(modules)
	return firstExisting(
		filepath.Join(modules, "../../../boot", name),
		filepath.Join(modules, "../../../../boot", name),
		filepath.Join(modules, "vmlinuz"),
		filepath.Join(root, "boot", name))
}

func firstExisting(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// checkRelease catches modules of another kernel, which would give an image
// that boots and sees no hardware.
func (b Builtin) checkRelease(release string) error {
	tree, err := scanModules(b.Modules)
	if err != nil {
		return err
	}
	for _, name := range drivers {
		if tree.files[name] == "" {
			continue
		}
		module, err := tree.read(name)
		if err != nil {
			return err
		}
		if release != "" && module.release != release {
			return fmt.Errorf("the kernel %s is %q but the modules in %s are for %q: set discovery.kernel and discovery.modules to one release", b.Kernel, release, b.Modules, module.release)
		}
		return nil
	}
	if firstExisting(filepath.Join(b.Modules, "modules.builtin")) == "" {
		return fmt.Errorf("%s holds no drivers: set discovery.modules to a folder such as /lib/modules/RELEASE", b.Modules)
	}
	return nil
}

type kernelHeader struct {
	arch boot.Arch
	// release is empty on arm64, whose header has none.
	release string
}

// readKernel follows Linux's Documentation/arch/{x86/boot,arm64/booting}.rst.
func readKernel(path string) (kernelHeader, error) {
	head := make([]byte, 0x200+1<<16)
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		_, err = io.ReadAtLeast(f, head, 1)
	}
	if err != nil {
		return kernelHeader{}, fmt.Errorf("cannot read the kernel %s (%w): set discovery.kernel to one that bootd may read", path, err)
	}
	const is64Bit = 1 // XLF_KERNEL_64
	if string(head[0x202:0x206]) == "HdrS" && head[0x236]&is64Bit != 0 {
		header := kernelHeader{arch: boot.AMD64}
		if at := int(binary.LittleEndian.Uint16(head[0x20e:])); at != 0 {
			version, _, _ := bytes.Cut(head[0x200+at:], []byte{0})
			header.release, _, _ = strings.Cut(string(version), " ")
		}
		return header, nil
	}
	// A compressed arm64 kernel (EFI zboot) has only the PE header.
	signature := int(binary.LittleEndian.Uint16(head[0x3c:]))
	isPE := string(head[:2]) == "MZ" && string(head[signature:signature+4]) == "PE\x00\x00"
	if string(head[0x38:0x3c]) == "ARM\x64" || isPE && binary.LittleEndian.Uint16(head[signature+4:]) == pe.IMAGE_FILE_MACHINE_ARM64 {
		return kernelHeader{arch: boot.ARM64}, nil
	}
	return kernelHeader{}, fmt.Errorf("%s is no x86-64 or arm64 kernel that iPXE can start: set discovery.kernel to a vmlinuz file (gunzip an arm64 one)", path)
}

// imageFormat must change whenever the same inputs give another image.
const imageFormat = 2

// Fingerprint gives a short name for the kernel and the image that
// [Builtin.WriteInitrd] would write. It reads the sizes and times of files,
// not their contents.
func (b Builtin) Fingerprint(agent []byte) string {
	sum := sha256.New()
	fmt.Fprintln(sum, imageFormat, drivers, sha256.Sum256(agent))
	// What cannot be read counts as missing. The build reports it, if it matters.
	add := func(path string) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	add(b.Kernel)
	for _, dir := range append(b.firmwareDirs(), b.Modules) {
		_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				add(path)
			}
			return nil
		})
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// firmwareDirs lists the firmware beside the modules, then this box's own.
func (b Builtin) firmwareDirs() []string {
	return slices.Compact([]string{filepath.Join(b.Modules, "../../firmware"), "/lib/firmware"})
}
