package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The YAML library's time and memory grow faster than its input, so these
// limits are checked before it parses. No real settings come near them.
const (
	maxDepth     = 32
	maxMarks     = 10000
	maxValues    = 20000
	maxKeyLength = 128
)

// Parse reads a file's one YAML document. The error is an [*Error]. A file
// with nothing but comments gives an empty node.
func Parse(file string, data []byte) (*Node, error) { return parseUpTo(file, data, 1) }

// ParseLong is [Parse] for a list of many hosts, and takes ten times as many
// values. It can take seconds, so it is for commands and not for the server.
func ParseLong(file string, data []byte) (*Node, error) { return parseUpTo(file, data, 10) }

func parseUpTo(file string, data []byte, scale int) (*Node, error) {
	if len(data) > MaxSize {
		return nil, &Error{File: file, Message: tooLarge(MaxSize)}
	}
	b := builder{file: file, scale: scale, anchors: map[string]ast.Node{}}
	text, err := b.screen(Clean(data))
	if err != nil {
		return nil, err
	}
	body, err := b.parse(text)
	if err != nil {
		return nil, err
	}
	return b.node(body, "", 0, 0)
}

type builder struct {
	file    string
	anchors map[string]ast.Node
	values  int
	// scale multiplies maxMarks and maxValues.
	scale int
}

