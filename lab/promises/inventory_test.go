package promises

import (
	"reflect"
	"testing"

	"github.com/bootd/bootd/inventory"
)

// Stamps stay on disks, and an agent may be older than the bootd that it talks to.
func TestPromisedInventory(t *testing.T) {
	var lines []string
	for name, message := range map[string]any{
		"inventory":         inventory.Inventory{},
		"stamp":             inventory.Stamp{},
		"announcement":      inventory.Announcement{},
		"standing":          inventory.Standing{},
		"challenge request": inventory.ChallengeRequest{},
		"challenge":         inventory.Challenge{},
		"go-ahead":          inventory.GoAhead{},
		"erase go-ahead":    inventory.EraseGoAhead{},
		"erase report":      inventory.EraseReport{},
		"refusal":           inventory.Refusal{},
		"result":            inventory.Result{},
	} {
		lines = append(lines, fieldLines(name+": ", reflect.TypeOf(message))...)
	}
	for _, word := range []inventory.Contents{inventory.Empty, inventory.Data, inventory.CoreOS, inventory.Unknown} {
		lines = append(lines, "inventory: .disks[].contents = "+string(word))
	}
	lines = append(lines, inSource(t, "erase report: .disks[].method = ", `EraseMethod = "(.+)"`, "inventory")...)
	Hold(t, "inventory", lines)
}
