package yamlfile

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

var (
	plainText = regexp.MustCompile(`^([A-Za-z/][A-Za-z0-9/._-]*|\d+(\.\d+){3})$`)
	yamlWords = []string{"true", "false", "yes", "no", "y", "n", "on", "off", "null"}
)

// Quote writes s so that any YAML reader takes it for that text.
func Quote(s string) string {
	if plainText.MatchString(s) && !slices.Contains(yamlWords, strings.ToLower(s)) {
		return s
	}
	// YAML's double-quoted style has all of Go's escapes.
	return strconv.QuoteToASCII(strings.ToValidUTF8(s, "\ufffd"))
}

// Set gives a top-level key a value, which is one line of YAML. It keeps the
// other keys and every comment. The result is [Clean] text.
func Set(file string, data []byte, key, value string) ([]byte, error) {
	root, lines, err := parseLines(file, data)
	if err != nil {
		return nil, err
	}
	first, end := root.span(key, lines)
	entry := []string{key + ": " + value + "\n"}
	if first < end {
		if same := comments(lines[first : first+1]); len(same) > 0 {
			entry[0] = key + ": " + value + "  " + same[0]
		}
		entry = append(entry, comments(lines[first+1:end])...)
	}
	edited := []byte(strings.Join(slices.Replace(lines, first, end, entry...), ""))
	// Lines are only a guess at where a value ends, so the outcome is checked.
	after, errAfter := Parse(file, edited)
	alone, errAlone := Parse(file, []byte(entry[0]))
	if errAfter != nil || errAlone != nil || !after.has(append(slices.Clone(root.children), alone.children[0])) {
		return nil, &Error{File: file, Line: first + 1, Message: "is written in a form that bootd cannot edit: set " + key + " by hand"}
	}
	return edited, nil
}

// Remove is like [Set], and takes the key out.
func Remove(file string, data []byte, key string) ([]byte, error) {
	root, lines, err := parseLines(file, data)
	if err != nil {
		return nil, err
	}
	first, end := root.span(key, lines)
	edited := []byte(strings.Join(slices.Replace(lines, first, end, comments(lines[first:end])...), ""))
	rest := slices.DeleteFunc(root.children, func(child *Node) bool { return fold(child.name) == fold(key) })
	after, err := Parse(file, edited)
	if err != nil || !after.has(rest) {
		return nil, &Error{File: file, Line: first + 1, Message: "is written in a form that bootd cannot edit: remove " + key + " by hand"}
	}
	return edited, nil
}

// parseLines gives a file's keys and its lines, in which each key starts a line.
func parseLines(file string, data []byte) (root *Node, lines []string, err error) {
	root, err = Parse(file, data)
	if err != nil {
		return nil, nil, err
	}
	if root.kind != mapping && root.kind != empty {
		return nil, nil, root.Errorf("expected keys: write key: value, with a space after the colon")
	}
	lines = slices.Collect(strings.Lines(Clean(data)))
	if root.flow || root.kind == empty {
		// Keys inside braces have no lines of their own to replace.
		lines = comments(lines)
		for _, child := range root.children {
			lines = append(lines, Quote(child.name)+": "+child.Inline()+"\n")
		}
		root, err = Parse(file, []byte(strings.Join(lines, "")))
	}
	return root, lines, err
}

// has reports whether n has just these entries. Of two with one key, the later counts.
func (n *Node) has(entries []*Node) bool {
	values := func(entries []*Node) map[string]string {
		byKey := map[string]string{}
		for _, e := range entries {
			byKey[fold(e.name)] = e.Inline()
		}
		return byKey
	}
	return maps.Equal(values(n.children), values(entries))
}

// span gives the lines that hold a key and its value, or an empty span where a
// new key goes.
func (n *Node) span(key string, lines []string) (first, end int) {
	bare := func(i int) string { return strings.TrimSuffix(lines[i], "\n") }
	indented := func(i int) bool { return !isMarker(bare(i)) && strings.ContainsAny(lines[i][:1], " -]}") }
	for _, child := range n.children {
		// An indented key came from a merge, and a new one overrides it.
		if first = child.line - 1; fold(child.name) != fold(key) || first >= len(lines) || indented(first) {
			continue
		}
		end = first + 1
		for i := end; i < len(lines) && (isRemark(bare(i)) || indented(i)); i++ {
			if !isRemark(bare(i)) {
				end = i + 1
			}
		}
		return first, end
	}
	end = len(lines)
	for i := end - 1; i >= 0 && len(n.children) > 0 && (isRemark(bare(i)) || isMarker(bare(i))); i-- {
		if isMarker(bare(i)) {
			end = i
		}
	}
	return end, end
}

// comments gives each comment in lines as a line of its own.
func comments(lines []string) []string {
	var found []string
	for _, tk := range lexer.Tokenize(strings.Join(lines, "")) {
		if tk.Type == token.CommentType {
			found = append(found, "#"+tk.Value+"\n")
		}
	}
	return found
}

// Inline gives n as one line of YAML, or "" for nil.
func (n *Node) Inline() string {
	if n == nil {
		return ""
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = child.Inline()
		if n.kind == mapping {
			parts[i] = Quote(child.name) + ": " + parts[i]
		}
	}
	switch {
	case n.kind == list:
		return "[" + strings.Join(parts, ", ") + "]"
	case n.kind == mapping:
		return "{" + strings.Join(parts, ", ") + "}"
	case n.kind == empty:
		return "null"
	case n.text == "true" || n.text == "false":
		return n.text
	}
	return Quote(n.text)
}

// With gives n, which may be nil, as one line of YAML in which the key at path has a value.
// It keeps the keys beside that one. An empty value removes the key, and no keys give "".
func (n *Node) With(path []string, value string) string {
	if len(path) == 0 {
		return value
	}
	var parts []string
	var old *Node
	if n != nil && n.kind == mapping {
		for _, child := range n.children {
			if fold(child.name) == fold(path[0]) {
				old = child
			} else {
				parts = append(parts, Quote(child.name)+": "+child.Inline())
			}
		}
	}
	if inner := old.With(path[1:], value); inner != "" {
		parts = append(parts, Quote(path[0])+": "+inner)
	}
	if parts == nil {
		return ""
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Inline writes a value that was decoded from JSON as one line of YAML.
func Inline(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return Quote(value)
	case bool:
		return strconv.FormatBool(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		for _, item := range value {
			parts = append(parts, Inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, Quote(key)+": "+Inline(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}
