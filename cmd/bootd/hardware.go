package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/bootd/bootd/inventory"
)

func printHardware(w io.Writer, inv *inventory.Inventory) {
	rows := [][]string{
		{"System", strings.TrimSpace(inv.System.Vendor + " " + inv.System.Product)},
		{"Serial", inv.System.Serial}, {"UUID", inv.System.UUID},
		{"CPU", strings.TrimSpace(fmt.Sprintf("%d threads %s %s", inv.CPU.Threads, inv.CPU.Architecture, inv.CPU.Model))},
		{"Memory", inventory.MemorySize(inv.MemoryBytes)},
	}
	for _, nic := range inv.Interfaces {
		rows = append(rows, []string{"NIC", nic.Name + " " + nic.MAC})
	}
	for _, part := range inv.Errors {
		rows = append(rows, []string{"Unread", part})
	}
	section(w, "Hardware", withValues(rows))
	section(w, "Disks", diskRows(inv.Disks))
}

func diskRows(disks []inventory.Disk) [][]string {
	var rows [][]string
	for _, d := range disks {
		kind, contents := "SSD", string(d.Contents)
		if d.Removable {
			kind = "removable"
		} else if d.Rotational {
			kind = "spinning"
		}
		if d.Stamp != nil {
			contents += ", stamped as " + strings.TrimSpace(d.Stamp.Role+" "+d.Stamp.Hostname)
		}
		rows = append(rows, []string{d.Name, inventory.DiskSize(d.SizeBytes), kind, "serial " + orDash(d.Serial), orDash(d.Model), contents})
	}
	return rows
}
