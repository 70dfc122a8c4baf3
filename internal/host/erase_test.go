package host

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func (b *bench) orderErase() {
	b.Helper()
	if out := b.step(Erase{OrderID: fmt.Sprint("erase", b.boots), Plan: MakeErasePlan(b.host, EraseRequest{})}); out.Refusal != "" {
		b.Fatal(out.Refusal)
	}
}

func (b *bench) bootEraser(disks ...inventory.Disk) EraseGuard {
	return EraseGuard{Ticket: EraseTicket(b.host.Order.ID), Inventory: b.boot(disks...).Inventory}
}

func (b *bench) report(g EraseGuard, disks ...inventory.DiskProgress) Outcome {
	return b.step(EraseProgress{Ticket: g.Ticket, Report: inventory.EraseReport{BootID: g.Inventory.BootID, Disks: disks}})
}

func verified(name string) inventory.DiskProgress {
	return inventory.DiskProgress{Device: "/dev/" + name, Method: inventory.Overwrite, Percent: 100, Verified: true}
}

func TestAnErasePlanLeavesOutWhatMayNotBeTheMachines(t *testing.T) {
	on := func(name, transport string) inventory.Disk {
		d := disk(name, inventory.Data)
		d.Transport, d.Removable = transport, transport == "usb"
		return d
	}
	path, twin := on("sde", "sas"), on("sdf", "sas")
	path.WWN, twin.WWN, twin.Serial = "0x5", "0x5", path.Serial
	b := newBench(t)
	if p := MakeErasePlan(b.host, EraseRequest{}); !strings.Contains(b.step(Erase{Plan: p}).Refusal, "bootd rediscover") {
		t.Errorf("without an inventory: %+v", p)
	}
	b.discover(on("sda", "sata"), on("sdb", "usb"), on("sdc", "fc"), on("sdd", "iscsi"), path, twin, on("nvme0n1", "nvme"), on("nvme1n1", "nvmeof"))
	for names, want := range map[string]string{"": "sda nvme0n1", "SN-sdb": "sdb", "0x5 SN-sdc": "sdc sde"} {
		p := MakeErasePlan(b.host, EraseRequest{Disks: strings.Fields(names)})
		got := mapped(p.Disks, func(c DiskChange) string { return c.Name })
		if strings.Join(got, " ") != want || len(p.Warnings)+len(got) != 7 || p.Blocker != "" {
			t.Errorf("--disk %q: got %+v, want %s", names, p, want)
		}
	}
	for _, name := range []string{"SN-sdz", "sda", ""} {
		if p := MakeErasePlan(b.host, EraseRequest{Disks: []string{"SN-sda", name}}); !strings.Contains(p.Blocker, "has no disk with") {
			t.Errorf("--disk %q: got %+v", name, p)
		}
	}
}

func TestTheGuardOfAnEraseRefusesOnce(t *testing.T) {
	data, other := disk("sda", inventory.Data), disk("sdb", inventory.Empty)
	for want, change := range map[string]func(*inventory.Inventory){
		"another machine":    func(inv *inventory.Inventory) { inv.System.Serial = "B" },
		"0 disks that could": func(inv *inventory.Inventory) { inv.Disks[0].Serial = "swapped" },
		"2 disks that could": func(inv *inventory.Inventory) { inv.Disks[1].Serial = data.Serial },
		"it held nothing":    func(inv *inventory.Inventory) { inv.Disks[1].Contents = inventory.Data },
		"order was for less": func(inv *inventory.Inventory) { inv.Disks[0].Transport = "fc" },
		"TPM is missing":     func(inv *inventory.Inventory) { inv.TPMKey = nil },
	} {
		t.Run(want, func(t *testing.T) {
			b := newBench(t)
			b.world.Profile = nil
			machine := func(bootID string) *inventory.Inventory {
				inv := hardware(bootID, data, other)
				inv.System.Serial, inv.TPMKey = "A", []byte("key")
				return inv
			}
			from := Client{Tie: ByLease}
			b.step(Arrival{From: from, Inventory: machine("first")})
			b.step(Scraped{Inventory: machine("first")})
			b.orderErase()
			g := EraseGuard{Ticket: EraseTicket(b.host.Order.ID), Inventory: machine("second")}
			change(g.Inventory)
			out := b.step(Arrival{From: from, Inventory: g.Inventory, FromGuard: true})
			if out.Refusal == "" {
				out = b.step(g)
			}
			if out.Erase != nil || !strings.Contains(out.Refusal, want) || b.host.EraseOrdered() || len(b.host.Consents()) > 0 {
				t.Fatalf("got %+v, and the order %+v", out, b.host.Order)
			}
			b.is(boot.StateDiscovered, "an order to erase waits to be confirmed", want)
		})
	}
}

