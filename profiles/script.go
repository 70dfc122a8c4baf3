package profiles

import (
	"regexp"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// ParseScript checks an iPXE script, and gives it as iPXE needs it: with no
// byte order mark, and with a last newline.
func ParseScript(file string, data []byte) (string, error) {
	text := yamlfile.Decode(data)
	if words := strings.Fields(text); !strings.HasPrefix(text, "#!ipxe") || words[0] != "#!ipxe" {
		return "", &Fault{File: file, Line: 1, Message: "is not an iPXE script: make #!ipxe its first line"}
	}
	return strings.TrimSuffix(text, "\n") + "\n", nil
}

// scriptSyntax is what iPXE would take for more than text: a line break, a
// setting, a quote or escape, a comment, or an operator between commands.
var scriptSyntax = regexp.MustCompile(`[\pC\\"']|\$\{|\$$|&&|\|\||(^|\s)[#;]|^[&|]|[&|]$`)

// Script gives the rendered iPXE script. iPXE has no quoting that holds in
// every place, so a value with its syntax is refused.
func (r *Rendered) Script() (string, error) {
	text, lines := r.skeleton()
	var script strings.Builder
	for i, line := range strings.SplitAfter(text, "\n") {
		unsafe := false
		script.WriteString(r.fill(line, func(value string) string {
			unsafe = unsafe || scriptSyntax.MatchString(value)
			return value
		}))
		if unsafe {
			return "", &Fault{File: r.from.file, Line: lines.of(i + 1),
				Message: `a variable holds iPXE syntax (a line break, a quote, \, ${, &&, ||, ; or #): write that part in the script itself`}
		}
	}
	return ParseScript(r.from.file, []byte(script.String()))
}
