package assets

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/boot"
)

// maxDepth reaches the files in an unpacked package or netboot tree, and keeps
// a mistyped "/" from taking all day.
const maxDepth = 6

var efiSuffix = map[boot.Arch]string{boot.AMD64: "x64.efi", boot.ARM64: "aa64.efi"}

// ShimName gives the name under which an architecture's shim is offered.
func ShimName(arch boot.Arch) string { return "shim" + efiSuffix[arch] }

// GRUBName gives the name by which a shim fetches its GRUB.
func GRUBName(arch boot.Arch) string { return "grub" + efiSuffix[arch] }

// findSigned takes the names that distributions use, the likeliest first.
// Debian's plain GRUB has no network drivers, so its "net" one comes before it.
func (f Fetcher) findSigned(ctx context.Context, from string) ([]offer, error) {
	files := signedPrograms(from)
	first := func(arch boot.Arch, stems ...string) string {
		for _, stem := range stems {
			if found := files[stem+efiSuffix[arch]]; found != "" {
				return found
			}
		}
		return ""
	}
	var offers []offer
	for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
		shim, grub := first(arch, "shim", "bootnet", "boot"), first(arch, "grubnet", "grub")
		if shim == "" && grub == "" {
			continue
		}
		if shim == "" || grub == "" {
			return nil, fmt.Errorf("%q has %q and not its partner: it needs a signed %s and %s of one distribution",
				from, filepath.Base(shim+grub), ShimName(arch), GRUBName(arch))
		}
		pair, err := f.measure(ctx, shim, grub)
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer{layout(SecureBoot, digest(pair), arch), pair})
	}
	if len(offers) == 0 {
		return nil, fmt.Errorf("%q holds no signed shim and GRUB: put a distribution's %s (or BOOTX64.EFI) and %s there",
			from, ShimName(boot.AMD64), GRUBName(boot.AMD64))
	}
	return offers, nil
}

// signedPrograms finds the EFI programs that carry a signature, by their names
// in lower case and without ".signed".
func signedPrograms(from string) map[string]string {
	found := map[string]string{}
	// What cannot be read is as good as absent.
	_ = fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && strings.Count(name, "/") >= maxDepth {
			return fs.SkipDir
		}
		key, file := strings.TrimSuffix(strings.ToLower(path.Base(name)), ".signed"), filepath.Join(from, name)
		if path.Ext(key) != ".efi" || found[key] != "" || !isFile(file) {
			return nil
		}
		if p, err := readProgram(file); err == nil && p.signed && p.arch != "" && strings.HasSuffix(key, efiSuffix[p.arch]) {
			found[key] = file
		}
		return nil
	})
	return found
}
