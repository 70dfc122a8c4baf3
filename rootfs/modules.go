package rootfs

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bootd/bootd/internal/agent/kmod"
)

// moduleTree is a kernel's modules folder. It needs none of depmod's files,
// which a package that was only unpacked lacks.
type moduleTree struct {
	// files holds each module's path by its name.
	files map[string]string
	// algorithms indexes the crypto modules, once a dependency calls for it.
	algorithms kmod.Index
}

type module struct {
	kmod.Module
	release  string
	firmware []string
	data     []byte
}

var moduleFile = regexp.MustCompile(`^(.+)\.ko(\.gz|\.xz|\.zst)?$`)

func scanModules(dir string) (*moduleTree, error) {
	tree := &moduleTree{files: map[string]string{}}
	// The slash follows a symlink at the top. The walk is in lexical order, so
	// updates/ wins over kernel/, as it does for depmod.
	err := filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if match := moduleFile.FindStringSubmatch(entry.Name()); match != nil && entry.Type().IsRegular() {
			tree.files[kmod.Name(match[1])] = path
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the kernel's modules (%w): set discovery.modules to a folder such as /lib/modules/RELEASE", err)
	}
	return tree, nil
}

// each visits the named modules and all that they depend on, once each.
func (t *moduleTree) each(names []string, visit func(module) error) error {
	queue := slices.Clone(names)
	seen := map[string]bool{}
	for i := 0; i < len(queue); i++ {
		name := queue[i]
		if seen[name] || t.files[name] == "" {
			continue
		}
		seen[name] = true
		m, err := t.read(name)
		if err != nil {
			return err
		}
		for _, dependency := range slices.Concat(m.Before, m.After) {
			providers, err := t.providers(dependency)
			if err != nil {
				return err
			}
			queue = append(queue, providers...)
		}
		if err := visit(m); err != nil {
			return err
		}
	}
	return nil
}

// providers resolves a dependency. Soft ones may be aliases, such as crc32c,
// which drivers use only for algorithms; the rest of the tree stays unread.
func (t *moduleTree) providers(dependency string) ([]string, error) {
	if name := kmod.Name(dependency); t.files[name] != "" {
		return []string{name}, nil
	}
	if t.algorithms == nil {
		for _, name := range slices.Sorted(maps.Keys(t.files)) {
			if filepath.Base(filepath.Dir(t.files[name])) != "crypto" {
				continue
			}
			m, err := t.read(name)
			if err != nil {
				return nil, err
			}
			t.algorithms = append(t.algorithms, m.Module)
		}
	}
	var names []string
	for _, m := range t.algorithms.Match(dependency) {
		names = append(names, m.Name)
	}
	return names, nil
}

func (t *moduleTree) read(name string) (module, error) {
	m := module{Module: kmod.Module{Name: name}}
	var err error
	if m.data, err = readUnpacked(t.files[name]); err == nil {
		err = m.parseInfo()
	}
	if err != nil {
		return module{}, fmt.Errorf("cannot read the module %s (%w): reinstall the kernel's package", t.files[name], err)
	}
	return m, nil
}

func (m *module) parseInfo() error {
	object, err := elf.NewFile(bytes.NewReader(m.data))
	if err != nil {
		return err
	}
	section := object.Section(".modinfo")
	if section == nil {
		return errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(string(info), "\x00") {
		switch key, value, _ := strings.Cut(entry, "="); key {
		case "alias":
			m.Aliases = append(m.Aliases, value)
		case "depends":
			m.Before = append(m.Before, strings.Fields(strings.ReplaceAll(value, ",", " "))...)
		case "softdep":
			// It has the form "pre: a b post: c".
			before, after, _ := strings.Cut(strings.ReplaceAll(value, "pre:", ""), "post:")
			m.Before = append(m.Before, strings.Fields(before)...)
			m.After = append(m.After, strings.Fields(after)...)
		case "firmware":
			m.firmware = append(m.firmware, value)
		case "vermagic":
			m.release, _, _ = strings.Cut(value, " ")
		}
	}
	return nil
}

// readUnpacked reads a module or firmware file, compressed or not.
func readUnpacked(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r io.Reader
	switch filepath.Ext(path) {
	case ".gz":
		r, err = gzip.NewReader(bytes.NewReader(data))
	case ".xz":
		r, err = xz.NewReader(bytes.NewReader(data))
	case ".zst":
		// With a concurrency of one it starts no goroutine, and needs no Close.
		r, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	default:
		return data, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
