package host

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

var (
	testMAC = boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}
	epoch   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

func hashOf(p *profiles.Profile) Hash {
	sum := sha256.Sum256(fmt.Append(nil, *p))
	return Hash(sum[:])
}

func hardware(bootID string, disks ...inventory.Disk) *inventory.Inventory {
	return &inventory.Inventory{SchemaVersion: 1, BootID: bootID, CPU: inventory.CPU{Threads: 8}, MemoryBytes: 32 << 30, Disks: disks}
}

func disk(name string, contents inventory.Contents) inventory.Disk {
	return inventory.Disk{Name: name, Serial: "SN-" + name, SizeBytes: 480 * gigabyte, Contents: contents}
}

func stamped(name string, stamp inventory.Stamp) inventory.Disk {
	d := disk(name, inventory.CoreOS)
	d.Stamp = &stamp
	return d
}

// siteLacks gives the holds of a site that lacks one thing, or none for "".
func siteLacks(what string) []condition.Condition {
	if what == "" {
		return nil
	}
	return []condition.Condition{condition.New(condition.NoImage, what, "fetch one")}
}

// bench is a worker whose profile has settled.
type bench struct {
	*testing.T
	host  Host
	world World
	boots int
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, host: New(testMAC), world: World{Now: epoch, ClusterID: "ours"}}
	b.world.Profile = &profiles.Profile{File: "profiles/w0.yaml", Role: boot.RoleWorker, Hostname: "w0"}
	b.edit(func(*profiles.Profile) {})
	return b
}

func (b *bench) edit(change func(*profiles.Profile)) {
	change(b.world.Profile)
	b.world.Hash, b.world.Changed = hashOf(b.world.Profile), b.world.Now
	b.world.Now = b.world.Now.Add(ProfileDebounce)
}

func (b *bench) step(e Event) (out Outcome) {
	b.host, out = Step(b.host, e, b.world)
	return out
}

// boot gives the request of a new boot's guard.
func (b *bench) boot(disks ...inventory.Disk) Guard {
	b.boots++
	b.world.Now = b.world.Now.Add(time.Minute)
	id := fmt.Sprint("boot", b.boots)
	inv := hardware(id, disks...)
	config := Config{JSON: []byte(id), Hash: b.world.Hash, Mirror: MirrorPaths(b.host, inv, b.world)}
	return Guard{Ticket: b.host.NextTicket(b.world), Inventory: inv, InstallID: "install-" + id, Config: config}
}

// discover has a new boot of discovery show some disks.
func (b *bench) discover(disks ...inventory.Disk) {
	b.boots++
	b.step(Scraped{Inventory: hardware(fmt.Sprint("discovery", b.boots), disks...)})
}

// order agrees to the plan as it stands.
func (b *bench) order() Plan {
	plan := MakePlan(b.host, b.world)
	b.step(Reinstall{OrderID: "o", Plan: plan})
	return plan
}

func (b *bench) goAhead(g Guard) inventory.GoAhead {
	b.Helper()
	out := b.step(g)
	if out.GoAhead == nil {
		b.Fatalf("no go-ahead: %s", out.Refusal)
	}
	return *out.GoAhead
}

func (b *bench) refused(g Guard, reason string) {
	b.Helper()
	if out := b.step(g); out.GoAhead != nil || out.Retry || !strings.Contains(out.Refusal, reason) {
		b.Fatalf("got %+v, want a refusal with %q", out, reason)
	}
}

// install puts the host on sda, beside some other disks.
func (b *bench) install(others ...inventory.Disk) (inventory.Stamp, Ticket) {
	b.Helper()
	g := b.boot(append([]inventory.Disk{disk("sda", inventory.Empty)}, others...)...)
	answer := b.goAhead(g)
	b.step(Report{Ticket: g.Ticket, Result: inventory.Result{OK: true}})
	b.is(boot.StateInstalled)
	return answer.Stamp, g.Ticket
}

func (b *bench) is(state boot.State, reasons ...string) Status {
	b.Helper()
	status := Describe(b.host, b.world)
	if status.State != state {
		b.Fatalf("the host is %s (%s), want %s", status.State, condition.Join(status.Reasons), state)
	}
	for _, reason := range reasons {
		if !strings.Contains(condition.Join(status.Reasons), reason) {
			b.Fatalf("the reason %q lacks %q", condition.Join(status.Reasons), reason)
		}
	}
	return status
}

