package host

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func sized(name string, gigabytes uint64, change ...func(*inventory.Disk)) inventory.Disk {
	d := disk(name, inventory.Empty)
	d.SizeBytes = gigabytes * gigabyte
	for _, apply := range change {
		apply(&d)
	}
	return d
}

func spinning(d *inventory.Disk)  { d.Rotational = true }
func removable(d *inventory.Disk) { d.Removable = true }
func full(d *inventory.Disk)      { d.Contents = inventory.Data }

func TestDiskChoice(t *testing.T) {
	const byPath = "/dev/disk/by-path/pci-0000:00:17.0-ata-2"
	sda := sized("sda", 480)
	sdb := sized("sdb", 4000, spinning, func(d *inventory.Disk) {
		d.Links, d.Model, d.Vendor, d.HCTL = []string{byPath}, "ST4000 NM0035", "SEAGATE", "1:0:0:0"
		d.WWN, d.WWNVendorExtension, d.WWNWithExtension = "0x5000c500a1b2c3d4", "0x0011", "0x5000c500a1b2c3d40011"
	})
	twin := sdb
	twin.Serial = sda.Serial
	both, auto := []inventory.Disk{sda, sdb}, profiles.Disk{Auto: true}
	for name, c := range map[string]struct {
		hints      profiles.Disk
		disks      []inventory.Disk
		want, hold string
	}{
		"the only one that qualifies": {disks: []inventory.Disk{sized("sdd", 500, removable), sized("sdc", 16), sdb}, want: "sdb"},
		"there is no default":         {disks: both, hold: "several disks qualify"},
		"serial":                      {hints: profiles.Disk{Serial: "SN-sdb"}, disks: both, want: "sdb"},
		"part of a serial":            {hints: profiles.Disk{Serial: "sdb"}, disks: both, hold: "no fixed disk matches"},
		"link":                        {hints: profiles.Disk{Path: byPath}, disks: both, want: "sdb"},
		"node":                        {hints: profiles.Disk{Path: "/dev/sda"}, disks: both, want: "sda"},
		"hctl":                        {hints: profiles.Disk{HCTL: "1:0:0:0"}, disks: both, want: "sdb"},
		"part of a model":             {hints: profiles.Disk{Model: "st4000_nm"}, disks: both, want: "sdb"},
		"part of a vendor":            {hints: profiles.Disk{Vendor: "SEAG"}, disks: both, want: "sdb"},
		"wwn":                         {hints: profiles.Disk{WWN: "5000C500A1B2C3D4"}, disks: both, want: "sdb"},
		"wwn with extension":          {hints: profiles.Disk{WWNWithExtension: sdb.WWNWithExtension}, disks: both, want: "sdb"},
		"wwn vendor extension":        {hints: profiles.Disk{WWNVendorExtension: "0x0011"}, disks: both, want: "sdb"},
		"480 GB is 447 GiB":           {hints: profiles.Disk{MinSizeGiB: 448}, disks: both, want: "sdb"},
		"a size that both have":       {hints: profiles.Disk{MinSizeGiB: 447}, disks: both, hold: "several disks match"},
		"not rotational":              {hints: profiles.Disk{Rotational: new(false)}, disks: both, want: "sda"},
		"every hint must hold":        {hints: profiles.Disk{Path: "/dev/sda", Serial: "SN-sdb"}, disks: both, hold: "no fixed disk matches"},
		"a shared serial":             {hints: profiles.Disk{Serial: "SN-sda"}, disks: []inventory.Disk{twin, sda}, hold: byPath},
		"never a removable one":       {hints: profiles.Disk{Serial: "SN-sdd"}, disks: []inventory.Disk{sized("sdd", 500, removable)}, hold: "removable"},
		"too small":                   {disks: []inventory.Disk{sized("sdc", 16)}, hold: "needs 100 GB"},
		"auto: the smallest SSD that is empty, fixed and large enough": {hints: auto, want: "sdf", disks: []inventory.Disk{
			sized("sda", 960), sized("sdb", 120, spinning), sized("sdc", 64), sized("sdd", 128, removable), sized("sde", 240, full), sized("sdf", 480),
		}},
		"auto: then a spinning disk": {hints: auto, disks: []inventory.Disk{sized("sda", 240, full), sized("sdc", 8000, spinning), sdb}, want: "sdb"},
		"auto: twins":                {hints: auto, disks: []inventory.Disk{sized("sdz", 480), sda}, want: "sda"},
		"auto: never among data":     {hints: auto, disks: []inventory.Disk{sized("sda", 240, full), sized("sdb", 480, full)}, hold: "none is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.edit(func(p *profiles.Profile) { p.Disk, p.Overwrite = c.hints, true })
			if c.hold != "" {
				b.refused(b.boot(c.disks...), c.hold)
				b.is(boot.StateHeld, c.hold)
			} else if got := b.goAhead(b.boot(c.disks...)).Disk; got != "/dev/"+c.want {
				t.Errorf("chose %s, want %s", got, c.want)
			}
		})
	}
}

