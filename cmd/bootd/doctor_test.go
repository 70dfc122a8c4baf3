package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDoctorPrintsCauseAndCure(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", "")
	status, stdout, stderr := sh.run("doctor", "--interface", "no\x1b[2Jpe")
	sh.has(stdout, "failed   interface", "-> set `interface` in bootd.yaml", "skipped  dhcp", "because of interface", "Mend the faults")
	if status != 1 || stderr != "" || strings.Contains(stdout, "\x1b") {
		t.Errorf("status %d with %q and %q", status, stdout, stderr)
	}
}

func TestInitWritesNothingAfterAMistake(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("id", "-----BEGIN OPENSSH PRIVATE KEY-----\n")
	for _, args := range [][]string{{"--dhcp", "yes"}, {"--interface", "a b"}, {"--ssh-key", sh.dir + "/id"}, {"--ssh-key", sh.dir + "/none"}} {
		status, _, stderr := sh.run(append([]string{"init"}, args...)...)
		if _, err := os.Stat(filepath.Join(sh.dir, "bootd.yaml")); status == 0 || err == nil || !strings.Contains(stderr, args[1]) {
			t.Fatalf("%q: status %d with %q", args, status, stderr)
		}
	}
	sh.ok("init --interface nope0 --dhcp server", `warning: this box has no interface "nope0"`, "set `dhcp.range`", "bootd doctor --dir "+sh.dir)
	sh.ok("check")
}