func TestWhatDisksMeanWithoutAnOrder(t *testing.T) {
	ours := inventory.Stamp{InstallID: "i", Role: "worker", ClusterID: "ours"}
	theirs := inventory.Stamp{InstallID: "i", Role: "worker", ClusterID: "theirs"}
	empty := disk("sda", inventory.Empty)
	for name, c := range map[string]struct {
		disks            []inventory.Disk
		overwrite, adopt bool
		state            boot.State
		reason           string
	}{
		"empty":                      {disks: []inventory.Disk{empty}, state: boot.StatePending},
		"empty, adopt":               {disks: []inventory.Disk{empty}, adopt: true, state: boot.StatePending},
		"data elsewhere":             {disks: []inventory.Disk{empty, disk("sdb", inventory.Data)}, state: boot.StatePending},
		"data":                       {disks: []inventory.Disk{disk("sda", inventory.Data)}, state: boot.StateHeld, reason: "overwrite: true"},
		"data, overwrite":            {disks: []inventory.Disk{disk("sda", inventory.Data)}, overwrite: true, state: boot.StatePending},
		"CoreOS, overwrite":          {disks: []inventory.Disk{disk("sda", inventory.CoreOS)}, overwrite: true, state: boot.StateHeld, reason: "bootd reinstall"},
		"CoreOS on a second disk":    {disks: []inventory.Disk{empty, disk("sdb", inventory.CoreOS)}, state: boot.StateHeld, reason: "adopt: true"},
		"an unreadable second disk":  {disks: []inventory.Disk{empty, disk("sdb", inventory.Unknown)}, state: boot.StateHeld, reason: "could not be read"},
		"an unreadable card reader":  {disks: []inventory.Disk{empty, {Name: "sdb", Removable: true, Contents: inventory.Unknown}}, adopt: true, state: boot.StatePending},
		"CoreOS, adopt":              {disks: []inventory.Disk{disk("sda", inventory.CoreOS)}, adopt: true, state: boot.StateInstalled},
		"a stamp on a second disk":   {disks: []inventory.Disk{empty, stamped("sdb", ours)}, overwrite: true, state: boot.StateInstalled},
		"another cluster's stamp":    {disks: []inventory.Disk{stamped("sda", theirs)}, state: boot.StateInstalled, reason: "another cluster"},
		"the named disk is not here": {disks: []inventory.Disk{disk("sdb", inventory.Empty)}, state: boot.StateHeld, reason: `disk: {serial: "SN-sdb"}`},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(func(p *profiles.Profile) { p.Disk.Serial, p.Overwrite, p.Adopt = "SN-sda", c.overwrite, c.adopt })
			fresh := b.host
			b.step(Scraped{Inventory: hardware("discovery", c.disks...)})
			b.is(c.state, c.reason)

			b.host = fresh
			if out := b.step(b.boot(c.disks...)); c.state == boot.StatePending {
				b.is(boot.StateInstalling)
			} else if b.is(c.state, c.reason); out.GoAhead != nil {
				t.Errorf("the guard got %+v", out.GoAhead)
			}
		})
	}
}

func TestAHostInstallsOnce(t *testing.T) {
	b := newBench(t)
	b.world.Leased = netip.MustParseAddr("198.18.0.100")
	_, ticket := b.install()
	b.edit(func(p *profiles.Profile) { p.Role, p.Hostname, p.Overwrite = boot.RoleControlPlane, "cp0", true })

	status := b.is(boot.StateInstalled, "drift")
	if want := (Identity{boot.RoleWorker, "w0", b.world.Leased}); status.Identity != want || len(status.Drift) != 2 {
		t.Errorf("got %+v, want %+v and two drifts", status, want)
	}
	if out := b.step(Report{Ticket: ticket, Result: inventory.Result{Error: "late"}}); out.Changed || out.Refusal != "" {
		t.Errorf("a late report gave %+v", out)
	}
	b.refused(b.boot(disk("sda", inventory.Empty)), "installed already")
	b.world.Profile = nil
	b.is(boot.StateInstalled)
}

