package site

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"sigs.k8s.io/yaml"

	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const (
	manifestsDir         = "manifests"
	machineConfigVersion = "machineconfiguration.openshift.io/v1"
	// MaxManifestSize is the most bytes that a file in manifests/ may have.
	MaxManifestSize = 16 << 20
)

// IsManifest reports whether a file in manifests/ with this name is one that
// openshift-install reads, or Butane that becomes one.
func IsManifest(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json", ".bu"}, path.Ext(name))
}

// Manifest is a file in manifests/.
type Manifest struct {
	// File is its path from the site directory.
	File string
	// Name and Data are those of the file that openshift-install gets.
	Name string
	Data []byte
	// Locals are the paths of the files and trees that a Butane file embeds.
	Locals []string
	// Warnings are what is unwise in a Butane file.
	Warnings []profiles.Fault

	// inputs are the Locals as they were read.
	inputs  inputs
	configs []machineConfig
}

// ReadManifest parses a file in manifests/, or gives the first fault for which it
// would hold hosts back. file is its path from the site directory.
func ReadManifest(site, file string, data []byte) (*Manifest, error) {
	m, err := readManifest(site, file, data)
	if err != nil {
		return nil, err
	}
	for _, config := range m.configs {
		if config.fault != nil {
			return nil, config.fault
		}
	}
	return m, nil
}

// readManifest leaves the fault of a single MachineConfig in that config. The
// result is never nil.
func readManifest(site, file string, data []byte) (*Manifest, error) {
	if isButane(file) {
		return translateManifest(site, file, data)
	}
	configs, err := parseManifest(file, data)
	return &Manifest{File: file, Name: path.Base(file), Data: []byte(yamlfile.Decode(data)), configs: configs}, err
}

// object is what bootd reads of any Kubernetes object.
type object struct {
	APIVersion, Kind string
	// These are read only where the kind says what they hold.
	Metadata, Spec, Items json.RawMessage
}

func (o object) holdsIgnition() bool {
	var spec struct{ Config struct{ Ignition any } }
	return json.Unmarshal(o.Spec, &spec) == nil && spec.Config.Ignition != nil
}

func (o object) sum() [sha256.Size]byte {
	// Each part is valid JSON or is absent, and decoding sorts its keys.
	var parts [2]any
	_ = json.Unmarshal(o.Metadata, &parts[0])
	_ = json.Unmarshal(o.Spec, &parts[1])
	canonical, _ := json.Marshal(parts)
	return sha256.Sum256(canonical)
}

// document is one top-level object of a manifest.
type document struct {
	// line is the file's line on which text starts.
	line int
	text string
	json []byte
}

// parseManifest gives the MachineConfigs in a file of Kubernetes objects.
func parseManifest(file string, data []byte) ([]machineConfig, error) {
	documents, err := splitDocuments(file, yamlfile.Decode(data))
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, notAnObject(file, 0)
	}
	var configs []machineConfig
	for _, doc := range documents {
		objects, ok := flatten(doc.json, object{})
		if !ok && variantKey.MatchString(doc.text) {
			return nil, &profiles.Fault{File: file, Line: doc.line, Message: "this is Butane, not a Kubernetes object: end the file's name in .bu"}
		}
		if !ok {
			return nil, notAnObject(file, doc.line)
		}
		for _, o := range objects {
			rightKind, rightVersion := o.Kind == "MachineConfig", o.APIVersion == machineConfigVersion
			switch {
			case rightKind && rightVersion:
				configs = append(configs, parseMachineConfig(file, doc, o))
			case (rightKind || rightVersion) && o.holdsIgnition():
				return nil, &profiles.Fault{File: file, Line: doc.line,
					Message: "the cluster would not take this for a MachineConfig: write exactly apiVersion: " + machineConfigVersion + " and kind: MachineConfig"}
			}
		}
	}
	return configs, nil
}

func notAnObject(file string, line int) error {
	return &profiles.Fault{File: file, Line: line,
		Message: "it is not a Kubernetes object: give each document one apiVersion and one kind, or move the file away"}
}

// flatten gives an object, or the objects in a list. It reports false if one
// lacks its type. implied has the type that the items of a typed list may leave out.
func flatten(data []byte, implied object) ([]object, bool) {
	var o object
	if json.Unmarshal(data, &o) != nil {
		return nil, false
	}
	o.APIVersion = cmp.Or(o.APIVersion, implied.APIVersion)
	o.Kind = cmp.Or(o.Kind, implied.Kind)
	if o.APIVersion == "" || o.Kind == "" {
		return nil, false
	}
	if o.Kind != "List" && o.Kind != "MachineConfigList" || o.Items == nil {
		return []object{o}, true
	}
	var items []json.RawMessage
	if json.Unmarshal(o.Items, &items) != nil {
		return nil, false
	}
	var all []object
	for _, item := range items {
		objects, ok := flatten(item, object{APIVersion: o.APIVersion, Kind: strings.TrimSuffix(o.Kind, "List")})
		if !ok {
			return nil, false
		}
		all = append(all, objects...)
	}
	return all, true
}

