package host

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func withScript(p *profiles.Profile) { p.Script = "#!ipxe\n" }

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
	b.step(Reinstall{OrderID: "o"})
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
	b.install()
	b.edit(func(p *profiles.Profile) { p.Script, p.BootAlways = "#!ipxe\n", true })
	b.is(boot.StateInstalled)
	b.launches(false)
	b.step(Reinstall{OrderID: "o"})
	for range 3 {
		b.launches(true)
		b.is(boot.StatePending, "every network boot")
	}
}

func TestAHostWithItsOwnScriptIsAdoptedForNoClusterAndStaysSafe(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Script, p.Adopt, p.BootAlways = "#!ipxe\n", true, true })
	b.step(Scraped{Inventory: hardware("d", disk("sda", inventory.CoreOS))})
	b.is(boot.StatePending, "every network boot")

	b.edit(func(p *profiles.Profile) { p.BootAlways = false })
	b.step(Review{})
	b.is(boot.StateInstalled)
	b.launches(false)
	if b.world.ClusterID = "the next"; b.host.Foreign(b.world) {
		t.Error("the next cluster advises wiping it")
	}

	b.edit(func(p *profiles.Profile) { p.BootAlways = true })
	b.launches(false)
	b.step(Reinstall{OrderID: "o"})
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
	scrape := func(memory uint64, disks ...inventory.Disk) []Entry {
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
	if !slices.ContainsFunc(notes, func(e Entry) bool { return e.Text == want }) {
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
	b.step(Reinstall{OrderID: "o"})
	g := b.boot(stamped("sda", stamp))
	b.goAhead(g)
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{Error: "the disk is busy"}})
	b.refused(b.boot(stamped("sda", stamp)), "installed already")
	b.is(boot.StateInstalled, "the reinstall failed (the disk is busy)")
}

func TestAMissingClusterIDMakesNoStranger(t *testing.T) {
	for _, ids := range [][2]string{{"", "ours"}, {"ours", ""}} {
		b := newBench(t)
		b.world.ClusterID = ids[0]
		b.install()
		if b.world.ClusterID = ids[1]; b.is(boot.StateInstalled).Foreign {
			t.Errorf("installed under %q, it is a stranger under %q", ids[0], ids[1])
		}
	}
}

func TestAnOpenOrderIsAlwaysInTheReason(t *testing.T) {
	b := newBench(t)
	b.install()
	b.step(Reinstall{OrderID: "o"})
	b.world.Blocked = "no image"
	b.is(boot.StateHeld, "order to reinstall is open")
	b.world.Profile = nil
	if reason := b.is(boot.StateInstalled).Reason; !strings.HasPrefix(reason, "an order") {
		t.Errorf("got %q", reason)
	}
}

func TestAnOrderGivenBlindTakesOneBoot(t *testing.T) {
	b := newBench(t)
	b.step(Reinstall{OrderID: "o"})
	b.goAhead(b.boot(stamped("sda", inventory.Stamp{InstallID: "old", Issued: epoch.Add(-time.Hour)})))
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
	b.step(Scraped{Inventory: hardware("d", stamped("sda", inventory.Stamp{InstallID: "x", ClusterID: "theirs", Hostname: "cp1", IP: "192.0.2.11", Issued: issued}))})
	if kept, _ := b.host.Kept(); kept != (Identity{}) || !b.host.Installed.Since.Equal(issued) {
		t.Errorf("got %+v", b.host.Installed)
	}
}

func TestAnUnknownMachineWithoutAClusterIDIsNoMember(t *testing.T) {
	b := newBench(t)
	b.world.Profile = nil
	b.step(Scraped{Inventory: hardware("d", stamped("sda", inventory.Stamp{InstallID: "x", Role: "control-plane"}))})
	b.is(boot.StateInstalled, "another cluster")
}
