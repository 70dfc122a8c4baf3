package host

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// The bytes that are allocated stand for the work, as they do not depend on the box.
func TestWorkGrowsWithTheInventoryAndNoFaster(t *testing.T) {
	for name, shape := range map[string]func(d *inventory.Disk, i int){
		"old installs":         func(d *inventory.Disk, i int) { d.Contents, d.Serial = inventory.CoreOS, fmt.Sprint(i) },
		"paths of one LUN":     func(d *inventory.Disk, _ int) { d.Contents, d.WWN = inventory.Unknown, "0x1" },
		"LUNs with one WWN":    func(d *inventory.Disk, i int) { d.Contents, d.WWN, d.TableID = inventory.CoreOS, "0x1", fmt.Sprint(i) },
		"disks without a name": func(d *inventory.Disk, _ int) { d.Contents = inventory.CoreOS },
	} {
		work := func(n int) uint64 {
			machine := func(kind string) *inventory.Inventory {
				inv := &inventory.Inventory{BootID: kind}
				for i := range n {
					d := inventory.Disk{Name: fmt.Sprint(kind, i), SizeBytes: 480 * gigabyte, Links: []string{fmt.Sprint("/dev/disk/by-path/", kind, i)}}
					shape(&d, i)
					inv.Disks, inv.Interfaces = append(inv.Disks, d), append(inv.Interfaces, inventory.Interface{MAC: kind})
				}
				return inv
			}
			a, b := machine("sda"), machine("sdb")
			w := World{Profile: &profiles.Profile{Role: boot.RoleWorker, Disk: profiles.Disk{Path: "/dev/sdb0"}}}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			h, _ := Step(New(boot.MAC{2}), Scraped{Inventory: a}, w)
			h, _ = Step(h, Scraped{Inventory: b}, w)
			Describe(h, w)
			shareADisk(a.Disks, b.Disks)
			withNeighbours(*b, a)
			afterWrite(*b, Write{GoAhead: inventory.GoAhead{Disk: "/dev/sdb0", Wipe: paths(b.Disks[:1])}})
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, full := work(inventory.MaxDisks/8), work(inventory.MaxDisks); full > 16*small {
			t.Errorf("%s: eight times as many take %d times the work", name, full/small)
		}
	}
}
