package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

func (f Fetcher) findCentOS(ctx context.Context, from string) ([]offer, error) {
	var paths, missing []string
	for _, name := range centosFiles {
		// All three come from one layout, or they could be of two composes.
		if !isFile(filepath.Join(from, centosFiles[0])) && isFile(filepath.Join(from, path.Base(centosFiles[0]))) {
			name = path.Base(name)
		}
		paths = append(paths, filepath.Join(from, name))
		if !isFile(filepath.Join(from, name)) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%q lacks %s: copy vmlinuz, initrd.img and install.img from one CentOS Stream tree, as they lie there or side by side",
			from, strings.Join(missing, ", "))
	}
	files, err := f.measure(ctx, paths...)
	if err != nil {
		return nil, err
	}
	info, err := readTreeinfo(filepath.Join(from, ".treeinfo"))
	if err != nil {
		return nil, err
	}
	for i, name := range centosFiles {
		if want, ok := info["checksums"][name]; ok && !strings.EqualFold(want, "sha256:"+files[i].sha256) {
			return nil, fmt.Errorf("%q does not have the SHA-256 checksum in .treeinfo: download all the files again, from one compose", paths[i])
		}
	}
	// An arm64 kernel is an EFI program, as only UEFI boots it.
	kernel, _ := readProgram(paths[0])
	arch := cmp.Or(kernel.arch, boot.AMD64)
	if name := info.first("arch", "tree", "general"); name != "" {
		if arch, err = boot.ParseArch(name); err != nil {
			return nil, fmt.Errorf(".treeinfo: %w", err)
		}
	}
	return []offer{{layout(CentOS, info.build(files), arch), files}}, nil
}

// treeinfo is the INI file that describes an install tree, by section and key.
type treeinfo map[string]map[string]string

func readTreeinfo(path string) (treeinfo, error) {
	data, err := yamlfile.ReadFile(path, yamlfile.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q %w", path, err)
	}
	return parseTreeinfo(data), nil
}

func parseTreeinfo(data []byte) treeinfo {
	info, section := treeinfo{}, map[string]string{}
	for line := range strings.Lines(yamlfile.Decode(data)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			section = map[string]string{}
			info[strings.Trim(line, "[]")] = section
		} else if key, value, ok := strings.Cut(line, "="); ok {
			section[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return info
}

func (t treeinfo) first(key string, sections ...string) string {
	for _, section := range sections {
		if value := t[section][key]; value != "" {
			return value
		}
	}
	return ""
}

// build names a compose by its version and time. Every compose of Stream 9 has
// the same version, so without a time it takes a hash of the files.
func (t treeinfo) build(files []origin) string {
	id := digest(files)
	built := cmp.Or(t.first("build_timestamp", "tree"), t.first("timestamp", "general"))
	if seconds, _, _ := strings.Cut(built, "."); buildName.MatchString(seconds) {
		id = seconds
	}
	if build := t.first("version", "release", "general") + "-" + id; buildName.MatchString(build) {
		return build
	}
	return id
}
