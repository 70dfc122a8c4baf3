package promises

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func TestAListOnlyGrows(t *testing.T) {
	const before = "b\nd\n"
	for name, c := range map[string]struct {
		today        string
		add          bool
		fault, after string
	}{
		"the same":          {"d b", false, "", before},
		"new":               {"b c d", false, "\n+ c", before},
		"gone":              {"b", false, "\n- d", before},
		"nothing":           {"", true, "no line", before},
		"new, with -update": {"d c b c", true, "", "b\nc\nd\n"},
		"gone all the same": {"b", true, "\n- d", before},
		"changed":           {"b e", true, "\n- d\n+ e", before},
	} {
		file := filepath.Join(t.TempDir(), "list.txt")
		must(t, os.WriteFile(file, []byte(before), 0o644))
		err := hold(file, strings.Fields(c.today), c.add)
		if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", name, err, c.fault)
		}
		if after := readFile(t, file); after != c.after {
			t.Errorf("%s: the list is %q, want %q", name, after, c.after)
		}
	}
}
