package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

// tab gives what a shell is offered at the end of a line, and cobra's directive.
func (s shell) tab(line string) string {
	s.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetArgs(slices.Concat([]string{"__complete", "--dir", s.dir}, strings.Split(line, " ")))
	root.SetOut(&out)
	root.SetErr(io.Discard)
	if status := execute(s.Context(), root); status != 0 {
		s.Errorf("%s: status %d", line, status)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestCompletion(t *testing.T) {
	sh, site := serving(t)
	for _, name := range []string{"gpu.yaml", "gpu.bu", "all.yaml", "master.yaml", "$(id).yaml", ".gpu.yaml.swp"} {
		site.Write("profiles/groups/"+name, "")
	}
	site.NewMachine().Drop("role: worker\nhostname: w0\n", boot.StatePending)
	site.NewMachine().Discover()
	const nothingElse, files, directories = ":4", ":0", ":16"
	for line, want := range map[string]string{
		"show ":                     "w0 52:54:00:aa:bb:01 52:54:00:aa:bb:02 " + nothingElse,
		"show w0 ":                  nothingElse,
		"events w":                  "w0 " + nothingElse,
		"power o":                   "on off " + nothingElse,
		"power on w":                "w0 " + nothingElse,
		"assign w":                  "w0 " + nothingElse,
		"assign x w":                "w0 worker " + nothingElse,
		"assign w0 x w":             "worker " + nothingElse,
		"assign w0 --role c":        "control-plane " + nothingElse,
		"assign w0 --group ":        "gpu " + nothingElse,
		"replace w0 52:54:00:aa:bb": "52:54:00:aa:bb:01 52:54:00:aa:bb:02 " + nothingElse,
		"assets fetch ":             "scos centos " + nothingElse,
		"assets import scos ":       directories,
		"export bind ":              nothingElse,
		"import csv ":               files,
		"cluster gather --key ":     files,
	} {
		if got := sh.tab(line); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
	sh.has(" "+sh.tab("serve --interface l"), " lo ")
	site.Stop()
	if got := sh.tab("show "); got != nothingElse {
		t.Errorf("with no bootd: %q", got)
	}
}

func TestOnlyPlainWordsReachTheShell(t *testing.T) {
	hostile := []string{"$(id)", "a`id`", "a;id", "a b", "a\nb", "a\n", "a\tb", "-rf", "a*", "a\x1b[2J", "a'b", "_activeHelp_", ":0", ""}
	if got, _ := offer(append(hostile, "cp0.okd"), ""); !slices.Equal(got, []string{"cp0.okd"}) {
		t.Errorf("offered %q", got)
	}
}