func TestAnOrderToEraseEndsAsAnyOrderDoes(t *testing.T) {
	for name, end := range map[string]func(*bench){
		"lapsed":    func(b *bench) { b.world.Now = b.world.Now.Add(OrderLifetime) },
		"cancelled": func(b *bench) { b.step(Cancel{}) },
		"stopped":   func(b *bench) { b.step(StopErase{OrderID: b.host.Order.ID}) },
		"doubted":   func(b *bench) { b.host = b.host.Doubt(b.host.Consents()[0]) },
		"replaced":  func(b *bench) { b.order() },
	} {
		b := newBench(t)
		b.discover(disk("sda", inventory.Data))
		b.orderErase()
		g := b.bootEraser(disk("sda", inventory.Data))
		end(b)
		if out := b.step(g); out.Erase != nil || out.Refusal == "" {
			t.Errorf("%s: got %+v", name, out)
		}
	}
}

func TestAnErasedHostStaysEmptyAndKeepsItsRecord(t *testing.T) {
	b := newBench(t)
	b.edit(func(p *profiles.Profile) { p.Disk.Serial = "SN-sda" })
	stamp, _ := b.install(disk("sdb", inventory.Data))
	b.orderErase()
	b.hasCodes(boot.StateInstalled, condition.EraseOrdered)
	// The names have swapped, and a new disk has come.
	system, data := stamped("sda", stamp), disk("sdb", inventory.Data)
	system.Name, data.Name = "sdb", "sda"
	g := b.bootEraser(system, data, disk("sdc", inventory.Data))
	for range 2 {
		if out := b.step(g); out.Erase == nil || !slices.Equal(out.Erase.Disks, []string{"/dev/sdb", "/dev/sda"}) {
			t.Fatalf("got %+v", out)
		}
	}
	for range 3 * 24 * 15 {
		b.world.Now = b.world.Now.Add(4 * time.Minute)
		if stuck := b.host.SilentErase(b.world.Now); stuck != nil {
			t.Fatalf("stuck while it reports: %+v", stuck)
		}
		b.report(g, verified("sdb"), inventory.DiskProgress{Device: "/dev/sda", Method: inventory.ATASecureErase})
	}
	b.is(boot.StateInstalled, "erasing sda 0% (ata-secure-erase)")
	if b.host.SilentErase(b.world.Now.Add(eraseSilence)) == nil || b.step(Reinstall{}).Refusal == "" {
		t.Error("a silent erase is not stuck, or a reinstall may cut it short")
	}
	b.report(g, verified("sda"))
	b.hasCodes(boot.StateHeld, condition.KeptEmpty)
	b.refused(b.boot(disk("sda", inventory.Empty)), "not installed again unasked")
	b.order()
	b.install()
	record := b.host.LastErasure()
	if len(record.Disks) != 2 || record.Disks[0].Serial != "SN-sda" || record.Describe(DiskErasing, DiskFailed) != "" || len(record.Kept) != 1 || record.Ended.IsZero() {
		t.Errorf("the record is %+v", record)
	}
}

func TestAnEraseThatLosesPowerHasFailed(t *testing.T) {
	b := newBench(t)
	b.world.Profile = nil
	disks := []inventory.Disk{disk("sda", inventory.Data), disk("sdb", inventory.Data)}
	b.discover(disks...)
	b.orderErase()
	g := b.bootEraser(disks...)
	b.step(g)
	b.report(g, verified("sda"), inventory.DiskProgress{Device: "/dev/sdb", Method: inventory.ATASecureErase})
	b.discover(disk("sda", inventory.Empty), disk("sdb", inventory.Empty))
	if b.report(g, verified("sdb")).Refusal == "" || b.step(g).Erase != nil {
		t.Error("the old boot is still heard")
	}
	b.is(boot.StateDiscovered, `"SN-sdb") is not erased: the machine started again`, `password "bootd"`)
	if got := b.host.LastErasure().Disks[0].Result; got != DiskErased {
		t.Errorf("the disk that was finished is %s", got)
	}
}
