package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/ipam/probe"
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

func TestInitAsksUntilAnInterfaceIsNamed(t *testing.T) {
	links := []probe.Link{{Interface: net.Interface{Name: "eth0"}}, {Interface: net.Interface{Name: "eth1"}}}
	for typed, want := range map[string]string{"\n0\n3\neth9\n2\n": "eth1", "eth0\n": "eth0", "\n": ""} {
		o := operator{prompt: prompt{bufio.NewReader(strings.NewReader(typed)), io.Discard}}
		if got, err := o.Choose(t.Context(), links); got != want || (err != nil) != (want == "") {
			t.Errorf("%q chose %q, %v", typed, got, err)
		}
	}
}
