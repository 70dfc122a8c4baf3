package site

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// kind is what a file is for. Within one layer, files apply in this order.
type kind int

const (
	unused kind = iota
	hostFile
	groupFile
	butaneFile
	ignitionFile
	scriptFile
	metadataFile
	kubeconfigFile
	buildFile
	manifestFile
)

const (
	profilesDir = "profiles"
	groupsDir   = "profiles/groups"
	// maxIgnitionSize leaves room for a bootstrap.ign with many manifests.
	maxIgnitionSize = 64 << 20
)

// kindOf passes over hidden files, backups and editors' leftovers.
func kindOf(file string) kind {
	dir, name := path.Split(file)
	if strings.HasPrefix(dir, manifestsDir+"/") && IsManifest(name) {
		return manifestFile
	}
	if dir != profilesDir+"/" && dir != groupsDir+"/" {
		return clusterFiles[asSection(file)]
	}
	if strings.HasPrefix(name, ".") {
		return unused
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml":
		if dir == groupsDir+"/" {
			return groupFile
		}
		return hostFile
	case ".bu":
		return butaneFile
	case ".ign":
		return ignitionFile
	case ".ipxe":
		return scriptFile
	}
	return unused
}

// source is one file, and what bootd remembers of it.
type source struct {
	// file is relative to the site directory.
	file string
	kind kind

	// latest is the file as it is, or nil when fault says what is wrong with it.
	latest *version
	fault  *profiles.Fault
	// guessed are the MACs that a broken host file seems to name.
	guessed []boot.MAC
	// guessedGroup is likewise its group, and guessedFiles what a broken file or a template seems to use.
	guessedGroup string
	guessedFiles []string
	// kept is the version in force, or nil.
	kept *version
	// revision moves with every change to the bytes, or to what is in force.
	revision uint64

	// sum is of the bytes that were last read.
	sum [sha256.Size]byte
	// inputs are the file itself and then its locals, as they were when read. They
	// are nil for a last good copy whose file has not been read yet. Snapshots
	// share the slice, so it is replaced and never changed.
	inputs inputs
	// locals are the files and trees that a Butane file embeds.
	locals inputs
	// loading is a read that is not taken yet. Its result has the inputs too.
	loading *load[*source]
	// unreadable asks for another read, as the cause may lie outside the file.
	unreadable bool
	// text is a Butane file as it was written, to find lines in.
	text []byte
	// missing and empty run while the file may be in the middle of a save.
	missing, empty grace

	// These are what the last build made of a host's file.
	request          *ipam.Request
	built, successor built
}

// version is a valid state of a file.
type version struct {
	// data is what last-good holds. For Butane it is the translation, since the
	// local files may be gone by the time it is needed. For a template it is the file.
	data     []byte
	warnings []profiles.Fault
	settings *profiles.Settings
	// template gives each host a version of its own.
	template *profiles.Template
	script   string
	// digest is a hash of the script, or of the config without its layout.
	fragment               profiles.Fragment
	digest                 [sha256.Size]byte
	clusterID, clusterName string
	expires                time.Time
	platform               Platform
	// entries are the files and units that the config writes.
	entries  []entry
	identity identity
	// machineConfigs are those in a manifest, or in bootstrap.ign.
	machineConfigs []machineConfig
	manifest       *Manifest
	// unpacked has the files of a bootstrap-in-place config.
	unpacked []inventory.File
}

func (s *source) limit() int64 {
	switch s.kind {
	case ignitionFile:
		return maxIgnitionSize
	case manifestFile:
		return MaxManifestSize
	}
	return yamlfile.MaxSize
}

// parse reads the file's contents, and notes its local files.
func (s *source) parse(site string, data []byte) (*version, error) {
	if s.kind == manifestFile {
		return s.parseManifest(site, data)
	}
	if s.kind != butaneFile {
		return s.parseStored(data)
	}
	s.text = data
	if profiles.IsTemplate(data) {
		return s.parseTemplate(data)
	}
	config, err := profiles.ParseButane(site, s.file, data)
	if err != nil {
		return nil, err
	}
	var v *version
	s.locals = readAtRest(config.Locals(), func() { v, err = ignitionVersion(config.Translate()) })
	return v, err
}

