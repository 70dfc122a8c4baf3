package assets

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

// Older builds have a dash before the kernel's architecture.
var scosName = regexp.MustCompile(`^scos-(.+)-live-(kernel|initramfs|rootfs)[.-](x86_64|aarch64)(\.img)?$`)

// scosParts are in the order of [Set.files].
var scosParts = []string{"kernel", "initramfs", "rootfs"}

func findSCOS(from string, see observer) ([]source, error) {
	entries, err := os.ReadDir(from)
	if err != nil {
		return nil, fmt.Errorf("%w: check that the directory is readable", err)
	}
	byDir := map[string]source{}
	for _, entry := range entries {
		m, path := scosName.FindStringSubmatch(entry.Name()), filepath.Join(from, entry.Name())
		if m == nil || !isFile(path) {
			continue
		}
		if !buildName.MatchString(m[1]) {
			return nil, fmt.Errorf("%q has an odd build name: give the file its upstream name", path)
		}
		arch, err := boot.ParseArch(m[3])
		if err != nil {
			return nil, err
		}
		set := layout(SCOS, m[1], arch)
		if _, ok := byDir[set.Dir]; !ok {
			byDir[set.Dir] = source{set: set, paths: make([]string, len(set.files()))}
		}
		byDir[set.Dir].paths[slices.Index(scosParts, m[2])] = path
	}
	if len(byDir) == 0 {
		names := scosFiles("BUILD", boot.AMD64)
		return nil, fmt.Errorf("%q holds no SCOS live files: put %s there, under their upstream names", from, strings.Join(names[:], ", "))
	}
	var sources []source
	var missing []string
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		src := byDir[dir]
		for i, name := range src.set.files() {
			if src.paths[i] == "" {
				missing = append(missing, filepath.Base(name))
			}
		}
		sources = append(sources, src)
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%q lacks %s: a kernel, initramfs and rootfs work only with their own build, so add what is missing or remove the strays",
			from, strings.Join(missing, ", "))
	}
	for i := range sources {
		if err := sources[i].measure(see); err != nil {
			return nil, err
		}
	}
	return sources, nil
}
