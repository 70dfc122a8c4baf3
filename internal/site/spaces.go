package site

import (
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const oddSpace = "has a no-break or invisible space, as text from a web page does: use plain spaces"

// oddSpaceLine gives the first line with such a space that is no comment, or 0.
func oddSpaceLine(text string) int {
	for i, line := range strings.Split(text, "\n") {
		if yamlfile.PlainSpaces(line) != line && !strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") {
			return i + 1
		}
	}
	return 0
}

// parseNamingSpaces is parse, and names a space in Butane that YAML takes for a letter.
// bootd does not replace it, as it may be meant for a file that the config writes.
func (s *source) parseNamingSpaces(site string, data []byte) (*version, error) {
	v, err := s.parse(site, data)
	if s.kind != butaneFile && !isButane(s.file) {
		return v, err
	}
	text := yamlfile.Decode(data)
	fault := profiles.Fault{File: s.file, Line: oddSpaceLine(text), Message: oddSpace}
	if fault.Line == 0 {
		return v, err
	}
	if err == nil {
		fault.Message += "; one that is meant can come from a local file"
		v.warnings = append(v.warnings, fault)
		return v, nil
	}
	plain := &source{file: s.file, kind: s.kind}
	if _, other := plain.parse(site, []byte(yamlfile.PlainSpaces(text))); other != nil && other.Error() == err.Error() {
		return nil, err
	}
	return nil, &fault
}
