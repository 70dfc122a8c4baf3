package host

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func renamed(d inventory.Disk, name string) inventory.Disk {
	d.Name = name
	return d
}

func TestAPlanSaysWhatADiskHolds(t *testing.T) {
	windows := disk("sda", inventory.Data)
	windows.Partitions = []inventory.Partition{
		{Number: 1, Name: "Microsoft reserved partition"},
		{Number: 2, Filesystem: inventory.Filesystem{Type: "ntfs"}},
		{Number: 3, Filesystem: inventory.Filesystem{Type: "ntfs"}},
	}
	for want, d := range map[string]inventory.Disk{
		"NTFS, Windows":                  windows,
		`XFS "a\x1b[2J"`:                 formatted("sda", "xfs", "a\x1b[2J"),
		"data of an unknown kind":        disk("sda", inventory.Data),
		"nothing":                        disk("sda", inventory.Empty),
		"CoreOS, installed as worker w7": stamped("sda", inventory.Stamp{Role: "worker", Hostname: "w7"}),
	} {
		b := newBench(t)
		b.discover(d)
		if got := MakePlan(b.host, b.world).Disks[0]; got.Holds != want || got.Destroys != (want != "nothing") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestAnOrderCoversOnlyWhatWasShown(t *testing.T) {
	data := formatted("sdb", "ntfs", "")
	for name, c := range map[string]struct {
		before, after profiles.Disk
		disks         func(system inventory.Disk) []inventory.Disk
		refusal       string
	}{
		"the names swap": {
			before: profiles.Disk{Path: "/dev/sda"}, after: profiles.Disk{Path: "/dev/sda"}, refusal: "/dev/sda is not the disk that it was installed on",
			disks: func(system inventory.Disk) []inventory.Disk {
				return []inventory.Disk{renamed(data, "sda"), renamed(system, "sdb")}
			},
		},
		"the profile names the data disk": {
			before: profiles.Disk{Serial: "SN-sda"}, after: profiles.Disk{Serial: "SN-sdb"}, refusal: `sdb (480 GB, serial "SN-sdb") holds NTFS, and the order does not list it`,
			disks: func(system inventory.Disk) []inventory.Disk { return []inventory.Disk{system, data} },
		},
		"the install disk dies": {
			before: profiles.Disk{Auto: true}, after: profiles.Disk{MinSizeGiB: 100}, refusal: `(serial "SN-sda") is gone`,
			disks: func(inventory.Disk) []inventory.Disk { return []inventory.Disk{data} },
		},
		"the install disk holds something else": {
			before: profiles.Disk{Serial: "SN-sda"}, after: profiles.Disk{Serial: "SN-sda"}, refusal: "it held CoreOS, installed as worker w0 when",
			disks: func(inventory.Disk) []inventory.Disk { return []inventory.Disk{formatted("sda", "xfs", "")} },
		},
		"a copy of the install disk is fitted": {
			before: profiles.Disk{Auto: true}, refusal: "sdc",
			disks: func(system inventory.Disk) []inventory.Disk {
				return []inventory.Disk{system, stamped("sdc", *system.Stamp)}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(func(p *profiles.Profile) { p.Disk, p.Overwrite = c.before, true })
			stamp, _ := b.install(data)
			b.order()
			b.edit(func(p *profiles.Profile) { p.Disk = c.after })
			b.refused(b.boot(c.disks(stamped("sda", stamp))...), c.refusal)
			b.is(boot.StateHeld, c.refusal)
		})
	}
}

func TestAnOrderFollowsItsDiskThroughANewName(t *testing.T) {
	b, data := newBench(t), formatted("sdb", "ntfs", "")
	b.edit(func(p *profiles.Profile) { p.Disk.Auto = true })
	stamp, _ := b.install(data)
	b.edit(func(p *profiles.Profile) { p.Disk.Auto = false })
	b.order()
	if got := b.goAhead(b.boot(renamed(data, "sda"), renamed(stamped("sda", stamp), "sdb"))); got.Disk != "/dev/sdb" || len(got.Wipe) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAnOrderTellsFilesystemsAndDisksWithoutSerialsApart(t *testing.T) {
	anonymous := func(port, uuid string) inventory.Disk {
		d := formatted("vda", "xfs", "")
		d.Serial, d.Links, d.Filesystem.UUID = "", []string{"/dev/disk/by-path/" + port}, uuid
		return d
	}
	b := newBench(t)
	b.discover(anonymous("one", "first"))
	b.order()
	b.refused(b.boot(anonymous("two", "first")), "does not list it")
	b.refused(b.boot(anonymous("one", "second")), "not the one that it held")
	b.goAhead(b.boot(anonymous("one", "first")))
}

func TestNoOrderFallsOnTheDataDiskThatIsLeft(t *testing.T) {
	data := formatted("sdb", "xfs", "")
	for name, prepare := range map[string]func(*bench){
		"adopted": func(b *bench) {
			b.edit(func(p *profiles.Profile) { p.Adopt = true })
			b.discover(disk("sda", inventory.CoreOS), data)
		},
		"adopted, and its disk was never noted": func(b *bench) { b.host.Installed = &Install{Adopted: true} },
		"installed": func(b *bench) {
			b.edit(func(p *profiles.Profile) { p.Disk.Auto = true })
			b.install(data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			prepare(b)
			b.edit(func(p *profiles.Profile) { p.Disk, p.Overwrite = profiles.Disk{MinSizeGiB: 100}, true })
			b.discover(data)
			b.is(boot.StateInstalled, "its install is gone")
			if plan := b.order(); plan.Destroys() {
				t.Errorf("the order lists %+v", plan.Disks)
			}
			b.refused(b.boot(data), "write `disk: {serial: \"SN-sdb\"}`")
			b.edit(func(p *profiles.Profile) { p.Disk = profiles.Disk{Serial: "SN-sdb"} })
			b.refused(b.boot(data), "does not list it")
			b.order()
			b.goAhead(b.boot(data))
		})
	}
}

func TestAnotherMachineWithTheHostsNICGoesBackToItsDisk(t *testing.T) {
	b := newBench(t)
	stamp, _ := b.install()
	theirs := stamped("sdx", inventory.Stamp{InstallID: "b", Hostname: "b1", ClusterID: "ours", Issued: epoch})
	for range 2 {
		b.order()
		b.refused(b.boot(theirs), `another machine, installed as "b1"`)
		if status := b.is(boot.StateInstalled, "waits to be confirmed", "another machine"); status.Hostname != "w0" {
			t.Errorf("the host has become %s", status.Hostname)
		}
	}
	b.order()
	b.goAhead(b.boot(stamped("sda", stamp)))
}

func TestAnOrderIsForOneMachine(t *testing.T) {
	for name, c := range map[string]struct {
		ordered, booted inventory.System
		same            bool
	}{
		"serials":                {inventory.System{Serial: "A"}, inventory.System{Serial: "B"}, false},
		"blades with one serial": {inventory.System{Serial: "A", UUID: "1a"}, inventory.System{Serial: "A", UUID: "2a"}, false},
		"upper case":             {inventory.System{UUID: "1a"}, inventory.System{UUID: "1A"}, true},
		"a placeholder":          {inventory.System{Serial: "A"}, inventory.System{Serial: "To Be Filled By O.E.M."}, true},
		"a UUID of zeros":        {inventory.System{UUID: "1a"}, inventory.System{UUID: "00000000-0000-0000-0000-000000000000"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			b, data := newBench(t), disk("sda", inventory.Data)
			seen := hardware("discovery", data)
			seen.System = c.ordered
			b.step(Scraped{Inventory: seen})
			b.order()
			g := b.boot(data)
			g.Inventory.System = c.booted
			if c.same {
				b.goAhead(g)
			} else {
				b.refused(g, "the order is for another machine")
			}
		})
	}
}

func TestAnOrderWithNoInventoryCoversItsOwnInstallAndEmptyDisks(t *testing.T) {
	stamp := func(hostname, cluster string) inventory.Stamp {
		return inventory.Stamp{InstallID: "old", Hostname: hostname, ClusterID: cluster, Issued: epoch.Add(-time.Hour)}
	}
	own := stamped("sda", stamp("w0", "ours"))
	for name, c := range map[string]struct {
		disks   []inventory.Disk
		covered bool
	}{
		"its own":           {[]inventory.Disk{own, disk("sdb", inventory.Data)}, true},
		"empty":             {[]inventory.Disk{disk("sda", inventory.Empty)}, true},
		"another host's":    {[]inventory.Disk{stamped("sda", stamp("w1", "ours"))}, false},
		"another cluster's": {[]inventory.Disk{stamped("sda", stamp("w0", "theirs"))}, false},
		"a copy beside it":  {[]inventory.Disk{own, stamped("sdb", *own.Stamp)}, false},
		"CoreOS":            {[]inventory.Disk{disk("sda", inventory.CoreOS)}, false},
		"data":              {[]inventory.Disk{disk("sda", inventory.Data)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
			b.order()
			if c.covered {
				b.goAhead(b.boot(c.disks...))
			} else {
				b.refused(b.boot(c.disks...), "covers only the host's own install")
			}
		})
	}
}

func TestAnOrderWithoutItsWitnessAllowsNothing(t *testing.T) {
	b := newBench(t)
	stamp, _ := b.install()
	b.order()
	g := b.boot(stamped("sda", stamp))
	b.host = rolledBack(b.host, Host{})
	b.is(boot.StateInstalled, "waits to be confirmed", "bootd reinstall")
	b.refused(g, "installed already")
	b.order()
	b.goAhead(b.boot(stamped("sda", stamp)))
}

func TestThePathsOfOneLUNAreOneDisk(t *testing.T) {
	path := func(d inventory.Disk, transport string) inventory.Disk {
		d.Serial, d.WWN, d.Transport = "LUN", "0x600a0980", transport
		return d
	}
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.WWN = "0x600a0980" })
	b.refused(b.boot(path(disk("sda", inventory.Empty), "sata"), path(disk("sdb", inventory.Empty), "sata")), "several disks match")
	g := b.boot(path(disk("sda", inventory.Unknown), "fc"), path(disk("sdb", inventory.Empty), "fc"), path(disk("sdc", inventory.Empty), "fc"))
	answer := b.goAhead(g)
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{OK: true}})
	if got := actions(b.order()); answer.Disk != "/dev/sdb" || got != "sda install" {
		t.Errorf("it was installed to %s, and the next plan is %q", answer.Disk, got)
	}
	if again := b.goAhead(b.boot(path(stamped("sdb", answer.Stamp), "fc"), path(stamped("sda", answer.Stamp), "fc"))); len(again.Wipe) > 0 {
		t.Errorf("got %+v", again)
	}
}

