package profiles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	butaneHeader = "start the file with variant: fcos and version: 1.5.0"
	// maxLocalSize bounds what one local file or tree adds to a config, which
	// bootd and the machine both hold in memory.
	maxLocalSize = 32 << 20
	// maxKeys bounds one mapping, as the YAML library compares each key with each.
	maxKeys = 200
)

// Butane is a Butane config that is ready to translate.
type Butane struct {
	site, file string
	text       []byte
	variant    string
	locals     []local
	// lines is nil when text is the file itself.
	lines lineMap
	// standIns and cache are for the frame of a template.
	standIns []standIn
	cache    *localCache
}

// local is a file or tree that the config embeds.
type local struct {
	name string
	line int
}

// ParseButane reads the Butane config at file, which is relative to the site
// directory. It reads with Butane's own YAML library, so that no local file
// can be seen by one and hidden from the other.
func ParseButane(site, file string, data []byte) (*Butane, error) {
	b := &Butane{site: site, file: file, text: []byte(yamlfile.Decode(data))}
	doc, err := b.decode()
	if err != nil {
		return nil, err
	}
	var header struct{ Variant string }
	_ = doc.Decode(&header) // Butane reports a file of another shape.
	b.variant = header.Variant
	b.findLocals(doc)
	return b, nil
}

// decode gives the one YAML document, which is zero in an empty file.
func (b *Butane) decode() (*yaml.Node, error) {
	var only yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(string(b.text)))
	for first := true; ; first = false {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return &only, nil
		case err != nil:
			if line, message := yamlfile.PasteFault(string(b.text)); line > 0 {
				return nil, &Fault{File: b.file, Line: b.lines.of(line), Message: message}
			}
			return nil, b.yamlFault(err.Error())
		case widest(&doc) > maxKeys:
			return nil, &Fault{File: b.file, Message: "has far too many keys in one place: check that it is the right file"}
		case first:
			// Decoding is what finds repeated keys and runaway aliases.
			if err := doc.Decode(new(any)); err != nil {
				return nil, b.yamlFault(err.Error())
			}
			only = doc
		case len(doc.Content) > 0 && doc.Content[0].ShortTag() != "!!null":
			return nil, &Fault{File: b.file, Line: b.lines.of(doc.Line), Message: "a second YAML document starts here, and Butane would drop it: join the two"}
		}
	}
}

// widest gives the most keys that any one mapping has.
func widest(n *yaml.Node) (keys int) {
	if n.Kind == yaml.MappingNode {
		keys = len(n.Content) / 2
	}
	for _, child := range n.Content {
		keys = max(keys, widest(child))
	}
	return keys
}

func (b *Butane) findLocals(n *yaml.Node) {
	for i, child := range n.Content {
		b.findLocals(child)
		var key string
		if n.Kind != yaml.MappingNode || i%2 == 0 || n.Content[i-1].Decode(&key) != nil {
			continue
		}
		if key != "local" && !strings.HasSuffix(key, "_local") {
			continue
		}
		names := make([]string, 1)
		if child.Decode(&names[0]) != nil && child.Decode(&names) != nil {
			continue // Butane refuses any other type.
		}
		for _, name := range names {
			b.locals = append(b.locals, local{name: name, line: b.lines.of(child.Line)})
		}
	}
}

func (b *Butane) dir() string { return filepath.Join(b.site, filepath.Dir(b.file)) }

// Locals gives the paths of the files and trees that the config embeds. They
// are beside it or below, and need not exist.
func (b *Butane) Locals() []string {
	var paths []string
	for _, l := range b.locals {
		if filepath.IsLocal(l.name) {
			paths = append(paths, filepath.Join(b.dir(), l.name))
		}
	}
	return paths
}

// Translate reads the local files and gives the Ignition config, with any
// warnings. What Butane only warns of is an error here: a misspelt key would
// leave a part out of the install.
func (b *Butane) Translate() (Fragment, []Fault, error) {
	config, err := b.run(true, butaneHeader)
	if err != nil {
		return Fragment{}, nil, err
	}
	fragment := Fragment{File: b.file, JSON: config}
	if err := b.addLocals(&fragment); err != nil {
		return Fragment{}, nil, err
	}
	return fragment, specWarning(b.file, config, b.lines.of(versionLine(b.text)), "use fcos 1.6.0, openshift 4.19.0, or older"), nil
}

