package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
)

const espType = "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"

// Loader is what a UEFI boot entry needs to know of an installed disk.
type Loader struct {
	// Partition, GUID, StartLBA and Blocks are those of the EFI system partition.
	Partition        int
	GUID             GUID
	StartLBA, Blocks uint64
	// Path is the loader's, such as \EFI\centos\shimx64.efi.
	Path      string
	Label     string
	Arguments string
}

// PartitionGUIDs lists the GUIDs by which boot entries name a disk's partitions.
func PartitionGUIDs(device string) ([]GUID, error) {
	f, im, err := open(device, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := im.table()
	var guids []GUID
	for _, e := range t.gpt {
		guids = append(guids, e.guid)
	}
	return guids, err
}

// FindLoader gives the loader that shim's fallback would make a boot entry for.
// arch is UEFI's name for the architecture, such as X64.
func FindLoader(device, arch string) (Loader, error) {
	f, im, err := open(device, os.O_RDONLY)
	if err != nil {
		return Loader{}, err
	}
	defer f.Close()
	t, err := im.table()
	if err != nil {
		return Loader{}, err
	}
	i := slices.IndexFunc(t.gpt, func(e entry) bool { return e.typeGUID.String() == espType })
	if i < 0 {
		return Loader{}, errors.New("the disk has no EFI system partition")
	}
	esp := t.gpt[i]
	loader, err := readLoader(f, esp.extent, arch)
	if err != nil {
		return Loader{}, fmt.Errorf("the EFI system partition: %w", err)
	}
	loader.Partition, loader.GUID = esp.number, esp.guid
	loader.StartLBA, loader.Blocks = uint64(esp.start/im.sector), uint64((esp.end-esp.start)/im.sector)
	return loader, nil
}

// readLoader reads the first line of \EFI\*\BOOT<arch>.CSV, or else of BOOT.CSV.
// It is in UTF-16, and has the file, its label, its arguments and a comment.
func readLoader(f *os.File, esp extent, arch string) (loader Loader, err error) {
	// The library trusts the numbers in the boot sector, and divides by them.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its filesystem is damaged: %v", cause)
		}
	}()
	files, err := openFAT(f, esp)
	if err != nil {
		return Loader{}, err
	}
	vendors, err := fs.ReadDir(files, "EFI")
	if err != nil {
		return Loader{}, err
	}
	for _, vendor := range vendors {
		if !vendor.IsDir() || strings.EqualFold(vendor.Name(), "BOOT") {
			continue
		}
		for _, name := range []string{"BOOT" + arch + ".CSV", "BOOT.CSV"} {
			// A missing file has no fields.
			data, _ := fs.ReadFile(files, path.Join("EFI", vendor.Name(), name))
			line := strings.TrimLeft(utf16String(data), "\ufeff\r\n")
			line, _, _ = strings.Cut(strings.ReplaceAll(line, "\r", "\n"), "\n")
			fields := strings.Split(line, ",")
			if len(fields) >= 3 && fields[0] != "" && fields[1] != "" {
				return Loader{Path: `\EFI\` + vendor.Name() + `\` + fields[0], Label: fields[1], Arguments: fields[2]}, nil
			}
		}
	}
	return Loader{}, fmt.Errorf("it has no BOOT%s.CSV that names a loader", arch)
}

func openFAT(f *os.File, e extent) (fs.FS, error) {
	storage, size := file.New(f, true), e.end-e.start
	if files, err := fat16.Read(storage, size, e.start, 0); err == nil {
		return files, nil
	}
	if files, err := fat12.Read(storage, size, e.start, 0); err == nil {
		return files, nil
	}
	return fat32.Read(storage, size, e.start, 0)
}
