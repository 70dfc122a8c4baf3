package rootfs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/bootd/bootd/internal/agent/kmod"
)

// WriteInitrd writes the built-in image's initramfs: the agent as init, the
// usual network and disk drivers, and the firmware this box has for them. The
// same inputs give the same bytes.
func (b Builtin) WriteInitrd(w io.Writer, agent []byte) error {
	tree, err := scanModules(b.Modules)
	if err != nil {
		return err
	}

	// Linux unpacks archives in a row. The first is plain, since its modules
	// are compressed already; the second holds the rest.
	modules := newArchive(w)
	index := kmod.Index{}
	firmware := map[string]string{}
	err = tree.each(drivers, func(m module) error {
		index = append(index, m.Module)
		for _, pattern := range m.firmware {
			b.findFirmware(pattern, firmware)
		}
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		if _, err := zipper.Write(m.data); err != nil {
			return err
		}
		if err := zipper.Close(); err != nil {
			return err
		}
		modules.file(kmod.Path(m.Name), 0o644, packed.Bytes())
		return modules.err
	})
	if err != nil {
		return err
	}
	if err := modules.close(); err != nil {
		return err
	}
	return writeSystem(w, agent, index, firmware)
}

func writeSystem(w io.Writer, agent []byte, index kmod.Index, firmware map[string]string) error {
	indexJSON, err := json.Marshal(index)
	if err != nil {
		return err
	}
	zipper := gzip.NewWriter(w)
	system := newArchive(zipper)
	system.file("/init", 0o755, agent)
	system.file(kmod.IndexPath, 0o644, indexJSON)
	// The kernel opens this as init's output, before /dev can be mounted.
	system.add(cpio.CharDev("dev/console", 0o600, 5, 1))
	for _, name := range slices.Sorted(maps.Keys(firmware)) {
		data, err := readUnpacked(firmware[name])
		if err != nil {
			return fmt.Errorf("cannot read the firmware %s (%w): reinstall its package", firmware[name], err)
		}
		system.file("/lib/firmware/"+name, 0o644, data)
	}
	if err := system.close(); err != nil {
		return err
	}
	return zipper.Close()
}

// findFirmware adds the files that a module names to found, by their names in
// the image.
func (b Builtin) findFirmware(pattern string, found map[string]string) {
	for _, dir := range b.firmwareDirs() {
		for _, suffix := range []string{"", ".xz", ".zst"} {
			matches, _ := fs.Glob(os.DirFS(dir), pattern+suffix)
			for _, match := range matches {
				name := strings.TrimSuffix(strings.TrimSuffix(match, ".xz"), ".zst")
				source := filepath.Join(dir, match)
				if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() && found[name] == "" {
					found[name] = source
				}
			}
		}
	}
}

// archive writes cpio records with the folders above them, and keeps the
// first error.
type archive struct {
	w    cpio.RecordWriter
	dirs map[string]bool
	err  error
}

func newArchive(w io.Writer) *archive {
	return &archive{w: cpio.Newc.Writer(w), dirs: map[string]bool{".": true}}
}

func (a *archive) file(name string, mode uint64, data []byte) {
	a.add(cpio.StaticRecord(data, cpio.Info{Name: strings.TrimPrefix(name, "/"), Mode: cpio.S_IFREG | mode}))
}

func (a *archive) add(record cpio.Record) {
	if dir := path.Dir(record.Name); !a.dirs[dir] {
		a.dirs[dir] = true
		a.add(cpio.Directory(dir, 0o755))
	}
	if a.err == nil {
		a.err = a.w.WriteRecord(record)
	}
}

func (a *archive) close() error {
	if a.err != nil {
		return a.err
	}
	return cpio.WriteTrailer(a.w)
}
