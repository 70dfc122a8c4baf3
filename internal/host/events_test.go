package host

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func withScript(p *profiles.Profile) { p.Script = "#!ipxe\n" }

func always(p *profiles.Profile) { p.Script, p.BootAlways = "#!ipxe\n", true }

func (b *bench) launches(want bool) {
	b.Helper()
	if out := b.step(Launch{Hash: b.world.Hash}); (out.Refusal == "") != want {
		b.Fatalf("the launch gave %+v", out)
	}
}

func TestOwnScriptNeedsAnOrderThatOnlyABareMachineGets(t *testing.T) {
	b, empty := newBench(t), disk("sda", inventory.Empty)
	b.step(Scraped{Inventory: hardware("long ago", empty)})
	b.edit(withScript)
	for _, disks := range [][]inventory.Disk{nil, {empty, disk("sdb", inventory.Data)}, {disk("sda", inventory.Unknown)}} {
		b.is(boot.StateHeld, "bootd reinstall")
		b.launches(false)
		b.step(Scraped{Inventory: hardware("d", disks...)})
	}
	b.step(Scraped{Inventory: hardware("d", empty)})
	b.is(boot.StatePending)
	b.refused(b.boot(empty), "no longer has a role to install")
	b.launches(true)
	b.is(boot.StateInstalled)
	b.launches(false)
	b.step(Scraped{Inventory: hardware("again", empty)})
	b.launches(false)
	b.order()
	b.launches(false)
	b.discover(empty)
	b.launches(true)
	b.launches(false)
}

func TestDiscoverysOrderIsForThatScriptAndThoseDisksAlone(t *testing.T) {
	for name, change := range map[string]func(*bench){
		"the script goes": func(b *bench) { b.edit(func(p *profiles.Profile) { p.Script = "" }) },
		"data appears":    func(b *bench) { b.step(Scraped{Inventory: hardware("d", disk("sda", inventory.Data))}) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(withScript)
			b.step(Scraped{Inventory: hardware("d", disk("sda", inventory.Empty))})
			change(b)
			b.launches(false)
			b.refused(b.boot(disk("sda", inventory.CoreOS)), "")
		})
	}
}

func TestBootAlwaysDoesNotReachAnInstallWithoutAnOrder(t *testing.T) {
	b := newBench(t)
	stamp, _ := b.install()
	b.edit(always)
	b.is(boot.StateInstalled)
	b.launches(false)
	b.order()
	b.discover(stamped("sda", stamp))
	for range 3 {
		b.launches(true)
		b.is(boot.StatePending, "every network boot")
	}

	// The box restarts, and the script has left the old install where it was.
	b.host = rolledBack(b.host, Host{})
	b.launches(false)
	b.discover(stamped("sda", stamp))
	b.launches(true)
}

func TestBootAlwaysLooksAtAMachineThatItDoesNotKnow(t *testing.T) {
	for name, c := range map[string]struct {
		disks []inventory.Disk
		state boot.State
	}{
		"no disk":         {nil, boot.StatePending},
		"data":            {[]inventory.Disk{disk("sda", inventory.Data)}, boot.StatePending},
		"a stamp":         {[]inventory.Disk{stamped("sda", inventory.Stamp{InstallID: "i", ClusterID: "ours"})}, boot.StateInstalled},
		"CoreOS":          {[]inventory.Disk{disk("sda", inventory.CoreOS)}, boot.StateHeld},
		"a disk not read": {[]inventory.Disk{disk("sda", inventory.Unknown)}, boot.StateHeld},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(always)
			if !b.is(boot.StatePending).Inspect {
				t.Error("it is not sent to discovery")
			}
			b.launches(false)
			b.discover(c.disks...)
			b.is(c.state)
			b.launches(c.state == boot.StatePending)
		})
	}
}

func TestBootAlwaysLooksAgainAfterASpellWithoutIt(t *testing.T) {
	b := newBench(t)
	b.edit(always)
	b.discover()
	b.edit(func(p *profiles.Profile) { p.Role = boot.RoleIgnore })
	b.step(Review{})
	b.edit(func(p *profiles.Profile) { p.Role = boot.RoleWorker })
	b.launches(false)
}

func TestAScriptsOrderIsForTheDisksThatDiscoveryHasJustSeen(t *testing.T) {
	b, data := newBench(t), disk("sda", inventory.Data)
	b.edit(withScript)
	b.discover(data)
	b.order()
	b.discover(data, disk("sdb", inventory.Data))
	b.is(boot.StateHeld, "sdb", "the order does not list it")
	b.launches(false)
	b.discover(data)
	b.world.Now = b.world.Now.Add(inspectionLifetime)
	b.launches(false)
	b.discover(data)
	b.launches(true)
}

func TestAHostWithItsOwnScriptIsAdoptedForNoClusterAndStaysSafe(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Script, p.Adopt = "#!ipxe\n", true })
	b.discover(disk("sda", inventory.CoreOS))
	b.is(boot.StateInstalled)
	b.launches(false)
	if b.world.ClusterID = "the next"; b.host.Foreign(b.world) {
		t.Error("the next cluster advises wiping it")
	}

	b.edit(func(p *profiles.Profile) { p.BootAlways = true })
	b.launches(false)
	b.order()
	b.discover(disk("sda", inventory.CoreOS))
	b.launches(true)
}

