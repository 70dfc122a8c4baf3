package profiles

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	unitfile "github.com/coreos/ignition/v2/config/shared/parse"
	"gopkg.in/yaml.v3"
)

// Translating Butane takes a millisecond, and far longer with a large local file.
// Most templates differ between hosts only in what their files and units say. So a
// rendering is split into a frame, which such hosts share, and the texts that are
// one host's own. Butane translates the frame, with a stand-in for each text.

// Text is the contents of a file or a unit, which a frame has a stand-in for.
type Text struct {
	standIn, text string
	isUnit        bool
}

// encode gives the JSON that Butane writes for a text in t's place.
func (t Text) encode(text string) string {
	if !t.isUnit {
		return encodeContents([]byte(text))
	}
	quoted, _ := json.Marshal(text) // Every string encodes.
	return string(quoted)
}

// With completes the translation of a frame with a host's own texts.
func (f Fragment) With(own []Text) Fragment {
	f.apart = slices.Clip(f.apart)
	for _, t := range own {
		f.apart = append(f.apart, t.encode(t.standIn), t.encode(t.text))
	}
	return f
}

// Split gives the frame of rendered Butane, and the texts that have variables. A
// unit that mustRead accepts stays in the frame, where checks can see it.
func (r *Rendered) Split(mustRead func(unit string) bool) (frame *Rendered, own []Text) {
	// The translation refuses a value that is not text.
	if slices.ContainsFunc(r.values, func(value string) bool { return !utf8.ValidString(value) }) {
		return r, nil
	}
	frame = &Rendered{from: r.from, text: r.text, values: slices.Clone(r.values), standIns: map[string]Text{}}
	for i, p := range r.variablePlaces() {
		t := Text{standIn: fmt.Sprint(r.from.token, "own", i), text: r.fill(p.value.Value, asItIs), isUnit: p.isUnit()}
		if t.isUnit {
			section, ok := standInSection(t.text)
			if !ok || mustRead(t.text) {
				continue
			}
			t.standIn = fmt.Sprintf("[%s]\nStandIn=%s\n", section, t.standIn)
		}
		own = append(own, t)
		frame.standIns[p.value.Value] = Text{standIn: t.standIn, isUnit: t.isUnit}
		frame.forgetValues(p.value.Value)
	}
	return frame, own
}

func asItIs(value string) string { return value }

// standInSection gives the section of a stand-in that Ignition judges as it would the
// unit: it asks only that a unit parses, and whether it has an [Install] section.
// It reports false for a unit that Butane must see itself.
func standInSection(unit string) (section string, ok bool) {
	options, err := unitfile.ParseUnitContents(&unit)
	// Butane's JSON library escapes these two characters otherwise than Go's.
	if err != nil || len(options) == 0 || strings.ContainsAny(unit, "\b\f") {
		return "", false
	}
	for _, option := range options {
		if option.Section == "Install" {
			return "Install", true
		}
	}
	return "Unit", true
}

// forgetValues empties the values of the tokens in text. No token is in two places.
func (r *Rendered) forgetValues(text string) {
	for _, slot := range r.from.slots.FindAllStringSubmatch(text, -1) {
		if i, err := strconv.Atoi(slot[1]); err == nil && i < len(r.values) {
			r.values[i] = ""
		}
	}
}

// variablePlaces gives the places whose text has tokens. It parses each distinct
// skeleton once.
func (r *Rendered) variablePlaces() []place {
	sum := sha256.Sum256(r.text.Bytes())
	places, known := r.from.places[sum]
	if known {
		return places
	}
	// The frame's translation reports a skeleton that cannot be parsed.
	if _, doc, err := r.parse(""); err == nil {
		places = slices.DeleteFunc(placesOf(doc), func(p place) bool { return p.isLocal() || !r.from.slots.MatchString(p.value.Value) })
	}
	r.from.places[sum] = places
	return places
}

// place is a key whose text a stand-in can replace with no other effect on the
// translation: the contents of a unit or a drop-in, or a file's inline or local.
type place struct{ key, value *yaml.Node }

func (p place) isUnit() bool  { return p.key.Value == "contents" }
func (p place) isLocal() bool { return p.key.Value == "local" }

// compressing matches the Butane specs that encode contents as [encodeContents] does.
var compressing = regexp.MustCompile(`^(fcos 1\.[1-9]|openshift 4\.[1-9]\d)\.0$`)

// placesOf finds none in a config with an alias, which could use a text elsewhere.
func placesOf(doc *yaml.Node) (places []place) {
	if len(doc.Content) == 0 || hasAlias(doc) {
		return nil
	}
	root := doc.Content[0]
	if !compressing.MatchString(child(root, "variant").Value + " " + child(root, "version").Value) {
		return nil
	}
	add := func(n *yaml.Node, name string) {
		key, value := lookup(n, name)
		if value.Kind == yaml.ScalarNode && value.ShortTag() == "!!str" && value.Value != "" {
			places = append(places, place{key, value})
		}
	}
	for _, file := range child(child(root, "storage"), "files").Content {
		// A second key, such as compression, would change the encoding.
		if contents := child(file, "contents"); len(contents.Content) == 2 {
			add(contents, "inline")
			add(contents, "local")
		}
	}
	for _, unit := range child(child(root, "systemd"), "units").Content {
		add(unit, "contents")
		for _, dropin := range child(unit, "dropins").Content {
			add(dropin, "contents")
		}
	}
	return places
}

func hasAlias(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}

// lookup gives a key in a mapping and its value, or nil and an empty node.
func lookup(n *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == name {
			return n.Content[i], n.Content[i+1]
		}
	}
	return nil, &yaml.Node{}
}

func child(n *yaml.Node, name string) *yaml.Node {
	_, value := lookup(n, name)
	return value
}
