package site

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

func isButane(file string) bool { return strings.HasSuffix(file, ".bu") }

// translateManifest turns a Butane file in manifests/ into a MachineConfig. The
// result has its local files even if it fails.
func translateManifest(site, file string, data []byte) (*Manifest, error) {
	m := &Manifest{File: file, Name: strings.TrimSuffix(path.Base(file), ".bu") + ".yaml"}
	source, err := profiles.ParseButane(site, file, data)
	if err != nil {
		return m, err
	}
	text := []byte(yamlfile.Decode(data))
	m.Locals = source.Locals()
	m.inputs = readAtRest(m.Locals, func() { m.Data, m.Warnings, err = source.MachineConfig() })
	if err != nil {
		return m, err
	}
	for _, local := range m.Locals {
		name := filepath.Base(local)
		if local == filepath.Join(site, path.Dir(file), name) && IsManifest(name) {
			return m, &profiles.Fault{File: file, Line: lineOf(text, name),
				Message: "the local file " + yamlfile.Show(name) + " would also be applied as a manifest: move it to a subdirectory, such as files/"}
		}
	}
	// bootd could not read a larger one back from bootstrap.ign.
	if len(m.Data) > MaxManifestSize {
		return m, &profiles.Fault{File: file,
			Message: fmt.Sprintf("makes a MachineConfig of more than %d MB: embed fewer or smaller local files", MaxManifestSize>>20)}
	}
	m.configs, err = parseManifest(file, m.Data)
	// The user never sees the lines of the translation.
	for i := range m.configs {
		config := &m.configs[i]
		config.line = lineOf(text, config.name)
		if config.fault != nil {
			config.fault.Line = config.line
		}
	}
	return m, err
}

// DuplicateOf gives the file among all that already has the MachineConfig of the
// Butane file m, as one that butane generated from it does. m must then be left
// out. It is an error if the two disagree, since either may be the newer.
func (m *Manifest) DuplicateOf(all []*Manifest) (file string, err error) {
	if !isButane(m.File) {
		return "", nil
	}
	own := m.configs[0]
	refuse := func(format string, args ...any) (string, error) {
		return "", &profiles.Fault{File: m.File, Line: own.line, Message: fmt.Sprintf(format, args...)}
	}
	var namesake *Manifest
	for _, other := range all {
		// Of two Butane files, the first is applied.
		if path.Dir(other.File) != path.Dir(m.File) || isButane(other.File) && other.File >= m.File {
			continue
		}
		if other.Name == m.Name {
			namesake = other
		}
		for _, config := range other.configs {
			if config.name != own.name {
				continue
			}
			if config.sum != own.sum {
				return refuse("%s has the MachineConfig %s too, with other contents: remove that file if butane made it from this one, or else rename one MachineConfig",
					other.File, yamlfile.Show(own.name))
			}
			file = other.File
		}
	}
	if file == "" && namesake != nil {
		return refuse("this file becomes %s, which is there with other contents: remove that file if butane made it from this one, or else rename one file", namesake.File)
	}
	return file, nil
}

// noteButaneConflicts reports what would stop `cluster prepare`. It holds no
// host, as the storage of both files counts in the plan.
func (b *builder) noteButaneConflicts(sources []*source) {
	var all []*Manifest
	for _, s := range sources {
		if s.kind == manifestFile && s.kept != nil {
			all = append(all, s.kept.manifest)
		}
	}
	for _, m := range all {
		if _, err := m.DuplicateOf(all); err != nil {
			b.note(nil, *faultOf(m.File, err), false)
		}
	}
}
