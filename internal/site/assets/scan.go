package assets

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/bootd/bootd/boot"
)

// A set lives in <kind>/<build>/<arch>, with a manifest. The sizes in it tell a
// whole set from one that is still being copied in from another site.
const manifestName = "set.json"

type manifest struct {
	Imported time.Time `json:"imported"`
	// Files are in the order of [Set.files].
	Files []content `json:"files"`
}

type content struct {
	SizeBytes int64  `json:"size_bytes"`
	SHA256    string `json:"sha256"`
}

var (
	kinds       = []Kind{CentOS, SCOS, SecureBoot}
	buildName   = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,63}$`)
	centosFiles = [3]string{"images/pxeboot/vmlinuz", "images/pxeboot/initrd.img", "images/install.img"}
)

func scosFiles(build string, arch boot.Arch) [3]string {
	prefix := "scos-" + build + "-live-"
	return [3]string{prefix + "kernel." + arch.Linux(), prefix + "initramfs." + arch.Linux() + ".img", prefix + "rootfs." + arch.Linux() + ".img"}
}

func layout(kind Kind, build string, arch boot.Arch) Set {
	dir, names := path.Join(string(kind), build, arch.Linux()), centosFiles
	switch kind {
	case SCOS:
		names = scosFiles(build, arch)
	case SecureBoot:
		return Set{Kind: kind, Build: build, Arch: arch, Dir: dir, Firmware: uefi[arch],
			Loader: path.Join(dir, ShimName(arch)), GRUB: path.Join(dir, GRUBName(arch))}
	}
	return Set{Kind: kind, Build: build, Arch: arch, Dir: dir,
		Kernel: path.Join(dir, names[0]), Initrd: path.Join(dir, names[1]), Rootfs: path.Join(dir, names[2])}
}

func (s Set) files() []string {
	if s.Kind == SecureBoot {
		return []string{s.Loader, s.GRUB}
	}
	return []string{s.Kernel, s.Initrd, s.Rootfs}
}

// stored is a whole set in the assets directory.
type stored struct {
	Set
	manifest
}

// Scan lists the whole sets in an assets directory, which need not exist.
func Scan(assetsDir string) (Catalog, error) {
	var found []stored
	for _, kind := range kinds {
		builds, err := os.ReadDir(filepath.Join(assetsDir, string(kind)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return nil, fmt.Errorf("%w: check that bootd's user may read it", err)
		}
		for _, build := range builds {
			for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
				if s, ok := open(assetsDir, layout(kind, build.Name(), arch)); ok && buildName.MatchString(s.Build) {
					found = append(found, s)
				}
			}
		}
	}
	return append(catalog(found), scanLoaders(assetsDir)...), nil
}

// open reports whether a set is whole. Its manifest is given in either case.
func open(assetsDir string, set Set) (stored, bool) {
	s := stored{Set: set}
	data, err := os.ReadFile(filepath.Join(assetsDir, set.Dir, manifestName))
	if err != nil || json.Unmarshal(data, &s.manifest) != nil || len(s.Files) != len(set.files()) {
		return stored{Set: set}, false
	}
	for i, name := range set.files() {
		info, err := os.Stat(filepath.Join(assetsDir, name))
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() != s.Files[i].SizeBytes {
			return s, false
		}
		s.SizeBytes += info.Size()
	}
	return s, true
}

// catalog orders SCOS by build number. Another kind's build may be only a hash,
// so there the last import is the newest.
func catalog(sets []stored) Catalog {
	slices.SortFunc(sets, func(a, b stored) int {
		if a.Kind == b.Kind && a.Kind != SCOS && !a.Imported.Equal(b.Imported) {
			return b.Imported.Compare(a.Imported)
		}
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), boot.CompareVersions(b.Build, a.Build), cmp.Compare(a.Dir, b.Dir))
	})
	var c Catalog
	for _, s := range sets {
		c = append(c, s.Set)
	}
	return c
}