func TestRediscoverLastsUntilANewBootIsRead(t *testing.T) {
	b := newBench(t)
	b.step(Scraped{Inventory: hardware("first")})
	b.step(Rediscover{})
	if b.step(Scraped{Inventory: hardware("first")}); !b.host.Rediscover {
		t.Error("the old boot ended it")
	}
	if out := b.step(Scraped{Inventory: hardware("second")}); b.host.Rediscover || !out.Changed {
		t.Error("the new boot did not end it")
	}
}

func TestHardwareChangesAreNotedAndTheClockIsNot(t *testing.T) {
	b := newBench(t)
	scrape := func(memory uint64, disks ...inventory.Disk) []timeline.Entry {
		b.world.Now = b.world.Now.Add(30 * time.Second)
		inv := hardware("d", disks...)
		inv.MemoryBytes, inv.Time = memory, b.world.Now
		return b.step(Scraped{Inventory: inv}).Notes
	}
	scrape(32<<30, disk("sda", inventory.Empty))
	if notes := scrape(32<<30, disk("sda", inventory.Empty)); len(notes) > 0 {
		t.Errorf("the same hardware gave %v", notes)
	}
	notes := scrape(16<<30, disk("sdb", inventory.Empty))
	want := `hardware changed: memory from 32.0 GiB to 16.0 GiB; the 480 GB disk "SN-sda" is gone; the 480 GB disk "SN-sdb" is new`
	if !slices.ContainsFunc(notes, func(e timeline.Entry) bool { return e.Text == want }) {
		t.Errorf("got %v", notes)
	}
}

func TestARepeatedGoAheadNeedsTheSameDisk(t *testing.T) {
	b := newBench(t)
	g := b.boot(disk("sda", inventory.Empty))
	b.goAhead(g)
	other := disk("sda", inventory.Data)
	other.Serial = "swapped"
	g.Inventory = hardware(g.Inventory.BootID, other)
	b.refused(g, "no longer the disk")
}

func TestAFailureIsNotUndoneByALaterSuccess(t *testing.T) {
	b := newBench(t)
	g := b.boot(disk("sda", inventory.Empty))
	b.goAhead(g)
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{Error: "x"}})
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{OK: true}})
	b.is(boot.StateInstalling)
}

func TestAReinstallThatLeftTheOldInstallSaysSo(t *testing.T) {
	b := newBench(t)
	stamp, _ := b.install()
	b.order()
	g := b.boot(stamped("sda", stamp))
	b.goAhead(g)
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{Error: "the disk is busy"}})
	b.refused(b.boot(stamped("sda", stamp)), "installed already")
	b.is(boot.StateInstalled, "the reinstall failed (the disk is busy)")
}

func TestAMissingClusterIDMakesNoInstallForeign(t *testing.T) {
	for _, ids := range [][2]string{{"", "ours"}, {"ours", ""}} {
		b := newBench(t)
		b.world.ClusterID = ids[0]
		b.install()
		if b.world.ClusterID = ids[1]; b.is(boot.StateInstalled).Foreign {
			t.Errorf("installed under %q, it is foreign under %q", ids[0], ids[1])
		}
	}
}

func TestAnOpenOrderIsAlwaysInTheReason(t *testing.T) {
	b := newBench(t)
	b.install()
	b.order()
	b.world.Holds = siteLacks("no image")
	b.is(boot.StateHeld, "order to reinstall is open")
	b.world.Profile = nil
	if reason := b.is(boot.StateInstalled).Reason(); !strings.HasPrefix(reason, "an order") {
		t.Errorf("got %q", reason)
	}
}

func TestTheSwitchPortOutlastsTheInstall(t *testing.T) {
	b, port := newBench(t), inventory.Neighbour{Switch: "tor1", Port: "Eth1/7"}
	seen := hardware("discovery", disk("sda", inventory.Empty))
	seen.Interfaces = []inventory.Interface{{Name: "eth0", MAC: testMAC.String(), LLDP: port}}
	b.step(Scraped{Inventory: seen})
	g := b.boot(disk("sda", inventory.Empty))
	g.Inventory.Interfaces = []inventory.Interface{{Name: "eno1", MAC: testMAC.String()}}
	if b.goAhead(g); b.host.Inventory.Interfaces[0].LLDP != port {
		t.Errorf("got %+v", b.host.Inventory.Interfaces)
	}
}

func TestAStampFromBeforeThereIsAClusterClaimsNoName(t *testing.T) {
	b := newBench(t)
	b.world.Profile, b.world.ClusterID = nil, ""
	issued := epoch.AddDate(-1, 0, 0)
	b.step(Scraped{Inventory: hardware("d", stamped("sda", inventory.Stamp{InstallID: "x", ClusterID: "theirs", Hostname: "cp1", IP: "198.18.0.11", Issued: issued}))})
	if kept := b.host.Claim().Identity; kept != (Identity{}) || !b.host.Installed.Since.Equal(issued) {
		t.Errorf("got %+v", b.host.Installed)
	}
}

func TestAnUnknownMachineWithoutAClusterIDIsNoMember(t *testing.T) {
	b := newBench(t)
	b.world.Profile = nil
	b.step(Scraped{Inventory: hardware("d", stamped("sda", inventory.Stamp{InstallID: "x", Role: "control-plane"}))})
	b.is(boot.StateInstalled, "another cluster")
}
