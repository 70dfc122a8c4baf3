package profiles

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	tree "text/template/parse"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	// maxRendered also ends a runaway loop, as each turn writes a line mark.
	maxRendered = 4 * yamlfile.MaxSize
	holdFunc    = "_hold"
	literalCure = `correct it, and write a literal {{ as {{"{{"}}`
)

// Template is a Butane config or an iPXE script with {{actions}}. It is not
// safe for concurrent use, but the [Butane] of its renderings can be translated at once.
type Template struct {
	file   string
	parsed *template.Template
	// token, with a number, holds a value's place. It comes from a hash of the
	// file, so the file cannot contain it.
	token string
	slots *regexp.Regexp
	// out is the rendering in progress.
	out *Rendered
	// places has what variablePlaces found, by the hash of a rendering's text.
	places map[[sha256.Size]byte][]place
	locals localCache
}

// Rendered is a template's text for one host. Values are kept apart from it,
// and put in place only once its structure is known.
type Rendered struct {
	from *Template
	// text has a token for each value, and each line's number in the file
	// between zero bytes.
	text   bytes.Buffer
	values []string
	size   int
	// standIns is nil unless this is a frame. It has one for each of the host's own
	// texts, by that text with its tokens.
	standIns map[string]Text
}

// IsTemplate reports whether a .bu or .ipxe file has actions.
func IsTemplate(data []byte) bool { return strings.Contains(yamlfile.Decode(data), "{{") }

// ParseTemplate checks a template's syntax.
func ParseTemplate(file string, data []byte) (*Template, error) {
	text := yamlfile.Decode(data)
	if i := strings.IndexByte(text, 0); i >= 0 {
		return nil, &Fault{File: file, Line: lineAt([]byte(text), i), Message: "holds a control character: save the file as plain text"}
	}
	t := &Template{file: file, token: fmt.Sprintf("v%.6xn", sha256.Sum256(data))}
	t.places, t.locals.byName = map[[sha256.Size]byte][]place{}, map[string]encodedLocal{}
	t.slots = regexp.MustCompile(t.token + `(\d+)x`)
	var err error
	t.parsed, err = template.New("").Option("missingkey=error").Funcs(template.FuncMap{holdFunc: t.hold}).Parse(text)
	if err != nil {
		return nil, t.fault(err)
	}
	var breaks lineBreaks
	for i := range len(text) {
		if text[i] == '\n' {
			breaks = append(breaks, i)
		}
	}
	for _, part := range t.parsed.Templates() {
		breaks.instrument(part.Root)
	}
	return t, nil
}

// lineBreaks are the offsets of a file's newlines.
type lineBreaks []int

func (b lineBreaks) lineOf(n tree.Node) int {
	before, _ := slices.BinarySearch(b, int(n.Position()))
	return before + 1
}

func lineMark(line int) []byte { return fmt.Appendf(nil, "\x00%d\x00", line) }

// instrument pipes all that an action prints through hold, and marks each line
// of text with its number.
func (b lineBreaks) instrument(list *tree.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch tree.BranchNode
		switch n := node.(type) {
		case *tree.TextNode:
			var marked []byte
			for i, line := range bytes.SplitAfter(n.Text, []byte("\n")) {
				marked = append(append(marked, lineMark(b.lineOf(n)+i)...), line...)
			}
			n.Text = marked
		case *tree.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				hold := tree.NewIdentifier(holdFunc).SetPos(n.Pos)
				n.Pipe.Cmds = append(n.Pipe.Cmds, &tree.CommandNode{NodeType: tree.NodeCommand, Pos: n.Pos, Args: []tree.Node{hold}})
			}
		case *tree.IfNode:
			branch = n.BranchNode
		case *tree.RangeNode:
			branch = n.BranchNode
		case *tree.WithNode:
			branch = n.BranchNode
		}
		b.instrument(branch.List)
		b.instrument(branch.ElseList)
	}
	list.Nodes = slices.Insert(list.Nodes, 0, tree.Node(&tree.TextNode{NodeType: tree.NodeText, Pos: list.Pos, Text: lineMark(b.lineOf(list))}))
}

var (
	errUnset    = errors.New("a variable has no value")
	errTooLarge = fmt.Errorf("renders to more than %d MB", maxRendered>>20)
)

