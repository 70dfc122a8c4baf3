package prepare

import (
	"os"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

func TestOneControlPlaneBootstrapsInPlaceUnlessThereIsABootstrapHost(t *testing.T) {
	r := newRig(t, "interface: lo\ncluster: {name: okd, base_domain: example.com, control_planes: 1}")
	r.noImages = true
	r.write("profiles/52-54-00-aa-bb-01.yaml", "{role: control-plane, ip: 127.0.0.11}")
	r.write("profiles/52-54-00-aa-bb-02.yaml", "{role: worker, ip: 127.0.0.21}")
	r.ok()
	r.has(r.read("cluster/"+copyName), "installationDisk: "+boot.InstallDevice, "replicas: 0")
	if c := site.Load(r.dir, &config.Config{}).Cluster; c.InPlace == nil || c.Expires.IsZero() || !c.HasConfig(boot.RoleWorker) {
		t.Errorf("%d files that expire at %v, and %d roles", len(c.InPlace), c.Expires, len(c.Ignition))
	}

	r.must(os.RemoveAll(r.path("cluster")))
	r.write(configName, "baseDomain: example.com\nmetadata: {name: okd}\ncontrolPlane: {replicas: 1}\n")
	r.fails("bootstrapInPlace")

	r.must(os.Remove(r.path(configName)))
	r.write("profiles/52-54-00-aa-bb-03.yaml", "{role: bootstrap, ip: 127.0.0.10}")
	r.ok()
	if c := site.Load(r.dir, &config.Config{}).Cluster; c.InPlace != nil || len(c.Ignition) != 3 {
		t.Errorf("%d files, and %d roles", len(c.InPlace), len(c.Ignition))
	}
}