func (b *builder) errorf(line int, format string, args ...any) error {
	return &Error{File: b.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

// screen refuses what a look at each line can tell is wrong, and blanks
// document markers, which the library miscounts around empty documents.
func (b *builder) screen(text string) (string, error) {
	lines := strings.Split(text, "\n")
	marks, started, ended, json := 0, false, false, false
	for i, line := range lines {
		switch {
		case strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }):
			return "", b.errorf(i+1, "holds a control character: save the file as plain text")
		case isMarker(line), !started && strings.HasPrefix(line, "%YAML"):
			lines[i], ended = "", started
		case isRemark(line):
			lines[i] = ""
		case ended:
			return "", b.errorf(i+1, "a second YAML document starts here: keep one document in each file")
		case strings.HasPrefix(line, "```"):
			return "", b.errorf(i+1, "a Markdown code fence was pasted with the text: remove the lines of backticks")
		case strings.HasPrefix(line, "<<<<<<<"):
			return "", b.errorf(i+1, "a merge conflict starts here: keep one side and remove the markers")
		case !json && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return "", b.errorf(i+1, "is indented with a tab: indent with spaces")
		default:
			// Inside braces indentation means nothing, and JSON writers use tabs.
			if json = json || !started && line[0] == '{'; json && started {
				lines[i] = " " + strings.TrimLeft(line, " \t")
			}
			started = true
			marks++
			for _, r := range line {
				if strings.ContainsRune("[]{},:-?&*!", r) {
					marks++
				}
			}
			if marks > b.scale*maxMarks {
				return "", b.errorf(i+1, "has far too many values or levels: check that it is the right file")
			}
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (b *builder) parse(text string) (body ast.Node, err error) {
	// One malformed file must not end the server, whatever the library does.
	defer func() {
		if recover() != nil {
			body, err = nil, b.errorf(0, "is not valid YAML: check its indentation, quotes and brackets")
		}
	}()
	tokens := lexer.Tokenize(text)
	if err := b.checkShape(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, cause := 0, "cannot be parsed"
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		return nil, b.errorf(line, "is not valid YAML (%s): write key: value, and check indentation, quotes and brackets", Printable(cause, 100))
	}
	for _, doc := range file.Docs {
		if doc.Body == nil {
			continue
		}
		if body != nil {
			return nil, b.errorf(lineOf(doc.Body), "a second YAML document starts here: keep one document in each file")
		}
		body = doc.Body
	}
	return body, nil
}

// checkShape bounds nesting and the length of keys, because the library keeps
// the whole path to every value.
func (b *builder) checkShape(tokens token.Tokens) error {
	brackets := 0
	var columns []int // where each open block starts
	for i, tk := range tokens {
		line := tk.Position.Line
		switch tk.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.MappingKeyType:
			return b.errorf(line, "a key starts with ?: write key: value")
		case token.MappingValueType, token.SequenceEntryType:
			if tk.Type == token.MappingValueType && i > 0 {
				tk = tokens[i-1]
			}
			if len(tk.Value) > maxKeyLength {
				return b.errorf(line, "a key is longer than %d characters: quote text that holds a colon", maxKeyLength)
			}
			if brackets == 0 {
				columns = append(slices.DeleteFunc(columns, func(c int) bool { return c >= tk.Position.Column }), tk.Position.Column)
			}
		}
		if brackets+len(columns) > maxDepth {
			return b.tooDeep(line)
		}
	}
	return nil
}

func (b *builder) tooDeep(line int) error {
	return b.errorf(line, "is nested more than %d levels deep: remove the extra levels, or the alias that names itself", maxDepth)
}

func lineOf(n ast.Node) int {
	if tk := n.GetToken(); tk != nil {
		return tk.Position.Line
	}
	return 0
}

// node converts src, which the given key holds on the given line. Aliases are
// expanded, within the limits.
func (b *builder) node(src ast.Node, key string, line, depth int) (*Node, error) {
	n := &Node{file: b.file, key: key, line: line}
	if src == nil {
		return n, nil
	}
	if line == 0 {
		n.line = lineOf(src)
	}
	if depth > maxDepth {
		return nil, b.tooDeep(n.line)
	}
	b.values++
	if b.values > b.scale*maxValues {
		return nil, b.errorf(n.line, "its aliases expand to more than %d values: write the values out", b.scale*maxValues)
	}
	switch src := src.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		b.anchors[src.Name.GetToken().Value] = src.Value
		return b.node(src.Value, key, n.line, depth+1)
	case *ast.AliasNode:
		target, ok := b.anchors[src.Value.GetToken().Value]
		if !ok {
			return nil, n.Errorf("the alias has no anchor before it: quote a value that starts with *")
		}
		return b.node(target, key, n.line, depth+1)
	case *ast.TagNode:
		if !slices.Contains([]string{"!!str", "!!int", "!!bool", "!!seq", "!!map", "!!null"}, src.Start.Value) {
			return nil, n.Errorf("the tag %s is not supported: write the value itself", Show(src.Start.Value))
		}
		return b.node(src.Value, key, n.line, depth+1)
	case *ast.SequenceNode:
		n.kind = list
		for _, value := range src.Values {
			item, err := b.node(value, key, 0, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, item)
		}
	case *ast.MappingNode:
		n.kind, n.flow = mapping, src.IsFlowStyle
		return n, b.fields(n, src.Values, depth)
	case *ast.LiteralNode:
		n.kind, n.text = scalar, strings.TrimSpace(src.Value.Value)
	case ast.ScalarNode:
		// The text as typed: 001122334455 is a MAC or a serial, not octal.
		n.kind, n.text = scalar, src.GetToken().Value
		if t := src.GetToken().Type; t != token.SingleQuoteType && t != token.DoubleQuoteType {
			n.text = strings.Trim(n.text, "\u201c\u201d\u2018\u2019")
		}
		n.text = strings.TrimSpace(n.text)
	default:
		return nil, n.Errorf("this YAML form is not supported: write key: value")
	}
	return n, nil
}

func (b *builder) fields(n *Node, entries []*ast.MappingValueNode, depth int) error {
	seen := map[string]int{}
	var merged []*Node
	for _, entry := range entries {
		line := lineOf(entry.Key)
		if entry.Key.IsMergeKey() {
			from, err := b.node(entry.Value, n.key, line, depth+1)
			if err != nil {
				return err
			}
			for _, source := range from.Items() {
				if !source.IsMapping() {
					return source.Errorf("<< needs keys to merge: name the anchor of a mapping")
				}
				merged = append(merged, source.children...)
			}
			continue
		}
		key, err := b.node(entry.Key, n.key, line, depth+1)
		if err != nil {
			return err
		}
		name := strings.ToLower(key.text)
		if first, ok := seen[fold(name)]; ok {
			return b.errorf(line, "the key %s is already set on line %d: keep one of the two", Show(name), first)
		}
		seen[fold(name)] = line
		child, err := b.node(entry.Value, strings.TrimPrefix(n.key+"."+Printable(name, 40), "."), line, depth+1)
		if err != nil {
			return err
		}
		child.name = key.text
		n.children = append(n.children, child)
	}
	for _, child := range merged {
		if _, ok := seen[fold(child.name)]; !ok {
			seen[fold(child.name)] = child.line
			n.children = append(n.children, child)
		}
	}
	return nil
}

// fold makes ip_from, IP-From and ipFrom one key.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}