func (t *Template) hold(value any) (string, error) {
	switch value.(type) {
	case nil:
		return "", errUnset
	case map[string]any:
		return "", errors.New("several variables are printed as one")
	}
	text := fmt.Sprint(value)
	t.out.values, t.out.size = append(t.out.values, text), t.out.size+len(text)
	return t.token + strconv.Itoa(len(t.out.values)-1) + "x", nil
}

// bounded writes to a rendering until it is too large.
type bounded struct{ *Rendered }

func (b bounded) Write(p []byte) (int, error) {
	if b.size += len(p); b.size > maxRendered {
		return 0, errTooLarge
	}
	return b.text.Write(p)
}

// Render runs the template for a host.
func (t *Template) Render(p *Profile) (*Rendered, error) {
	vars := make(map[string]any, len(p.Vars))
	for name, value := range p.Vars {
		vars[name] = value
	}
	data := maps.Clone(vars)
	data["vars"], data["hostname"], data["mac"], data["role"], data["group"] = vars, p.Hostname, p.MACs[0].String(), string(p.Role), p.Group
	if delete(data, "ip"); p.IP.IsValid() {
		data["ip"] = p.IP.String()
	}
	out := &Rendered{from: t}
	t.out = out
	if err := t.parsed.Execute(bounded{out}, data); err != nil {
		return nil, t.fault(err)
	}
	return out, nil
}

var (
	templatePosition = regexp.MustCompile(`(?s)^template: :(\d+)(?::\d+)?: (?:executing .*?>: )?(?:error calling \w+: )?(.*)`)
	missingKey       = regexp.MustCompile(`^map has no entry for key (".*")`)
)

func (t *Template) fault(err error) *Fault {
	f, cause := &Fault{File: t.file}, err.Error()
	if m := templatePosition.FindStringSubmatch(cause); m != nil {
		f.Line, _ = strconv.Atoi(m[1])
		cause = m[2]
	}
	// An unclosed action is noticed far below its start.
	if rest, line, ok := strings.Cut(cause, " started at :"); ok {
		f.Line, _ = strconv.Atoi(line)
		cause = rest
	}
	switch m := missingKey.FindStringSubmatch(cause); {
	case m != nil && m[1] == `"ip"`:
		f.Message = "uses .ip, and the host has no address: set ip in its file or a group's"
	case m != nil:
		f.Message = "the variable " + yamlfile.Printable(m[1], 64) + " is not set: add it under vars in the host's file or a group's"
	case errors.Is(err, errUnset):
		f.Message = "a variable is not set: add it under vars in the host's file or a group's"
	default:
		f.Message = "is not a valid template (" + yamlfile.Printable(cause, 100) + "): " + literalCure
	}
	return f
}

// Sum is the same for two renderings only if their results are.
func (r *Rendered) Sum() [sha256.Size]byte {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%q %q %#v\n%s", r.from.file, r.values, r.standIns, r.text.Bytes())
	return [sha256.Size]byte(h.Sum(nil))
}

// lineMap gives, for each line of a derived text, its line in the file.
type lineMap []int

// of takes a line counted from 1, and leaves 0 as it is.
func (m lineMap) of(line int) int {
	if line < 1 || len(m) == 0 {
		return line
	}
	return m[min(line, len(m))-1]
}

// skeleton gives the text with its tokens, and where each line came from.
func (r *Rendered) skeleton() (string, lineMap) {
	var text strings.Builder
	var lines lineMap
	at := 1
	for line := range strings.Lines(r.text.String()) {
		from := 0
		for i, part := range strings.Split(line, "\x00") {
			if i%2 == 1 {
				at, _ = strconv.Atoi(part)
				continue
			}
			if text.WriteString(part); from == 0 && strings.TrimSpace(part) != "" {
				from = at
			}
		}
		lines = append(lines, cmp.Or(from, at))
	}
	return text.String(), lines
}

// fill replaces the tokens in text with what put makes of their values.
func (r *Rendered) fill(text string, put func(value string) string) string {
	return r.from.slots.ReplaceAllStringFunc(text, func(slot string) string {
		i, err := strconv.Atoi(slot[len(r.from.token) : len(slot)-1])
		if err != nil || i >= len(r.values) {
			return slot
		}
		return put(r.values[i])
	})
}

var parseVarName = yamlfile.Matching(identifier.String(), "will not do, as a template cannot name this variable: use letters, digits and _, and start with a letter")
