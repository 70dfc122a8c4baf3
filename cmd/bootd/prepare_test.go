package main

import (
	"fmt"
	"testing"

	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/mirror"
)

func TestPrepareNeedsNoServer(t *testing.T) {
	s, server := shell{T: t, dir: t.TempDir()}, mirror.New(t)
	path, err := installer.Build(t.TempDir(), server.SCOS("https://images.invalid", "", "9.0.20250510-0"))
	if err != nil {
		t.Fatal(err)
	}
	s.fails("cluster prepare", "no cluster section")
	s.write("bootd.yaml", "interface: lo\ncluster:\n  name: okd\n  base_domain: example.com\n  installer: "+path)
	s.fails("cluster prepare", "no host has the role control-plane")
	for n := range 3 {
		s.write(fmt.Sprintf("profiles/52-54-00-00-00-0%d.yaml", n), fmt.Sprintf("{role: control-plane, hostname: cp%d}", n))
	}
	// As it is while a server runs.
	lock, err := appliance.Lock(s.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	s.ok("cluster prepare --mirror "+server.URL, "Prepared okd.example.com", "the control plane runs workloads",
		"lends one of its hosts", "bootstrap, then control-plane", "Chose cp2", "cp0 (52:54:00:00:00:00) has never been seen")
	s.ok("assets list", "9.0.20250510-0")
	s.ok("check", "Problems: 0")
	s.fails("cluster prepare --no-images", "bootd cluster reset")
}

func TestCheckRefusesRolesThatMakeNoCluster(t *testing.T) {
	s := shell{T: t, dir: t.TempDir()}
	s.write("bootd.yaml", "cluster: {name: okd, base_domain: example.com}")
	assign := func(n int, profile string) { s.write(fmt.Sprintf("profiles/52-54-00-00-00-0%d.yaml", n), profile) }
	refuses := func(want ...string) {
		t.Helper()
		status, stdout, _ := s.run("check")
		if status != exitFailure {
			t.Errorf("status %d with %s", status, stdout)
		}
		s.has(stdout, want...)
	}
	assign(1, "role: control-plane")
	s.ok("check", "warning: profiles: only 1 of 3", "Problems: 0")
	assign(2, "role: control-plane")
	refuses("only 2 of 3 hosts", "give it to 1 more")
	assign(3, "role: control-plane")
	s.ok("check", "Problems: 0")
	assign(4, "{role: bootstrap, then: control-plane}")
	refuses("00-04.yaml: ", "is full without it", "`then: worker`")
	assign(4, "role: bootstrap")
	s.ok("check", "Problems: 0")
	assign(5, "role: bootstrap")
	refuses("2 hosts have the role bootstrap", "keep one")
}
