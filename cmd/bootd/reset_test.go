package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

func TestResetAsksArchivesAndOrdersThisClustersHostsAlone(t *testing.T) {
	sh, site := serving(t)
	ours, theirs := site.NewMachine(), site.NewMachine()
	ours.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	ours.Install()
	theirs.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: "x", Role: "worker", ClusterID: "theirs"}
	theirs.Discover()
	theirs.Drop("role: worker\n", boot.StateInstalled)

	if status, _, asked := sh.run("cluster", "reset"); status != 1 || !strings.Contains(asked, "w0") || ours.Detail().Order != nil {
		t.Fatalf("status %d after %q", status, asked)
	}
	sh.ok("cluster reset --yes", "Reinstalls ordered: 1")
	ours.Await(boot.StateHeld, "cluster prepare")
	sh.fails("cluster reset --yes", "nothing to reset")
	archived, _ := filepath.Glob(filepath.Join(site.Dir, "cluster-archive", "*", "worker.ign"))
	if len(archived) != 1 || theirs.Detail().Order != nil {
		t.Fatalf("archived %v; the other cluster's host has the order %v", archived, theirs.Detail().Order)
	}

	config, _ := os.ReadFile(archived[0])
	site.Write("cluster/metadata.json", `{"clusterID":"next"}`)
	site.Write("cluster/worker.ign", string(config))
	site.Skip(time.Minute)
	site.Eventually("bootd tries to restart it", func() bool {
		return slices.ContainsFunc(ours.Detail().Timeline, func(e timeline.Entry) bool { return e.Kind == timeline.KindPower })
	})
	ours.Install()
	if id := ours.Detail().Install.ClusterID; id != "next" {
		t.Errorf("installed for %q", id)
	}
}
