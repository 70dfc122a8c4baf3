package assets

import (
	"debug/pe"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/boot"
)

const loadersDir = "loaders"

var uefi = map[boot.Arch]boot.Firmware{boot.AMD64: boot.UEFIAMD64, boot.ARM64: boot.UEFIARM64}

// program is what an EFI program's header says.
type program struct {
	// arch is empty for one that bootd cannot boot.
	arch   boot.Arch
	signed bool
}

func readProgram(path string) (program, error) {
	f, err := pe.Open(path)
	if err != nil {
		return program{}, err
	}
	defer f.Close()
	header, _ := f.OptionalHeader.(*pe.OptionalHeader64)
	return program{
		arch:   map[uint16]boot.Arch{pe.IMAGE_FILE_MACHINE_AMD64: boot.AMD64, pe.IMAGE_FILE_MACHINE_ARM64: boot.ARM64}[f.Machine],
		signed: header != nil && header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size > 0,
	}, nil
}

// scanLoaders tells each loader's firmware from the file itself, so that no
// machine is offered one of another kind.
func scanLoaders(assetsDir string) (found Catalog) {
	entries, _ := os.ReadDir(filepath.Join(assetsDir, loadersDir))
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if _, odd := boot.ParseLoaderName(name); odd != nil || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			continue
		}
		set := Set{Kind: Loader, Build: name, Arch: boot.AMD64, Dir: loadersDir, Loader: path.Join(loadersDir, name), SizeBytes: info.Size()}
		switch p, err := readProgram(filepath.Join(assetsDir, set.Loader)); {
		case err != nil && strings.EqualFold(path.Ext(name), ".efi"):
			set.Firmware = boot.UEFIAMD64
		case err != nil:
			set.Firmware = boot.BIOS
		case p.arch == "":
			continue
		default:
			set.Arch, set.Firmware = p.arch, uefi[p.arch]
		}
		found = append(found, set)
	}
	return found
}

// Loader gives the operator's loader of a name.
func (c Catalog) Loader(name string) (Set, bool) {
	for _, set := range c {
		if set.Kind == Loader && set.Build == name {
			return set, true
		}
	}
	return Set{}, false
}
