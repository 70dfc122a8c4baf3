package condition

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	memory, image := New(Memory, "too little", "add some"), New(NoImage, "no image", "fetch one")
	for _, c := range []struct {
		conditions    []Condition
		first, joined string
	}{
		{nil, "", ""},
		{[]Condition{memory}, "too little: add some", "too little: add some"},
		{[]Condition{memory, image}, "too little: add some", "(1) too little: add some; (2) no image: fetch one"},
	} {
		if first, joined := First(c.conditions), Join(c.conditions); first != c.first || joined != c.joined {
			t.Errorf("got %q and %q, want %q and %q", first, joined, c.first, c.joined)
		}
	}
}

func TestFromKeepsAWrappedCondition(t *testing.T) {
	image := New(NoImage, "no image", "fetch one")
	if got := From(fmt.Errorf("wrapped: %w", image), File, "mend it"); got != image {
		t.Errorf("got %#v", got)
	}
	if got := From(errors.New("plain"), File, "mend it"); got != New(File, "plain", "mend it") {
		t.Errorf("got %#v", got)
	}
}

// findAll gives the sorted first groups of a pattern, in the part of a file between two marks.
func findAll(t *testing.T, file, from, to, pattern string) []string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(data), from)
	text, _, _ = strings.Cut(text, to)
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no match of %s after %q", file, pattern, from)
	}
	slices.Sort(found)
	return found
}

func declaredCodes(t *testing.T) []string {
	return findAll(t, "codes.go", "const (", "\nfunc ", `Code = "(.+)"`)
}

func TestTheManualHasOneRowForEachCode(t *testing.T) {
	rows := findAll(t, "../../docs/troubleshooting.md", "\n## Reasons\n", "\n## ", "(?m)^\\| `([^`]+)` \\|")
	if codes := declaredCodes(t); !slices.Equal(rows, codes) {
		t.Errorf("the manual has\n%q\nand the code has\n%q", rows, codes)
	}
}

func TestEachCheckAndEachCureOfTheDashboardHasACode(t *testing.T) {
	checks := findAll(t, "../../profiles/profile.go", "type Check ", "\n)", `Check = "(.+)"`)
	cures := findAll(t, "../admin/dashboard/static/js/cures.js", "const cures = {", "\n};", `(?m)^  "?([a-z-]+)"?:`)
	for _, name := range slices.Concat(checks, cures) {
		if !slices.Contains(declaredCodes(t), name) {
			t.Errorf("there is no code %q", name)
		}
	}
}
