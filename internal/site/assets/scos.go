package assets

import (
	"context"
	"fmt"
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

func (f Fetcher) findSCOS(ctx context.Context, from string) ([]offer, error) {
	entries, err := os.ReadDir(from)
	if err != nil {
		return nil, fmt.Errorf("%w: check that the directory is readable", err)
	}
	var sets []Set
	paths := map[Set][]string{}
	for _, entry := range entries {
		m, path := scosName.FindStringSubmatch(entry.Name()), filepath.Join(from, entry.Name())
		if m == nil || !isFile(path) {
			continue
		}
		if !buildName.MatchString(m[1]) {
			return nil, fmt.Errorf("%q has an odd build name: give the file its upstream name", path)
		}
		arch, _ := boot.ParseArch(m[3]) // scosName matches only those that parse.
		set := layout(SCOS, m[1], arch)
		if paths[set] == nil {
			sets = append(sets, set)
			paths[set] = make([]string, len(scosParts))
		}
		paths[set][slices.Index(scosParts, m[2])] = path
	}
	if len(sets) == 0 {
		names := scosFiles("BUILD", boot.AMD64)
		return nil, fmt.Errorf("%q holds no SCOS live files: put %s there, under their upstream names", from, strings.Join(names[:], ", "))
	}
	var missing []string
	for _, set := range sets {
		for i, name := range set.files() {
			if paths[set][i] == "" {
				missing = append(missing, filepath.Base(name))
			}
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%q lacks %s: a kernel, initramfs and rootfs work only with their own build, so add what is missing or remove the strays",
			from, strings.Join(missing, ", "))
	}
	var offers []offer
	for _, set := range sets {
		files, err := f.measure(ctx, paths[set]...)
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer{set, files})
	}
	return offers, nil
}
