package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImportShowsProgressAndCanBeInterrupted(t *testing.T) {
	sh, from := shell{T: t, dir: t.TempDir()}, t.TempDir()
	for _, name := range []string{"vmlinuz", "initrd.img", "install.img"} {
		if err := os.WriteFile(filepath.Join(from, name), []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	root := newRoot()
	root.SetArgs([]string{"assets", "import", "centos", from, "--dir", sh.dir})
	root.SetErr(interruptOnWrite(interrupt))
	if status := execute(ctx, root); status != 130 {
		t.Errorf("status %d", status)
	}
	sh.ok("assets list", "No images yet")

	status, _, said := sh.run("assets", "import", "centos", from)
	if sh.has(said, "install.img: checking\n", "install.img: copying\n"); status != 0 || strings.Contains(said, "\x1b") {
		t.Errorf("status %d with %q", status, said)
	}
	w := openWindow(t, 80, 10)
	sh.start(w.tty, w.tty, "assets import centos "+from)
	w.await("^KIND .*\ncentos ")
	sh.has(w.raw.String(), "vmlinuz checking [")
}

func TestASpinnerLeavesOnlyItsSteps(t *testing.T) {
	w := openWindow(t, 40, 10)
	m := newMeter(w.tty)
	stop := m.spin(t.Context(), "preparing")
	w.await(`^. preparing, \d+s$`)
	m.step("Creating manifests.")
	w.await(`^Creating manifests.\n. preparing, \d+s$`)
	stop()
	_, _ = io.WriteString(w.tty, "done\n")
	w.await("^Creating manifests.\ndone\n$")
}
