package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

func TestAHomeLabPCGetsAllOfItsReasonsAtOnce(t *testing.T) {
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	for _, name := range []string{"assets/scos", "cluster/master.ign"} {
		if err := os.RemoveAll(filepath.Join(site.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	site.Start()
	m := site.NewMachine()
	m.Hardware.MemoryBytes = 8 << 30
	m.Hardware.Disks = []inventory.Disk{
		{Name: "sda", Serial: "SSD", SizeBytes: 500e9, Contents: inventory.Data, Partitions: []inventory.Partition{{Number: 1, Name: "Microsoft reserved partition"}}},
		{Name: "sdb", Serial: "HDD", SizeBytes: 2000e9, Contents: inventory.Data, Filesystem: inventory.Filesystem{Type: "ntfs", Label: "Games"}},
	}
	m.Discover()
	sh.ok("hosts --json", `"reasons": []`)

	const profile = "role: control-plane\nhostname: cp0\n"
	m.Drop(profile, boot.StateHeld)
	var hosts []struct {
		Reason  string
		Reasons []condition.Condition
	}
	if err := json.Unmarshal([]byte(sh.ok("hosts --json")), &hosts); err != nil {
		t.Fatal(err)
	}
	reasons := hosts[0].Reasons
	var codes []condition.Code
	for _, reason := range reasons {
		codes = append(codes, reason.Code)
		sh.ok("show cp0", reason.String())
		sh.ok("plan", "It is held: "+reason.String())
		sh.has(m.Announce().Reason, reason.String())
	}
	want := []condition.Code{condition.NoImage, condition.ClusterFiles, condition.Memory, condition.DiskChoice, condition.DiskData}
	if !slices.Equal(codes, want) || hosts[0].Reason != reasons[0].String() {
		t.Fatalf("got %+v, want the codes %q", hosts[0], want)
	}
	sh.ok("hosts", reasons[0].String()+" (and 4 more")

	// The cures, with the profile's lines pasted from them.
	site.Import(assets.SCOS, "scos-9.0.1-0-live-kernel.x86_64", "scos-9.0.1-0-live-initramfs.x86_64.img", "scos-9.0.1-0-live-rootfs.x86_64.img")
	site.Write("cluster/master.ign", `{"ignition":{"version":"3.2.0"}}`)
	m.Hardware.MemoryBytes = 16 << 30
	m.Discover()
	line := func(c condition.Condition) string {
		return regexp.MustCompile("`(.+?)`").FindStringSubmatch(c.Cure)[1] + "\n"
	}
	if d := m.Drop(profile+line(reasons[3])+line(reasons[4]), boot.StatePending); len(d.Reasons) > 0 {
		t.Errorf("it still has %+v", d.Reasons)
	}
}
