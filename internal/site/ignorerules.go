package site

import (
	"os"
	"path"
	"slices"
	"strings"
)

// ignoreRules are the patterns of .gitignore files at the top of a site, as gitignore(5) has them.
type ignoreRules []ignoreRule

type ignoreRule struct {
	parts            []string
	negated, dirOnly bool
}

func readIgnoreRules(files ...string) (rules ignoreRules) {
	for _, file := range files {
		text, _ := os.ReadFile(file) // A site need not have one.
		for line := range strings.Lines(string(text)) {
			line = strings.TrimRight(line, " \r\n")
			if line == "" || line[0] == '#' {
				continue
			}
			var r ignoreRule
			line, r.negated = strings.CutPrefix(line, "!")
			line, r.dirOnly = strings.CutSuffix(line, "/")
			if !strings.Contains(line, "/") {
				line = "**/" + line
			}
			r.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
			rules = append(rules, r)
		}
	}
	return rules
}

// match reports whether Git passes over a file, or a directory on the way to it.
func (rules ignoreRules) match(file string) bool {
	parts := strings.Split(file, "/")
	for n := 1; n <= len(parts); n++ {
		for _, r := range slices.Backward(rules) {
			if r.dirOnly && n == len(parts) || !matchParts(r.parts, parts[:n]) {
				continue
			}
			if !r.negated {
				return true
			}
			break
		}
	}
	return false
}

func matchParts(pattern, parts []string) bool {
	if len(pattern) == 0 || len(parts) == 0 {
		return len(pattern) == len(parts)
	}
	if pattern[0] == "**" {
		return len(pattern) == 1 || matchParts(pattern[1:], parts) || matchParts(pattern, parts[1:])
	}
	matches, _ := path.Match(pattern[0], parts[0]) // Git too takes a bad pattern to match nothing.
	return matches && matchParts(pattern[1:], parts[1:])
}
