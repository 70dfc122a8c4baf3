package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/lab/mirror"
)

func TestFetchBothKinds(t *testing.T) {
	server, s := mirror.New(t), shell{T: t, dir: t.TempDir()}
	server.Put("/stream.json", server.SCOS(server.URL, "", "9.0.1-0"))
	server.CentOS("aarch64", 100)
	command := "assets fetch --arch x86_64 --arch arm64,aarch64 --stream " + server.URL + "/stream.json --tree " + server.CentOS("x86_64", 100)
	if out := s.ok(command, "9.0.1-0", "9-100", "aarch64"); strings.Count(out, "\n") != 5 || out != s.ok(command) {
		t.Error(out)
	}
	if got := server.Requests(); len(got) != 15+3 {
		t.Errorf("the second run needs only the three lists: %v", got)
	}
	s.ok("assets list", "9.0.1-0", "9-100")
}

func TestFetchFindsTheStream(t *testing.T) {
	server, s := mirror.New(t), shell{T: t, dir: t.TempDir()}
	t.Setenv("PATH", s.dir)
	s.fails("assets fetch scos", "not on PATH", "--stream")

	s.stdin = string(server.SCOS(server.URL, "", "10.0.1-0"))
	s.ok("assets fetch scos --stream - --json", `"build": "10.0.1-0"`)

	s.write("stream.json", string(server.SCOS(server.URL, "/cache", "9.0.1-0")))
	status, _, said := s.run("assets", "fetch", "scos", "--stream", filepath.Join(s.dir, "stream.json"), "--mirror", server.URL+"/cache")
	if s.has(said, "0.1 MB, verified", "x86_64 hosts install build 10.0.1-0, the highest", "install.build"); status != 0 || strings.ContainsAny(said, "\r\x1b") {
		t.Errorf("status %d: %q", status, said)
	}

	if err := os.Mkdir(filepath.Join(s.dir, "cluster"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ settings, prepared, want string }{
		{"", "", ""},
		{"", "10.0.1-0", ""},
		{"", "9.0.1-0", "install build 9.0.1-0, that of the cluster's release. Nothing uses 10.0.1-0."},
		{"", "9.0.7-0", "are held until there is build 9.0.7-0, that of the cluster's release."},
		{"install: {build: 9.0.1-0}", "10.0.1-0", "install build 9.0.1-0, which `install.build` names. To install 10.0.1-0"},
		{"install: {build: 9.0.7-0}", "", "are held until there is build 9.0.7-0, which `install.build` names."},
		{"install: {build: 10.0.1-0}\nmisspelt: 1", "9.0.1-0", ""},
		{"install: {build: 10.0.1-0}", "9.0.1-0", ""},
	} {
		s.write("bootd.yaml", c.settings)
		s.write("cluster/build", c.prepared)
		status, _, said := s.run("assets", "fetch", "scos", "--stream", "-")
		if _, got, _ := strings.Cut(said, "x86_64 hosts "); status != 0 || !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("with %q and cluster/build %q: status %d: %s", c.settings, c.prepared, status, said)
		}
	}

	installer := func(script string) {
		if err := os.WriteFile(filepath.Join(s.dir, "openshift-install"), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	installer(`[ "$*" = "coreos print-stream-json" ] && echo '` + string(server.SCOS(server.URL, "", "9.0.2-0")) + "'")
	s.ok("assets fetch scos", "9.0.2-0")
	installer("echo usage >&2; echo unknown command >&2; exit 1")
	s.fails("assets fetch scos", "unknown command", "--stream")
}

func TestFetchRefusesBadInput(t *testing.T) {
	server := mirror.New(t)
	s := shell{T: t, dir: t.TempDir(), stdin: string(server.SCOS(server.URL, "", "9.0.1-0"))}
	for args, want := range map[string]string{
		"fcos":                                 "use scos or centos",
		"scos --arch s390x":                    "unknown architecture",
		"scos --tree " + server.URL:            "--tree for centos",
		"scos --stream nowhere.json":           "no such file",
		"scos --stream " + server.URL + "/x":   "404",
		"scos --stream - --mirror cache:8080/": "the mirror is not a usable URL",
		"centos --tree /mnt/centos":            "the tree is not a usable URL",
	} {
		s.fails("assets fetch "+args, want)
	}
}

func TestMeter(t *testing.T) {
	feed := func(columns func() int) string {
		var out strings.Builder
		now := time.Unix(1, 0)
		m := &meter{w: &out, columns: columns, now: func() time.Time { return now }}
		for done := int64(0); done <= 1e9; done += 1e6 {
			m.update(assets.Progress{Name: "scos-rootfs.img", Done: done, Total: 1e9})
			now = now.Add(redrawEvery / 500)
		}
		m.update(assets.Progress{Name: "scos-rootfs.img", Done: 1e9, Total: 1e9, Verified: true})
		return out.String()
	}
	const end = "scos-rootfs.img: 1000.0 MB, verified\n"
	if got := feed(nil); strings.Count(got, "\n") != 5 || !strings.HasSuffix(got, ": 75% of 1000.0 MB\n"+end) {
		t.Errorf("a log got %q", got)
	}
	want := []string{"", "ootfs.img [                    ]   0% of 1000.0 MB", "ootfs.img [==========          ]  50% of 1000.0 MB", "ootfs.img [====================] 100% of 1000.0 MB", end}
	if got := feed(func() int { return 51 }); got != strings.Join(want, eraseLine) {
		t.Errorf("a terminal got %q", got)
	}
	if got := bar(assets.Progress{Name: "f", Done: 2e6}, 4); got != " 2." {
		t.Errorf("a narrow terminal got %q", got)
	}
}