func TestAGoAheadIsForOneBootAndFreezesTheConfig(t *testing.T) {
	b := newBench(t)
	g := b.boot(disk("sda", inventory.Empty))
	if b.host.Config(g.Ticket) != nil || b.step(Report{Ticket: g.Ticket, Result: inventory.Result{OK: true}}).Refusal == "" {
		t.Fatal("a ticket works before its go-ahead")
	}
	first := b.goAhead(g)
	b.edit(func(p *profiles.Profile) { p.Hostname = "other" })
	g.InstallID, g.Config.JSON = "again", []byte("newer")
	if again := b.goAhead(g); !reflect.DeepEqual(again, first) || len(b.host.Attempts) != 1 || string(b.host.Config(g.Ticket)) != "boot1" {
		t.Errorf("asking again gave %+v, %d attempts and config %q", again, len(b.host.Attempts), b.host.Config(g.Ticket))
	}
	b.goAhead(b.boot(disk("sda", inventory.Empty)))
	b.refused(g, "has had its go-ahead")
}

func TestTheProfileMustBeSettledAndThisBoots(t *testing.T) {
	b := newBench(t)
	g := b.boot(disk("sda", inventory.Empty))
	b.world.Changed = b.world.Now.Add(time.Millisecond - ProfileDebounce)
	if out := b.step(g); !out.Retry || out.GoAhead != nil {
		t.Errorf("a fresh profile gave %+v", out)
	}
	b.edit(func(p *profiles.Profile) { p.Hostname = "other" })
	b.refused(g, "changed after this boot began")
	b.is(boot.StatePending)
}

func TestThreeAttemptsThenAnOrder(t *testing.T) {
	b := newBench(t)
	for range MaxAttempts {
		g := b.boot(disk("sda", inventory.Empty))
		b.goAhead(g)
		b.is(boot.StateInstalling)
		for range 2 {
			b.step(Report{Ticket: g.Ticket, Result: inventory.Result{Error: "bad\n\x1b[2Jsector"}})
		}
	}
	b.is(boot.StateFailed, "bad [2Jsector", "bootd reinstall")
	b.refused(b.boot(disk("sda", inventory.Empty)), "3 attempts failed")
	b.order()
	b.is(boot.StatePending)
	b.install()
}

func TestAnOrderIsSpentOnce(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
	stamp, _ := b.install()
	disks := []inventory.Disk{stamped("sda", stamp), disk("sdb", inventory.CoreOS), disk("sdc", inventory.Data), disk("sdd", inventory.Unknown)}
	b.discover(disks...)
	b.order()
	answer := b.goAhead(b.boot(disks...))
	if answer.Disk != "/dev/sda" || !slices.Equal(answer.Wipe, []string{"/dev/sdb"}) {
		t.Errorf("got %+v", answer)
	}
	// The answer was lost, so the old install is still there.
	b.refused(b.boot(stamped("sda", stamp)), "installed already")
	b.is(boot.StateInstalled)
}

func TestAnOrderEnds(t *testing.T) {
	for name, end := range map[string]func(*bench){
		"cancelled":       func(b *bench) { b.step(Cancel{}) },
		"lapsed":          func(b *bench) { b.world.Now = b.world.Now.Add(OrderLifetime) },
		"clock went back": func(b *bench) { b.world.Now = b.world.Now.Add(-2 * OrderLifetime) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			stamp, _ := b.install()
			b.order()
			g := b.boot(stamped("sda", stamp))
			end(b)
			b.is(boot.StateInstalled)
			b.refused(g, "installed already")
		})
	}
}

func TestARolledBackOrderSparesTheInstallItMade(t *testing.T) {
	b := newBench(t)
	b.install()
	b.order()
	backup := b.host
	stamp, _ := b.install()
	b.host = backup
	b.refused(b.boot(stamped("sda", stamp)), "installed already")
	if b.is(boot.StateInstalled); b.host.Installed.ID != stamp.InstallID {
		t.Errorf("installed as %+v", b.host.Installed)
	}
}

func TestAStampFromTheFutureYieldsToAnOrderGivenKnowingIt(t *testing.T) {
	b := newBench(t)
	future := stamped("sda", inventory.Stamp{InstallID: "x", Hostname: "bad name\n", ClusterID: "ours", Issued: epoch.AddDate(5, 0, 0)})
	b.step(Scraped{Inventory: hardware("discovery", future)})
	if name := b.is(boot.StateInstalled).Hostname; name != "w0" {
		t.Errorf("took the hostname %q from a stamp", name)
	}
	b.order()
	b.goAhead(b.boot(future))
}

func TestAnOrderWipesNoRemovableDisk(t *testing.T) {
	b := newBench(t)
	stick := disk("sdb", inventory.CoreOS)
	stick.Removable = true
	b.order()
	b.refused(b.boot(disk("sda", inventory.Empty), stick), "unplug it")
}
