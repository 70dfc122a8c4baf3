package site

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, ".gitignore")
	const rules = "# a\n*.key\n!open.key\n/bootd.yaml\nprivate/\n!profiles/private/a\nprofiles/**/x?\nmanifests/all/**\n/b\\[m]c\n[!a]z\n"
	if err := os.WriteFile(file, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{
		"profiles/a.key", "profiles/open.key", "bootd.yaml", "profiles/bootd.yaml", "profiles/private", "profiles/private/a", "profiles/x1",
		"profiles/a/b/x1", "manifests/x1", "manifests/all", "manifests/all/a/b", "b[m]c", "bmc", "az", "bz", "# a",
	} {
		byGit := exec.Command("git", "-C", dir, "check-ignore", "-q", name).Run() == nil
		if got := readIgnoreRules(file).match(name); got != byGit {
			t.Errorf("%s: ignored is %v, and git says %v", name, got, byGit)
		}
	}
}
