package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra/doc"
)

// The packages get their man pages from this test, so that bootd does not link
// a Markdown renderer.
var manDir = flag.String("man", "", "keep the man pages in this `directory`")

// indented finds the lines of a help text that must not be refilled.
var indented = regexp.MustCompile(`(?m)(^  .*\n)+`)

func writeManual(dir string) error {
	sections, err := os.ReadFile("../../packaging/manual.md")
	if err != nil {
		return err
	}
	root := newRoot()
	root.DisableAutoGenTag = true
	for _, cmd := range everyCommand(root) {
		cmd.Long = indented.ReplaceAllString(cmd.Long, "\n```\n$0```\n\n")
	}
	root.Long += "\n\n" + string(sections) + "\n# EXIT STATUS\n"
	for _, code := range exitCodes {
		root.Long += fmt.Sprintf("\n**%s**\n: %s\n", code[0].text, code[1].text)
	}
	return doc.GenManTree(root, &doc.GenManHeader{Source: "bootd", Manual: "User Commands"}, dir)
}

func TestManual(t *testing.T) {
	t.Setenv("BOOTD_DIR", "")
	sh := shell{T: t, dir: cmp.Or(*manDir, t.TempDir())}
	if err := writeManual(sh.dir); err != nil {
		t.Fatal(err)
	}
	for _, cmd := range everyCommand(newRoot()) {
		page, err := os.ReadFile(filepath.Join(sh.dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if err != nil {
			t.Fatal(err)
		}
		sh.has(string(page), ".SH EXAMPLE", defaultDir)
		sh.has(string(page), strings.Split(cmd.Example, "\n")...)
		if !cmd.HasParent() {
			sh.has(string(page), "BOOTD_ADMIN_TOKEN", "bootd.yaml", `\fB130\fP`, "bootd-reinstall(1)")
		}
	}
}
