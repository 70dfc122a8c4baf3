package profiles

import (
	"cmp"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// bareValue may stay unquoted, so that it can be a mode or a switch. Butane
// reads it as typed where it expects text.
var bareValue = regexp.MustCompile(`^(\d{1,18}|0o[0-7]{1,6}|true|false)$`)

// Butane gives the rendered config, ready to translate. Values go into the
// scalars of the parsed YAML, so that none can change its structure.
func (r *Rendered) Butane(site string) (*Butane, error) {
	b, doc, err := r.parse(site)
	if err != nil || doc.IsZero() {
		return b, err
	}
	lines := b.lines
	if key := r.variableKey(doc); key != nil {
		return nil, &Fault{File: b.file, Line: lines.of(key.Line), Message: "a variable is used as a key: write the key out, and use variables only in values"}
	}
	if r.standIns != nil {
		r.setApart(b, doc)
	}
	r.fillScalars(doc)
	b.findLocals(doc)
	var written yaml.Node
	if b.text, err = yaml.Marshal(doc); err == nil {
		err = yaml.Unmarshal(b.text, &written)
	}
	if err != nil {
		return nil, &Fault{File: b.file, Message: "cannot take a variable's value: check the variables for characters that are not text"}
	}
	b.lines = make(lineMap, strings.Count(string(b.text), "\n")+1)
	b.lines.trace(&written, doc, lines)
	return b, nil
}

// parse reads the skeleton, with its tokens.
func (r *Rendered) parse(site string) (*Butane, *yaml.Node, error) {
	text, lines := r.skeleton()
	b := &Butane{site: site, file: r.from.file, text: []byte(text), lines: lines, cache: &r.from.locals}
	doc, err := b.decode()
	return b, doc, err
}

// variableKey gives the first key that holds a variable, or nil.
func (r *Rendered) variableKey(n *yaml.Node) *yaml.Node {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && r.from.slots.MatchString(cmp.Or(child.Alias, child).Value) {
			return child
		}
		if key := r.variableKey(child); key != nil {
			return key
		}
	}
	return nil
}

func (r *Rendered) fillScalars(n *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	// One entry a line, so that each can be traced to its own.
	n.Style &^= yaml.FlowStyle
	for _, child := range n.Content {
		r.fillScalars(child)
	}
	if n.Kind != yaml.ScalarNode {
		return
	}
	filled := r.fill(n.Value, asItIs)
	switch {
	case filled != n.Value && n.Style == 0 && bareValue.MatchString(filled):
		n.Tag = ""
	// The library does not write every block scalar back as it read it.
	case filled != n.Value, n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	}
	n.Value = filled
}

// trace notes, for each line of a tree that was written out, the line in the
// file that its original came from.
func (m lineMap) trace(written, original *yaml.Node, lines lineMap) {
	if i := written.Line - 1; i >= 0 && i < len(m) && m[i] == 0 && written.Kind != yaml.DocumentNode {
		m[i] = lines.of(original.Line)
	}
	for i := range min(len(written.Content), len(original.Content)) {
		m.trace(written.Content[i], original.Content[i], lines)
	}
}
