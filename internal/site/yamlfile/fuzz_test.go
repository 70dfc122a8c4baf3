package yamlfile

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzDecode(f *testing.F) {
	for _, text := range []string{"a: b\r\nc: d\r", "\ufeffa", "\xff\xfea\x00\n\x00", "\xfe\xff\x00a\xd8", "caf\xe9", "  a\u00a0b\n  c\x1a"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, text := range []string{Decode(data), Clean(data)} {
			if CheckText(data) == nil && !utf8.ValidString(text) || strings.Contains(text, "\r") {
				t.Errorf("%q became %q", data, text)
			}
		}
		if line := Printable(string(data), 20); utf8.RuneCountInString(line) > 30 || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("%q prints as %q", data, line)
		}
	})
}