func TestNoGoAheadWithoutTheRightConfig(t *testing.T) {
	b, empty := newBench(t), disk("sda", inventory.Empty)
	for _, spoil := range []func(*Config){func(c *Config) { c.Outdated = true }, func(c *Config) { c.Hash[0]++ }} {
		g := b.boot(empty)
		spoil(&g.Config)
		if out := b.step(g); out.GoAhead != nil || !out.Retry {
			t.Errorf("got %+v", out)
		}
	}
	g := b.boot(empty)
	g.Config.JSON, g.Config.Err = nil, errors.New("two files clash")
	b.refused(g, "two files clash")
	b.discover(empty)
	b.is(boot.StateHeld, "two files clash")
	b.edit(func(p *profiles.Profile) { p.Hostname = "mended" })
	b.goAhead(b.boot(empty))
}

func TestWhichFilesDestroyDataUnasked(t *testing.T) {
	overwrite := func(p *profiles.Profile) { p.Overwrite = true }
	for name, c := range map[string]struct {
		edit     func(*profiles.Profile)
		contents inventory.Contents
		want     bool
	}{
		"overwrite on data":          {overwrite, inventory.Data, true},
		"overwrite, never seen":      {overwrite, "", true},
		"overwrite on an empty disk": {overwrite, inventory.Empty, false},
		"overwrite on CoreOS":        {overwrite, inventory.CoreOS, false},
		"overwrite, disks undecided": {func(p *profiles.Profile) { p.Overwrite, p.Disk.Mirror = true, true }, inventory.Data, true},
		"no overwrite":               {func(*profiles.Profile) {}, inventory.Data, false},
		"a script at every boot":     {always, inventory.Data, true},
		"a script on an order":       {withScript, inventory.Data, false},
	} {
		b := newBench(t)
		if c.contents != "" {
			b.discover(disk("sda", c.contents))
		}
		b.edit(c.edit)
		if got := Endangered(b.host, b.world); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnInstallThatIsStillThereIsNotCalledGone(t *testing.T) {
	b := newBench(t)
	stamp, _ := b.install()
	b.discover(disk("sda", inventory.Empty))
	b.is(boot.StateInstalled, "its install is gone")
	b.discover(stamped("sda", stamp))
	if reason := condition.Join(b.is(boot.StateInstalled).Reasons); strings.Contains(reason, "gone") {
		t.Errorf("got %q", reason)
	}
}

func TestOverwriteDoesNotGoByANameThatCanSwap(t *testing.T) {
	b, ceph := newBench(t), formatted("sda", "ceph_bluestore", "")
	b.edit(func(p *profiles.Profile) { p.Disk.Path, p.Overwrite = "/dev/sda", true })
	b.refused(b.boot(ceph, disk("sdb", inventory.Empty)), "can be another disk at any boot")
	b.goAhead(b.boot(ceph))
}

func TestAConfirmedSaveReachesOnlyWhatItShowed(t *testing.T) {
	b, shown := newBench(t), formatted("sda", "xfs", "")
	b.discover(shown)
	b.edit(func(p *profiles.Profile) { p.Overwrite = true })
	b.step(Confirm{MakePlan(b.host, b.world)})
	b.refused(b.boot(formatted("sdb", "ntfs", "")), "not what was confirmed")
	b.goAhead(b.boot(shown))
}

func TestAnOpenOrderDoesNotHideWhatASaveWouldDestroy(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
	b.discover(disk("sda", inventory.Data), disk("sdb", inventory.Data))
	b.order()
	b.edit(func(p *profiles.Profile) { p.Disk.Serial, p.Overwrite = "SN-sdb", true })
	if !Endangered(b.host, b.world) {
		t.Error("the save would not ask, and sdb is lost once the order ends")
	}
}

func TestAnotherMachineIsTurnedAwayInDiscoveryToo(t *testing.T) {
	b := newBench(t)
	b.install()
	b.order()
	b.world.Holds = siteLacks("no Ignition files")
	for range 2 {
		b.discover(stamped("sdx", inventory.Stamp{InstallID: "b", Hostname: "b1", ClusterID: "ours"}))
		if status := b.is(boot.StateInstalled, "another machine"); status.Hostname != "w0" {
			t.Errorf("the host has become %s", status.Hostname)
		}
	}
}

func TestABootHasOneGoAheadWhateverIsOrderedMeanwhile(t *testing.T) {
	b := newBench(t)
	g := b.boot(disk("sda", inventory.Empty))
	b.goAhead(g)
	b.order()
	g.Ticket = b.host.NextTicket(b.world)
	b.refused(g, "has had its go-ahead")
}