func (s *source) parseManifest(site string, data []byte) (*version, error) {
	m, err := readManifest(site, s.file, data)
	s.locals = m.inputs
	if err != nil {
		return nil, err
	}
	// A change to Butane's lines is news, and so is one to its local files.
	if isButane(s.file) {
		data = slices.Concat(data, m.Data)
	}
	return &version{data: data, manifest: m, machineConfigs: m.configs, warnings: slices.Concat(m.Warnings, warnUnserved(s.file, m.configs))}, nil
}

// parseStored reads a version's data.
func (s *source) parseStored(data []byte) (*version, error) {
	switch s.kind {
	case hostFile, groupFile:
		parse := profiles.ParseHost
		if s.kind == groupFile {
			parse = profiles.ParseGroup
		}
		settings, err := parse(s.file, data)
		if err != nil {
			return nil, err
		}
		return &version{data: data, settings: settings, warnings: settings.Warnings()}, nil
	case butaneFile, ignitionFile:
		v, err := ignitionVersion(profiles.ParseIgnition(s.file, data))
		if err != nil && s.kind == butaneFile && profiles.IsTemplate(data) {
			return s.parseTemplate(data)
		}
		if err == nil && startsCluster(s.file) {
			files := profiles.Outline(v.data).Storage.Files
			v.expires, v.machineConfigs = firstExpiry(files), embeddedMachineConfigs(s.file, files)
			v.platform = platformOf(files)
		}
		if err == nil && asSection(s.file) == inPlacePath {
			v.unpacked, err = rootfs.BootstrapFiles(v.data)
			if err != nil {
				return nil, err
			}
		}
		return v, err
	case scriptFile:
		script, err := profiles.ParseScript(s.file, data)
		if err == nil && profiles.IsTemplate(data) {
			return s.parseTemplate(data)
		}
		return scriptVersion(script, err)
	case metadataFile:
		return parseMetadata(s.file, data)
	case buildFile:
		return &version{data: []byte(strings.TrimSpace(yamlfile.Decode(data)))}, nil
	case kubeconfigFile:
		return parseKubeconfig(data)
	}
	return nil, errors.New("is no file of a site")
}

func (s *source) parseTemplate(data []byte) (*version, error) {
	template, err := profiles.ParseTemplate(s.file, data)
	if err != nil {
		return nil, err
	}
	return &version{data: data, template: template}, nil
}

func scriptVersion(script string, err error) (*version, error) {
	if err != nil {
		return nil, err
	}
	return &version{data: []byte(script), script: script, digest: sha256.Sum256([]byte(script))}, nil
}

func ignitionVersion(fragment profiles.Fragment, warnings []profiles.Fault, err error) (*version, error) {
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, fragment.JSON); err != nil {
		return nil, err
	}
	outline := profiles.Outline(fragment.JSON)
	return &version{data: fragment.JSON, warnings: warnings, fragment: fragment.SetLongFilesApart(outline.Storage.Files),
		digest: sha256.Sum256(compact.Bytes()), entries: entriesOf(outline), identity: identityOf(fragment, outline)}, nil
}

// set records the outcome of a read, and reports whether it is news.
func (s *source) set(v *version, fault *profiles.Fault) bool {
	if fault == nil {
		if s.latest != nil && bytes.Equal(s.latest.data, v.data) {
			// Butane's warnings have lines in the source, which data is not.
			s.latest.warnings = v.warnings
			return false
		}
		s.latest, s.fault = v, nil
		return true
	}
	news := s.fault == nil || *s.fault != *fault
	s.latest, s.fault = nil, fault
	return news
}

// faultOf gives nil for no error.
func faultOf(file string, err error) *profiles.Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*profiles.Fault](err); ok {
		return fault
	}
	return &profiles.Fault{File: file, Message: err.Error()}
}

// wanted is the version that the file would have in force, rivals aside. A
// manifest has no last good version, as only the file tells what the cluster gets.
func (s *source) wanted() *version {
	if s.latest != nil || s.kind == manifestFile {
		return s.latest
	}
	return s.kept
}

// stem is the name that a host's files share.
func (s *source) stem() string { return strings.TrimSuffix(s.file, path.Ext(s.file)) }
