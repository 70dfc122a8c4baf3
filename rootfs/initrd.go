package rootfs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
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

	var modules []cpio.Record
	index := kmod.Index{}
	firmware := map[string]string{}
	err = tree.each(drivers, func(m module) error {
		index = append(index, m.Module)
		for _, pattern := range m.firmware {
			b.findFirmware(pattern, firmware)
		}
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, err := zipper.Write(m.data)
		err = errors.Join(err, zipper.Close())
		modules = append(modules, regularFile(kmod.Path(m.Name), 0o644, packed.Bytes()))
		return err
	})
	if err != nil {
		return err
	}
	indexJSON, err := json.Marshal(index)
	if err != nil {
		return err
	}
	system := []cpio.Record{
		regularFile("/init", 0o755, agent),
		regularFile(kmod.IndexPath, 0o644, indexJSON),
		// The kernel opens this as init's output, before /dev can be mounted.
		cpio.CharDev("/dev/console", 0o600, 5, 1),
	}
	for _, name := range slices.Sorted(maps.Keys(firmware)) {
		data, err := readUnpacked(firmware[name])
		if err != nil {
			return fmt.Errorf("cannot read the firmware %s (%w): reinstall its package", firmware[name], err)
		}
		system = append(system, regularFile("/lib/firmware/"+name, 0o644, data))
	}

	// Linux unpacks archives in a row. The first is plain, since its modules
	// are compressed already.
	if err := writeArchive(w, modules); err != nil {
		return err
	}
	zipper := gzip.NewWriter(w)
	if err := writeArchive(zipper, system); err != nil {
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

func regularFile(name string, mode uint64, data []byte) cpio.Record {
	return cpio.StaticRecord(data, cpio.Info{Name: name, Mode: cpio.S_IFREG | mode})
}

// writeArchive writes a whole cpio archive, with the folders above its records.
func writeArchive(w io.Writer, records []cpio.Record) error {
	archive := cpio.Newc.Writer(w)
	if err := cpio.WriteRecordsAndDirs(archive, records); err != nil {
		return err
	}
	return cpio.WriteTrailer(archive)
}