// run calls Butane. raw asks for an Ignition config whatever the variant, and
// header is the cure for an unknown variant or version.
func (b *Butane) run(raw bool, header string) ([]byte, error) {
	for _, l := range b.locals {
		if err := b.checkLocal(l.name); err != nil {
			return nil, &Fault{File: b.file, Line: l.line, Message: fmt.Sprintf("the local file %s %v", yamlfile.Show(l.name), err)}
		}
	}
	options := common.TranslateBytesOptions{Raw: raw, TranslateOptions: common.TranslateOptions{FilesDir: b.dir()}}
	config, found, err := butane.TranslateBytes(b.text, options)
	if len(found.Entries) > 0 {
		entry, cure := found.Entries[0], "correct it by the Butane specification"
		if entry.Message == common.ErrFieldElided.Error() {
			entry.Message, cure = "only a MachineConfig can hold this", "move the file to manifests/"
		}
		f := entryFault(b.file, entry, cure)
		f.Line = b.lines.of(f.Line)
		return nil, f
	}
	_, unknown := errors.AsType[common.ErrUnknownVersion](err)
	switch {
	case unknown, errors.Is(err, common.ErrNoVariant), errors.Is(err, common.ErrInvalidVersion):
		return nil, &Fault{File: b.file, Line: b.lines.of(versionLine(b.text)), Message: "the variant or version is missing or unknown: " + header}
	case err != nil:
		return nil, b.yamlFault(err.Error())
	}
	return config, nil
}

// checkLocal follows symlinks, which Butane's own check does not.
func (b *Butane) checkLocal(name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("is outside %s: put it there or below, and give its path from there", filepath.Dir(b.file))
	}
	target, err := realPath(filepath.Join(b.dir(), name))
	if err != nil {
		return fmt.Errorf("cannot be found: put it in %s, or correct the path", filepath.Dir(b.file))
	}
	// The config's own directory may be a link to a checkout elsewhere.
	if !within(target, b.site) && !within(target, b.dir()) {
		return errors.New("leads out of the site directory: replace the link with a copy")
	}
	if state := filepath.Join(b.site, "state"); within(target, state) || within(state, target) {
		return errors.New("leads to state/, which holds bootd's keys: use another file")
	}
	var total int64
	return filepath.WalkDir(target, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err != nil {
			return errors.New("cannot be read: check that bootd's user may read it")
		}
		// Butane embeds a link in a tree as a link, without following it.
		if info.Mode().Type()&^(os.ModeDir|os.ModeSymlink) != 0 {
			return errors.New("is or holds a special file: use regular files")
		}
		if total += info.Size(); total > maxLocalSize {
			return fmt.Errorf("is larger than %d MB: serve it over HTTP, and name it with source", maxLocalSize>>20)
		}
		return nil
	})
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// within reports whether path is dir or below it, once links are followed.
func within(path, dir string) bool {
	path, errPath := realPath(path)
	dir, errDir := realPath(dir)
	rel, err := filepath.Rel(dir, path)
	return errors.Join(errPath, errDir, err) == nil && filepath.IsLocal(rel)
}

var yamlPosition = regexp.MustCompile(`(?s)line (\d+): (.*)`)

func (b *Butane) yamlFault(message string) *Fault {
	f := &Fault{File: b.file}
	if m := yamlPosition.FindStringSubmatch(message); m != nil {
		line, _ := strconv.Atoi(m[1])
		f.Line = b.lines.of(line)
		// A quoted value can span lines. What follows it is about other faults.
		message, _, _ = strings.Cut(quotation.ReplaceAllString(m[2], "(...)"), "\n")
		if b.lines != nil {
			message, _, _ = strings.Cut(message, " at line ")
		}
	}
	f.Message = "is not valid Butane (" + redact(strings.TrimPrefix(message, "yaml: ")) + "): check its keys, indentation and quotes"
	return f
}
