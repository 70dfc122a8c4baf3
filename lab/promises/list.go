// Package promises holds bootd to what its releases have promised: lists of its
// interface that may only grow, and frozen sites that must open whole.
// docs/lab.md says how to add to either.
package promises

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add what is new to the lists in lab/promises/list")

// Hold compares the lines that the code gives today with a list.
func Hold(t *testing.T, list string, lines []string) {
	t.Helper()
	if err := hold(filepath.Join(root(t), "lab", "promises", "list", list+".txt"), lines, *update); err != nil {
		t.Error(err)
	}
}

// hold adds nothing while a promise is broken, so that a changed line never
// stands beside its old form.
func hold(file string, lines []string, add bool) error {
	text, err := os.ReadFile(file)
	if err != nil && (!add || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	gone, unlisted := without(listed, lines), without(lines, listed)
	switch name := filepath.Base(file); {
	case len(lines) == 0:
		return fmt.Errorf("the code gave no line for %s", name)
	case len(gone) > 0:
		return fmt.Errorf("%s promises what is gone or changed: bring it back%s%s", name, marked("-", gone), marked("+", unlisted))
	case len(unlisted) == 0:
		return nil
	case !add:
		return fmt.Errorf("%s lacks these: if they are to last for good, run this test with -update%s", name, marked("+", unlisted))
	}
	all := slices.Sorted(slices.Values(append(listed, unlisted...)))
	return os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644)
}

func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

func marked(mark string, lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "\n%s %s", mark, line)
	}
	return text.String()
}

// root gives the top of the repository.
func root(t *testing.T) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working directory: %v", err)
	return ""
}
