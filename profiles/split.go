package profiles

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	baseutil "github.com/coreos/butane/base/util"
	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Translating Butane takes a millisecond, and far longer with a large local file.
// Most templates differ between hosts only in what their files say. So a rendering
// is split into a frame, which such hosts share, and the texts that are the host's
// own. Butane translates the frame with a stand-in for each file's contents.

// Split gives the frame of rendered Butane, and the inline texts of files that have
// variables. The frame's translation is complete once [Fragment.With] has added those.
func (r *Rendered) Split() (frame *Rendered, own []string) {
	// The translation refuses a value that is not text.
	if slices.ContainsFunc(r.values, func(value string) bool { return !utf8.ValidString(value) }) {
		return r, nil
	}
	frame = &Rendered{from: r.from, text: r.text, values: slices.Clone(r.values), isFrame: true}
	for _, text := range r.ownTexts() {
		own = append(own, r.fill(text, func(value string) string { return value }))
		for _, slot := range r.from.slots.FindAllStringSubmatch(text, -1) {
			if i, err := strconv.Atoi(slot[1]); err == nil && i < len(frame.values) {
				frame.values[i] = ""
			}
		}
	}
	return frame, own
}

// ownTexts gives the inline texts that have tokens. It parses each distinct skeleton once.
func (r *Rendered) ownTexts() []string {
	sum := sha256.Sum256(r.text.Bytes())
	texts, known := r.from.ownTexts[sum]
	if known {
		return texts
	}
	// The frame's translation reports a skeleton that cannot be parsed.
	if _, doc, err := r.parse(""); err == nil {
		for _, c := range plainContents(doc) {
			if r.isOwn(c) {
				texts = append(texts, c.value.Value)
			}
		}
	}
	r.from.ownTexts[sum] = texts
	return texts
}

func (r *Rendered) isOwn(c contentsKey) bool {
	return c.key.Value == "inline" && r.from.slots.MatchString(c.value.Value)
}

// With completes the translation of a frame with a host's own texts.
func (f Fragment) With(frame *Rendered, own []string) Fragment {
	f.apart = slices.Clip(f.apart)
	for i, text := range own {
		f.apart = append(f.apart, encodeContents([]byte(frame.standIn("own", i))), encodeContents([]byte(text)))
	}
	return f
}

func (r *Rendered) standIn(kind string, i int) string {
	return r.from.token + kind + strconv.Itoa(i)
}

// contentsKey is the only key of a file's contents, inline or local, and its text.
type contentsKey struct{ key, value *yaml.Node }

// compressing matches the Butane specs that encode contents as [encodeContents] does.
var compressing = regexp.MustCompile(`^(fcos 1\.[1-9]|openshift 4\.[1-9]\d)\.0$`)

// plainContents gives the contents in storage.files that a stand-in can replace with
// no other effect on the translation. An alias could use them elsewhere.
func plainContents(doc *yaml.Node) (found []contentsKey) {
	if len(doc.Content) == 0 || hasAlias(doc) {
		return nil
	}
	root := doc.Content[0]
	if !compressing.MatchString(child(root, "variant").Value + " " + child(root, "version").Value) {
		return nil
	}
	for _, file := range child(child(root, "storage"), "files").Content {
		n := child(file, "contents")
		if n.Kind != yaml.MappingNode || len(n.Content) != 2 {
			continue
		}
		key, value := n.Content[0], n.Content[1]
		isText := value.Kind == yaml.ScalarNode && value.ShortTag() == "!!str" && value.Value != ""
		if isText && (key.Value == "inline" || key.Value == "local") {
			found = append(found, contentsKey{key, value})
		}
	}
	return found
}

func hasAlias(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}

// child gives the value of a key in a mapping, or an empty node.
func child(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// apartFile is a file whose contents a frame has a stand-in for.
type apartFile struct {
	standIn string
	// A host's own text comes later. Otherwise either inline or local is set.
	own    bool
	inline string
	local  local
}

// setApart puts stand-ins in place of contents. It must see them before
// their tokens are filled.
func (r *Rendered) setApart(b *Butane, all []contentsKey) {
	owned := 0
	for i, c := range all {
		file := apartFile{standIn: r.standIn("all", i), own: r.isOwn(c)}
		switch {
		case file.own:
			file.standIn = r.standIn("own", owned)
			owned++
		case c.key.Value == "local":
			file.local = local{r.fill(c.value.Value, func(value string) string { return value }), b.lines.of(c.value.Line)}
			b.locals = append(b.locals, file.local)
		default:
			file.inline = c.value.Value
		}
		c.key.Value, c.value.Value = "inline", file.standIn
		b.apart = append(b.apart, file)
	}
}

// addApart adds to a frame's translation the contents that all its hosts share.
func (b *Butane) addApart(f *Fragment) error {
	for _, file := range b.apart {
		standIn := encodeContents([]byte(file.standIn))
		switch {
		case bytes.Count(f.JSON, []byte(standIn)) != 1:
			return &Fault{File: b.file, Message: "cannot take a variable's value: check that no variable holds " + file.standIn}
		case file.own:
		case file.inline != "":
			f.apart = append(f.apart, standIn, encodeContents([]byte(file.inline)))
		default:
			data, err := baseutil.ReadLocalFile(file.local.name, b.dir())
			if err != nil {
				return &Fault{File: b.file, Line: file.local.line,
					Message: fmt.Sprintf("the local file %s cannot be read: check that it is a file, and that bootd's user may read it", yamlfile.Show(file.local.name))}
			}
			f.apart = append(f.apart, standIn, b.cache.encode(file.local.name, data))
		}
	}
	return nil
}