var (
	documentStart = regexp.MustCompile(`(?m)^---(\s|$)`)
	kindKey       = regexp.MustCompile(`(?m)^kind:`)
	variantKey    = regexp.MustCompile(`(?m)^variant:`)
	yamlErrorLine = regexp.MustCompile(`line (\d+): (.*)`)
)

// splitDocuments reads a file as Kubernetes does: as a series of JSON values,
// or else as YAML 1.1, in which a bare yes is true. It leaves out empty documents.
func splitDocuments(file, text string) ([]document, error) {
	if documents, ok := splitJSON(text); ok {
		return documents, nil
	}
	var documents []document
	start, line := 0, 1
	for _, next := range append(documentStart.FindAllStringIndex(text, -1), []int{len(text)}) {
		doc := document{line: line, text: text[start:next[0]]}
		var err error
		if doc.json, err = yaml.YAMLToJSON([]byte(doc.text)); err != nil {
			return nil, doc.syntaxFault(file, err)
		}
		// Of two objects with no --- between them, the cluster would get only a mix.
		if len(kindKey.FindAllStringIndex(doc.text, 2)) > 1 {
			return nil, notAnObject(file, line)
		}
		if string(doc.json) != "null" {
			documents = append(documents, doc)
		}
		start = next[0]
		line += strings.Count(doc.text, "\n")
	}
	return documents, nil
}

func splitJSON(text string) (documents []document, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document{line: 1, text: text, json: value})
	}
}

// syntaxFault repeats only a message with a position, as the library's others
// can quote a value, and a manifest may hold secrets.
func (d document) syntaxFault(file string, err error) error {
	fault := &profiles.Fault{File: file, Line: d.line, Message: "is not valid YAML or JSON"}
	for _, pasted := range []struct{ mark, message string }{
		{"```", "a Markdown code fence was pasted with the text: remove the lines of backticks"},
		{"\u00a0", "is not valid YAML, and has a no-break space, as text from a web page does: use plain spaces"},
	} {
		line := lineOf([]byte(d.text), pasted.mark)
		if line > 0 {
			return &profiles.Fault{File: file, Line: d.line + line - 1, Message: pasted.message}
		}
	}
	found := yamlErrorLine.FindStringSubmatch(err.Error())
	if found != nil {
		line, _ := strconv.Atoi(found[1])
		fault.Line += line - 1
		fault.Message += " (" + yamlfile.Printable(found[2], 100) + ")"
	}
	fault.Message += ": correct it, or move the file away"
	return fault
}

// lineOf gives the first line that holds word, or 0.
func lineOf(text []byte, word string) int {
	before, _, found := bytes.Cut(text, []byte(word))
	if !found {
		return 0
	}
	return 1 + bytes.Count(before, []byte("\n"))
}

// embeddedMachineConfigs gives those that openshift-install put in bootstrap.ign.
func embeddedMachineConfigs(file string, files []types.File) (configs []machineConfig) {
	for _, f := range files {
		name, ok := strings.CutPrefix(f.Path, "/opt/openshift/")
		if !ok || !strings.HasPrefix(name, "openshift/") && !strings.HasPrefix(name, "manifests/") {
			continue
		}
		name = yamlfile.Printable(name, 200)
		data, err := profiles.Inline(f.Contents, MaxManifestSize)
		var found []machineConfig
		switch {
		case err != nil:
			err = fmt.Errorf("cannot be read (%w): put it in manifests/", err)
		// The installer's many other manifests are the cluster's to judge.
		case bytes.Contains(data, []byte("MachineConfig")):
			found, err = parseManifest(name, data)
		}
		if err != nil {
			found = []machineConfig{{fault: faultOf(name, err)}}
		}
		for _, config := range found {
			config.fragment.File = fmt.Sprintf("%s (%s)", file, name)
			if config.fault != nil {
				config.fault = &profiles.Fault{File: file, Line: 1, Message: "the manifest " + config.fault.Error() + "; then make " + path.Dir(file) + "/ again"}
			}
			configs = append(configs, config)
		}
	}
	return configs
}
