package condition

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Only the operator knows these: a directory of downloads, which machines
// are to have a role, and a token that the asker has not shown.
var operatorsChoices = []string{"DIR", "HOST...", "TOKEN"}

var (
	quotedCode  = regexp.MustCompile("`[^`]* [^`]*`")
	placeholder = regexp.MustCompile(`[ \[]([A-Z]{2,}(?:\.\.\.)?)[ \]` + "`]")
)

func TestNoCureHasAPlaceholderForWhatBootdKnows(t *testing.T) {
	quotes := 0
	check := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".go", ".js"}, filepath.Ext(path)) || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		// Go's scanner also finds the dashboard's strings in double quotes.
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if kind != token.STRING || text[0] != '"' {
				continue
			}
			for _, code := range quotedCode.FindAllString(text, -1) {
				quotes++
				for _, match := range placeholder.FindAllStringSubmatch(code, -1) {
					if isCode := code[1] >= 'a' && code[1] <= 'z'; isCode && !slices.Contains(operatorsChoices, match[1]) {
						t.Errorf("%s: %s has the placeholder %s", path, code, match[1])
					}
				}
			}
		}
		return err
	}
	for _, dir := range []string{"..", "../../profiles", "../../rootfs", "../../cmd"} {
		if err := filepath.WalkDir(dir, check); err != nil {
			t.Fatal(err)
		}
	}
	if quotes < 100 {
		t.Errorf("only %d commands and settings were found", quotes)
	}
}

func TestAListHasEachCureOnce(t *testing.T) {
	conditions := []Condition{New(DiskData, "a has data", "overwrite"), New(DiskData, "b has data", "overwrite")}
	if got := Join(conditions); got != "(1) a has data; (2) b has data: overwrite" || conditions[0].Cure == "" {
		t.Errorf("got %q of %v", got, conditions)
	}
}