func TestAReinstallKeepsToItsDisk(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.Auto = true })
	stamp, _ := b.install()
	b.order()
	b.refused(b.boot(sized("sdb", 4000, full)), `(serial "SN-sda") is gone`)
	if got := b.goAhead(b.boot(sized("sdc", 240), stamped("sda", stamp))).Disk; got != "/dev/sda" {
		t.Errorf("chose %s", got)
	}
}

func TestEachCheckHoldsAndCanBeWaived(t *testing.T) {
	second := boot.MAC{2, 0, 0, 0, 0, 2}
	for check, spoil := range map[profiles.Check]func(*World, *inventory.Inventory){
		profiles.CheckCPU:          func(_ *World, inv *inventory.Inventory) { inv.CPU.Threads = 1 },
		profiles.CheckMemory:       func(_ *World, inv *inventory.Inventory) { inv.MemoryBytes = 6 << 30 },
		profiles.CheckDisk:         func(_ *World, inv *inventory.Inventory) { inv.Disks[0].SizeBytes = 99 * gigabyte },
		profiles.CheckArchitecture: func(_ *World, inv *inventory.Inventory) { inv.CPU.Architecture = "i686" },
		profiles.CheckCPULevel:     func(w *World, _ *inventory.Inventory) { w.Image.CPULevel = 3 },
		profiles.CheckHostname:     func(w *World, _ *inventory.Inventory) { w.Clashes = []condition.Condition{{Code: condition.Hostname}} },
		profiles.CheckAddress:      func(w *World, _ *inventory.Inventory) { w.Clashes = []condition.Condition{{Code: condition.Address}} },
		profiles.CheckGateway:      func(w *World, _ *inventory.Inventory) { w.Network.Gateway = netip.Addr{} },
		profiles.CheckDNS:          func(w *World, _ *inventory.Inventory) { w.Network.DNS = nil },
		profiles.CheckClock:        func(_ *World, inv *inventory.Inventory) { inv.Time = inv.Time.Add(-5 * time.Hour) },
		profiles.CheckBondLink:     func(_ *World, inv *inventory.Inventory) { inv.Interfaces[1].Carrier = new(false) },
		profiles.CheckOldInstall: func(_ *World, inv *inventory.Inventory) {
			inv.Disks = append(inv.Disks, disk("sdb", inventory.CoreOS))
		},
		profiles.CheckIgnitionSpec: func(w *World, _ *inventory.Inventory) { w.IgnitionMinor, w.Image.MaxIgnitionMinor = 6, 5 },
		profiles.CheckSecureBoot: func(w *World, inv *inventory.Inventory) {
			w.Image.FailsSecureBoot, inv.Firmware.SecureBoot = true, new(true)
		},
		"none": func(*World, *inventory.Inventory) {},
	} {
		t.Run(string(check), func(t *testing.T) {
			b, router := newBench(t), netip.MustParseAddr("198.18.0.254")
			b.world.Image, b.world.Booted = Image{Arch: boot.AMD64, CPULevel: 2}, testMAC
			b.world.Network = boot.Network{Address: netip.MustParsePrefix("198.18.0.11/24"), Gateway: router, DNS: []netip.Addr{router}}
			b.edit(func(p *profiles.Profile) {
				p.Disk.Serial, p.Network.Bond = "SN-sda", &profiles.Bond{Members: []string{"eno1", second.String()}}
			})
			inv := hardware("discovery", disk("sda", inventory.Empty))
			inv.CPU.Architecture, inv.CPU.Level, inv.Time, inv.MemoryBytes = "x86_64", 2, b.world.Now, 7500<<20
			inv.Interfaces = []inventory.Interface{{Name: "eno1", MAC: testMAC.String(), Carrier: new(true)}, {MAC: second.String(), Carrier: new(true)}}
			spoil(&b.world, inv)
			b.step(Scraped{Inventory: inv})
			if check == "none" {
				if warnings := b.is(boot.StatePending).Warnings; len(warnings) > 0 {
					t.Errorf("warnings: %q", warnings)
				}
				return
			}
			b.is(boot.StateHeld, string(check)+": ")
			b.edit(func(p *profiles.Profile) { p.Waived = []profiles.Check{check} })
			if warnings := b.is(boot.StatePending).Warnings; len(warnings) != 1 || !strings.HasPrefix(warnings[0], string(check)) {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestAWaiverNeverReachesTheChosenDisk(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) {
		p.Disk.Serial, p.Overwrite, p.Waived = "SN-sda", true, []profiles.Check{profiles.CheckOldInstall}
	})
	b.refused(b.boot(disk("sda", inventory.CoreOS)), "bootd reinstall")
	b.order()
	if wipe := b.goAhead(b.boot(disk("sda", inventory.CoreOS), disk("sdb", inventory.CoreOS))).Wipe; len(wipe) > 0 {
		t.Errorf("wipes %v", wipe)
	}
}

func TestSmallHardwareInALabAndMissingInputOnlyWarn(t *testing.T) {
	b := newBench(t)
	b.world.WarnOnly = true
	inv := hardware("discovery", disk("sda", inventory.Empty))
	inv.CPU.Threads, inv.MemoryBytes = 1, 0
	b.step(Scraped{Inventory: inv})
	warnings := strings.Join(b.is(boot.StatePending).Warnings, "\n")
	if !strings.Contains(warnings, "cpu: has 1 thread,") || !strings.Contains(warnings, "memory: not reported") {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestBondMembers(t *testing.T) {
	mac := func(n byte) boot.MAC { return boot.MAC{2, 0, 0, 0, 0, n} }
	nic := func(n byte, name, driver string, speed int, link bool) inventory.Interface {
		return inventory.Interface{Name: name, MAC: mac(n).String(), Driver: driver, SpeedMbps: speed, Carrier: &link}
	}
	inv := &inventory.Inventory{Interfaces: []inventory.Interface{
		nic(1, "eno1", "tg3", 1000, true), nic(2, "ens1f0", "ice", 25000, true), nic(3, "ens1f1", "ice", 25000, true), nic(4, "ens1f2", "ice", 0, false),
	}}
	if got := BondMembers(&profiles.Bond{}, inv, mac(3)); !slices.Equal(got, []boot.Port{{MAC: mac(3)}, {MAC: mac(2)}}) {
		t.Errorf("picked %v", got)
	}
	named := &profiles.Bond{Members: []string{"eno1", "ens1f1", mac(1).String(), "eth9"}}
	if got := BondMembers(named, inv, mac(3)); !slices.Equal(got, []boot.Port{{Name: "ens1f1", MAC: mac(3)}, {Name: "eno1", MAC: mac(1)}, {Name: "eth9"}}) {
		t.Errorf("named %v", got)
	}

	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Network.Bond = &profiles.Bond{Early: true} })
	b.is(boot.StateHeld, "let it boot into discovery")
	b.edit(func(p *profiles.Profile) { p.Network.Bond = &profiles.Bond{Members: []string{"eno1"}} })
	b.step(Scraped{Inventory: hardware("discovery", disk("sda", inventory.Empty))})
	b.is(boot.StatePending)
	b.refused(b.boot(disk("sda", inventory.Empty)), "no NIC named eno1")
}

func TestAnOrderAfterFailuresKeepsToItsDiskToo(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.Auto = true })
	anonymous := func(d *inventory.Disk) { d.Serial = "" }
	data := sized("sdb", 4000, full, anonymous)
	b.goAhead(b.boot(sized("sda", 240, anonymous), data))
	b.order()
	b.refused(b.boot(data), "is gone")
}
