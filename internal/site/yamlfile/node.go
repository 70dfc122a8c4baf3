package yamlfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

type kind int

const (
	empty kind = iota
	scalar
	list
	mapping
)

// Node is a value and where it was written. Every scalar is text as typed.
type Node struct {
	file string
	line int
	// name is the key that holds the node, as typed, and key is the dotted path to it.
	name, key string
	kind      kind
	flow      bool
	text      string
	children  []*Node
}

// Line gives the line of the node's key, or of the list item that it is.
func (n *Node) Line() int { return n.line }

// IsMapping reports whether the node has keys.
func (n *Node) IsMapping() bool { return n.kind == mapping }

// IsList reports whether the node has items.
func (n *Node) IsList() bool { return n.kind == list }

// IsBlank reports whether the node is left out or is empty text.
func (n *Node) IsBlank() bool { return n.kind == empty || n.kind == scalar && n.text == "" }

// Name gives the key that holds the node, as typed.
func (n *Node) Name() string { return n.name }

// Entries gives the values of a mapping whose keys the operator chooses.
func (n *Node) Entries() []*Node {
	if n.kind != mapping {
		return nil
	}
	return n.children
}

// Get gives the value of a key, matched as [Node.Read] does. It gives nil if the
// key is left out or n is nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, entry := range n.Entries() {
		if fold(entry.name) == fold(key) && entry.kind != empty {
			return entry
		}
	}
	return nil
}

// ErrorAt gives an [*Error] on the line of an entry, without that entry's key.
func (n *Node) ErrorAt(entry *Node, message string) error {
	at := Node{file: n.file, line: entry.line, key: n.key}
	return at.Errorf("%s", message)
}

// Errorf gives an [*Error] that names the node's file, line and key.
func (n *Node) Errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if n.key != "" {
		message = n.key + ": " + message
	}
	return &Error{File: n.file, Line: n.line, Message: message, Key: n.key}
}

// Keys holds a reader for each key that a mapping may have.
type Keys map[string]func(*Node) error

// Alias gives a key a second name, for one read. A mapping may use only one.
func (k Keys) Alias(alias, key string) {
	var first *Node
	read := k[key]
	k[key] = func(n *Node) error {
		if first != nil {
			return n.Errorf("is already set as %s on line %d: keep one of the two", first.name, first.line)
		}
		first = n
		return read(n)
	}
	k[alias] = k[key]
}

// Noting has each reader also put its key's line in lines, under prefix and the key.
func (k Keys) Noting(lines map[string]int, prefix string) Keys {
	for key, read := range k {
		k[key] = func(n *Node) error {
			lines[prefix+key] = n.line
			return read(n)
		}
	}
	return k
}

func (k Keys) names() []string { return slices.Sorted(maps.Keys(k)) }

// reader gives the reader of a key in any of its spellings, or nil.
func (k Keys) reader(name string) func(*Node) error {
	if read := k[name]; read != nil {
		return read
	}
	for _, key := range k.names() {
		if fold(key) == fold(name) {
			return k[key]
		}
	}
	return nil
}

// Read calls the reader of each key in the file's order, and refuses any other
// key. Keys match in any letter case. One without a value counts as left out.
func (n *Node) Read(keys Keys) error {
	if n.kind == empty {
		return nil
	}
	if n.kind != mapping {
		return n.Errorf("expected keys: write key: value, with a space after the colon, using %s", oneOf(keys.names()))
	}
	for _, child := range n.children {
		read := keys.reader(child.name)
		if read == nil {
			return n.ErrorAt(child, "unknown key "+Show(strings.ToLower(child.name))+": "+Suggest(child.name, keys.names()))
		}
		if child.kind == empty {
			continue
		}
		if err := read(child); err != nil {
			return err
		}
	}
	return nil
}

// Items gives a list's items. A single value is a list of one.
func (n *Node) Items() []*Node {
	if n.kind == list {
		return n.children
	}
	return []*Node{n}
}

// Text gives a single value, which is never empty.
func (n *Node) Text() (string, error) {
	switch {
	case n.kind == list || n.kind == mapping:
		return "", n.Errorf("expected a single value: check the indentation, and quote text that holds a colon or a bracket")
	case n.text == "":
		return "", n.Errorf("is empty: give a value, or remove it")
	}
	return n.text, nil
}

// Into gives a reader that parses a single value and stores it. The error from
// parse should name the cause and the cure.
func Into[T any](to *T, parse func(string) (T, error)) func(*Node) error {
	return func(n *Node) error {
		text, err := n.Text()
		if err != nil {
			return err
		}
		value, err := parse(text)
		if err != nil {
			return n.Errorf("%s", Printable(err.Error(), 300))
		}
		*to = value
		return nil
	}
}

// Append is [Into] for one value or a list of them.
func Append[T any](to *[]T, parse func(string) (T, error)) func(*Node) error {
	return func(n *Node) error {
		for _, item := range n.Items() {
			var value T
			if err := Into(&value, parse)(item); err != nil {
				return err
			}
			*to = append(*to, value)
		}
		return nil
	}
}

var urlLogin = regexp.MustCompile(`(?s)://.*@`)

// Show quotes a value for an error message, and cuts a long one short.
// It hides the login in a URL, which may have been typed under the wrong key.
func Show(s string) string {
	return strconv.Quote(clip(urlLogin.ReplaceAllLiteralString(s, "://[hidden]@"), 64))
}

// Printable makes any text safe on one line of a message or a YAML comment, and
// cuts it to about limit characters.
func Printable(s string, limit int) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, clip(s, limit))
}

func clip(s string, limit int) string {
	for i := range s {
		if limit--; limit < 0 {
			return s[:i] + "..."
		}
	}
	return s
}

func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// Suggest names the known word nearest to a wrong one, or else all of them.
func Suggest(wrong string, known []string) string {
	wrong = fold(clip(wrong, 64))
	best, least := "", len(wrong)/3+2
	for _, key := range known {
		if d := levenshtein.ComputeDistance(wrong, fold(key)); d < least && d < len(key) {
			best, least = key, d
		}
	}
	if best == "" {
		if i := slices.IndexFunc(known, func(key string) bool {
			return len(wrong) > 2 && (strings.HasPrefix(wrong, fold(key)) || strings.Contains(fold(key), wrong))
		}); i >= 0 {
			best = known[i]
		}
	}
	if best == "" {
		return "use " + oneOf(known)
	}
	return fmt.Sprintf("did you mean %q?", best)
}
