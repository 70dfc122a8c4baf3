//go:build real

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bootd/bootd/boot"
)

// The test binary is bootd when a shell runs it under that name.
func init() {
	if filepath.Base(os.Args[0]) == "bootd" {
		main()
	}
}

func TestTabInRealBash(t *testing.T) {
	sh, site := servingAlone(t)
	site.NewMachine().Drop("role: worker\nhostname: rack1-w0\n", boot.StatePending)
	self, err := os.Executable()
	bin := t.TempDir()
	if err != nil || os.Symlink(self, filepath.Join(bin, "bootd")) != nil {
		t.Fatalf("cannot link to %s: %v", self, err)
	}
	sh.write("bashrc", "source /usr/share/bash-completion/bash_completion && source <(bootd completion bash) && PS1='ready> '\n")
	w := openWindow(t, 200, 50)
	bash := exec.Command("bash", "--noprofile", "--rcfile", filepath.Join(sh.dir, "bashrc"), "-i")
	bash.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "BOOTD_DIR="+sh.dir, "HOME="+bin)
	bash.Stdin, bash.Stdout, bash.Stderr = w.tty, w.tty, w.tty
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := bash.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = bash.Process.Kill()
		_ = bash.Wait()
	}()
	press := func(keys, want string) {
		t.Helper()
		before := len(w.raw.String())
		_, _ = io.WriteString(w.keyboard, keys)
		awaitText(t, func() string { return w.raw.String()[before:] }, want)
	}
	awaitText(t, w.raw.String, "ready> ")
	press("bootd sho\track\t\n", `(?s)Hostname +rack1-w0.*ready> `)
	// bash breaks words at colons.
	press("bootd assign 52:54:\tcontr\t\n", `(?s)Wrote profiles/52-54-00-aa-bb-01.yaml.*ready> `)
	sh.ok("show rack1-w0", "control-plane")

	site.Stop()
	press("bootd show rack\t#end", "#end")
	if raw := w.raw.String(); !strings.HasSuffix(strings.ReplaceAll(raw, "\a", ""), "bootd show rack#end") {
		t.Errorf("Tab was not silent: %q", raw)
	}
}
