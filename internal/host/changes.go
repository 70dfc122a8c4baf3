package host

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/inventory"
)

// hardwareChanges says what was fitted or taken out, or gives "".
func hardwareChanges(before, after *inventory.Inventory) string {
	var changes []string
	if a, b := before.CPU.Threads, after.CPU.Threads; a != b && min(a, b) > 0 {
		changes = append(changes, fmt.Sprintf("threads from %d to %d", a, b))
	}
	// Each kernel keeps a little more or less of the same memory for itself.
	const slack = 256 << 20
	if a, b := before.MemoryBytes, after.MemoryBytes; min(a, b) > 0 && max(a, b)-min(a, b) > max(slack, a/100) {
		changes = append(changes, fmt.Sprintf("memory from %s to %s", inventory.MemorySize(a), inventory.MemorySize(b)))
	}
	if a, b := before.Firmware.Version, after.Firmware.Version; a != b && min(a, b) != "" {
		changes = append(changes, fmt.Sprintf("firmware from %q to %q", a, b))
	}
	had, has := parts(before), parts(after)
	for _, part := range without(had, has) {
		changes = append(changes, part+" is gone")
	}
	for _, part := range without(has, had) {
		changes = append(changes, part+" is new")
	}
	return oneLine(strings.Join(changes, "; "))
}

// parts names things by what stays the same from one kernel to the next.
func parts(inv *inventory.Inventory) []string {
	var names []string
	for _, d := range inv.Disks {
		names = append(names, fmt.Sprintf("the %s disk %q", inventory.DiskSize(d.SizeBytes), d.Serial))
	}
	for _, nic := range inv.Interfaces {
		names = append(names, "the NIC "+macOf(nic).String())
	}
	for _, gpu := range inv.GPUs {
		names = append(names, fmt.Sprintf("the GPU %q", gpu.ID))
	}
	return names
}

// without takes one of the names away for each of the others.
func without(names, others []string) (rest []string) {
	counts := make(map[string]int, len(others))
	for _, name := range others {
		counts[name]++
	}
	for _, name := range names {
		counts[name]--
		if counts[name] < 0 {
			rest = append(rest, name)
		}
	}
	return rest
}
