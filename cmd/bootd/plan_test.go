package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

func TestPlanAndThePromptShowTheSameDisks(t *testing.T) {
	sh, site := serving(t)
	sh.ok("plan", "No host is to be installed")
	m := site.NewMachine()
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Hardware.Disks[0].Model = "Evil\x1b[2J"
	m.Hardware.Disks[0].Partitions = []inventory.Partition{{Number: 1, Name: "Microsoft reserved partition"}, {Number: 2, Filesystem: inventory.Filesystem{Type: "ntfs"}}}
	m.Discover()
	sh.fails("plan "+m.MAC.String(), "no role to install")
	m.Drop("role: worker\nhostname: w0\n", boot.StateHeld)
	disk := []string{`vda: 480 GB, Evil\x1b[2J, serial DISK1`, "NTFS, Windows", "erased, and CoreOS is installed on it"}
	sh.has(sh.ok("plan", disk...), "It is held: vda")

	sh.stdin = "no\n"
	_, _, asked := sh.run("reinstall", "w0")
	if sh.has(asked, disk...); m.Detail().Ordered {
		t.Error("no was taken for yes")
	}
	sh.ok("reinstall w0 --yes", disk...)
	sh.ok("show w0", "The order covers", "NTFS, Windows")
	m.Install()
	sh.ok("plan", "Left alone until `bootd reinstall`: 1 host")
	sh.ok("plan w0", "stays as it is", "CoreOS, installed as worker w0")
}

func TestAssignAndReplaceOnATerminalAskBeforeDataIsLost(t *testing.T) {
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	site.Start()
	site.Write("profiles/groups/scratch.yaml", "role: worker\noverwrite: true\n")
	m := site.NewMachine()
	m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Filesystem.Type = inventory.Data, "xfs"
	m.Discover()
	run := func(answer string, args ...string) string {
		window := openWindow(t, 200, 50)
		fmt.Fprintln(window.keyboard, answer)
		var output strings.Builder
		root := newRoot()
		root.SetArgs(append(args, "--dir", sh.dir))
		root.SetIn(window.tty)
		root.SetOut(&output)
		root.SetErr(&output)
		execute(t.Context(), root)
		return output.String()
	}
	sh.has(run("no", "assign", m.MAC.String(), "--group", "scratch"), "XFS", "nothing was saved")
	if file := m.Detail().Profile; file != "" {
		t.Fatalf("%s was written", file)
	}
	sh.has(run("no", "assign", m.MAC.String(), "worker"), "Wrote", "is held")
	sh.has(run("yes", "assign", m.MAC.String(), "--group", "scratch"), "XFS", "Wrote", "is pending")

	next := site.NewMachine()
	next.Hardware.Disks[0].Contents, next.Hardware.Disks[0].Filesystem.Type = inventory.Data, "ntfs"
	next.Discover()
	sh.has(run("no", "replace", m.MAC.String(), next.MAC.String()), "NTFS", "nothing was saved")
	sh.has(run("yes", "replace", m.MAC.String(), next.MAC.String()), "NTFS", "is pending")
}
