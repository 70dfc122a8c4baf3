package host

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func TestAHoldShowsAsAFailedCheck(t *testing.T) {
	for _, c := range []struct {
		disks         []inventory.Disk
		blocked, disk string
		check         profiles.Check
		cause, cure   string
	}{
		{[]inventory.Disk{disk("sda", inventory.Data)}, "", "sda", "disk", "holds data", "to destroy it, add `overwrite: true`"},
		{[]inventory.Disk{disk("sda", inventory.CoreOS)}, "", "sda", "old-install", "holds a CoreOS install", "run `bootd reinstall"},
		{[]inventory.Disk{disk("sda", inventory.Empty), disk("sdb", inventory.Empty)}, "", "", "disk", "several disks qualify", "name one in"},
		{[]inventory.Disk{disk("sda", inventory.Empty)}, "no image", "sda", "site", "no image", "fetch one"},
	} {
		b := newBench(t)
		b.host.Inventory, b.world.Holds = hardware("boot", c.disks...), siteLacks(c.blocked)
		e := Examine(b.host, b.world)
		failed := slices.DeleteFunc(e.Checks, func(r Result) bool { return r.Status != Failed })
		if e.Disk != c.disk || len(failed) != 1 || failed[0].Name != c.check || !strings.Contains(failed[0].Cause, c.cause) || !strings.HasPrefix(failed[0].Cure, c.cure) {
			t.Errorf("%s: the disk is %q, and these failed: %+v", c.cause, e.Disk, failed)
		}
	}
}
