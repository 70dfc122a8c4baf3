package fleet

import (
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

func TestAMachineIsNoOtherDeviceOnItsOwnAddress(t *testing.T) {
	first, second, printer := boot.MAC{2, 0, 0, 0, 0, 1}, boot.MAC{2, 0, 0, 0, 0, 2}, boot.MAC{2, 0, 0, 0, 0, 9}
	inv := &inventory.Inventory{Interfaces: []inventory.Interface{{MAC: first.String()}, {MAC: second.String()}}}
	for name, c := range map[string]struct {
		answering, want []boot.MAC
		inv             *inventory.Inventory
		bond            *profiles.Bond
	}{
		"an installer with two NICs, before its guard": {answering: []boot.MAC{first, second}},
		"a NIC that it has only listed":                {answering: []boot.MAC{second}, inv: inv},
		"a bond with the second member's MAC":          {answering: []boot.MAC{second}, bond: &profiles.Bond{Members: []string{"eno1", second.String()}}},
		"a device, while the machine is off":           {answering: []boot.MAC{printer}, want: []boot.MAC{printer}},
		"a device beside the machine":                  {answering: []boot.MAC{first, second, printer}, inv: inv, want: []boot.MAC{printer}},
	} {
		if got := otherDevices(c.answering, []boot.MAC{first}, c.inv, c.bond); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
