package host

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const (
	gigabyte = 1_000_000_000
	// minDisk is OKD's minimum for every role.
	minDisk = 100 * gigabyte
)

// minimum gives OKD's least threads and gigabytes of memory for a role.
func minimum(role boot.Role) (threads int, memoryGB uint64) {
	if role == boot.RoleWorker {
		return 2, 8
	}
	return 4, 16
}

func largeEnough(d inventory.Disk) bool { return d.SizeBytes >= minDisk }

// checkHardware judges the size of a machine. A figure that is missing warns.
func checkHardware(inv *inventory.Inventory, disk inventory.Disk, w World) (hold string, warnings []string) {
	threads, memoryGB := minimum(w.Profile.Role)
	var short []string
	check := func(name string, known, enough bool, has, needs string) {
		switch {
		case !known:
			warnings = append(warnings, name+": not reported, so not checked")
		case !enough:
			short = append(short, fmt.Sprintf("%s: has %s, needs %s", name, has, needs))
		}
	}
	check("cpu", inv.CPU.Threads > 0, inv.CPU.Threads >= threads,
		fmt.Sprintf("%d threads", inv.CPU.Threads), fmt.Sprint(threads))
	// Firmware and the kernel keep some of the memory that is fitted.
	check("memory", inv.MemoryBytes > 0, inv.MemoryBytes >= memoryGB*gigabyte/100*95,
		inventory.MemorySize(inv.MemoryBytes), fmt.Sprintf("%d GB", memoryGB))
	check("disk", disk.SizeBytes > 0, largeEnough(disk), describeDisk(disk), inventory.DiskSize(minDisk))

	if len(short) == 0 || w.WarnOnly {
		return "", append(warnings, short...)
	}
	return fmt.Sprintf("too small for role %s (%s): add hardware, or set `install.checks: warn` in bootd.yaml",
		w.Profile.Role, strings.Join(short, "; ")), warnings
}
