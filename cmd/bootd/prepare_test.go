package main

import (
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
	// As it is while a server runs.
	lock, err := appliance.Lock(s.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	s.ok("cluster prepare --mirror "+server.URL, "Prepared okd.example.com", "the control plane runs workloads")
	s.ok("assets list", "9.0.20250510-0")
	s.ok("check", "Problems: 0")
	s.fails("cluster prepare --no-images", "bootd cluster reset")
}
