package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
)

func printHardware(w io.Writer, inv *inventory.Inventory) {
	system, board := inv.System, inv.Board
	rows := []textLine{
		cells("System", phrases(words(system.Vendor, system.Product), labelled("serial", system.Serial))),
		cells("UUID", system.UUID),
		cells("Board", phrases(words(board.Vendor, board.Product), labelled("serial", board.Serial))),
		cells("Firmware", firmwareText(inv.Firmware)),
		cells("CPU", cpuText(inv.CPU)),
	}
	if inv.MemoryBytes > 0 {
		rows = append(rows, cells("Memory", inventory.MemorySize(inv.MemoryBytes)))
	}
	for _, gpu := range inv.GPUs {
		rows = append(rows, cells("GPU", words(gpu.Vendor, gpu.ID, labelled("at", gpu.PCIAddress))))
	}
	rows = append(rows, cells("TPM", inv.TPM), cells("BMC", inv.BMCAddress))
	if !inv.Time.IsZero() {
		rows = append(rows, cells("Clock", localTime(inv.Time)+" when it was read"))
	}
	for _, part := range inv.Errors {
		rows = append(rows, cells("Unread", part))
	}
	section(w, "Hardware", withValues(rows))
	section(w, "NICs", nicRows(inv.Interfaces))
	printDisks(w, inv.Disks)
}

func firmwareText(f inventory.Firmware) string {
	secureBoot := ""
	if f.SecureBoot != nil && *f.SecureBoot {
		secureBoot = "Secure Boot on"
	} else if f.SecureBoot != nil && f.Mode != "bios" {
		secureBoot = "Secure Boot off"
	}
	return phrases(strings.ToUpper(f.Mode), secureBoot, words(f.Vendor, f.Version, labelled("of", f.Date)))
}

func cpuText(cpu inventory.CPU) string {
	kind := cpu.Architecture
	if cpu.Level > 0 {
		kind = fmt.Sprintf("x86-64-v%d", cpu.Level)
	}
	return phrases(cpu.Model, amount(cpu.Cores, "core"), amount(cpu.Threads, "thread"), kind)
}

func nicRows(nics []inventory.Interface) []textLine {
	var rows []textLine
	for _, nic := range nics {
		rows = append(rows, cells(nic.Name, nic.MAC, linkText(nic), orDash(nic.Driver), orDash(nic.PCIAddress), neighbourText(nic.LLDP)))
	}
	return rows
}

func neighbourText(n inventory.Neighbour) string {
	name := n.PortName()
	text := words(n.Switch, labelled("port", name))
	switch {
	case n.Port != name:
		return text + " (ID " + n.Port + ")"
	case n.PortDescription != "" && n.PortDescription != name:
		return text + " (" + n.PortDescription + ")"
	}
	return text
}

func linkText(nic inventory.Interface) string {
	switch {
	case nic.Carrier == nil:
		return "link unknown"
	case !*nic.Carrier:
		return "no link"
	case nic.SpeedMbps >= 1000:
		return fmt.Sprintf("%g Gb/s", float64(nic.SpeedMbps)/1000)
	case nic.SpeedMbps > 0:
		return fmt.Sprintf("%d Mb/s", nic.SpeedMbps)
	}
	return "link up"
}

// printDisks puts each disk's details under its row, outside the columns.
func printDisks(w io.Writer, disks []inventory.Disk) {
	if len(disks) == 0 {
		return
	}
	printLines(w, nil, tinted(tintBold, "Disks"))
	for i, row := range aligned("  ", diskRows(disks)) {
		d := disks[i]
		printLines(w, row)
		ids := phrases(labelled("vendor", d.Vendor), labelled("wwn", cmp.Or(d.WWNWithExtension, d.WWN)), labelled("hctl", d.HCTL))
		for _, name := range append([]string{ids}, d.Links...) {
			if name != "" {
				say(w, "    %s", name)
			}
		}
		var partitions []textLine
		for _, p := range d.Partitions {
			partitions = append(partitions, cells(
				fmt.Sprintf("partition %d", p.Number), inventory.DiskSize(p.SizeBytes), orDash(filesystemText(p.Filesystem)), p.Name,
			))
		}
		table(w, "    ", partitions)
	}
}

// diskRows gives one row for each disk.
func diskRows(disks []inventory.Disk) []textLine {
	var rows []textLine
	for _, d := range disks {
		kind, stamp := "SSD", ""
		if d.Removable {
			kind = "removable"
		} else if d.Rotational {
			kind = "spinning"
		}
		if d.Stamp != nil {
			stamp = words("stamped as", d.Stamp.Role, d.Stamp.Hostname)
		}
		rows = append(rows, cells(
			d.Name, inventory.DiskSize(d.SizeBytes), words(kind, d.Transport), "serial "+orDash(d.Serial), orDash(d.Model),
			phrases(string(d.Contents), filesystemText(d.Filesystem), stamp),
		))
	}
	return rows
}

func filesystemText(f inventory.Filesystem) string {
	if f.Label == "" {
		return f.Type
	}
	return f.Type + ` "` + f.Label + `"`
}

// These five leave out what the machine did not say.

func words(parts ...string) string   { return joinKnown(parts, " ") }
func phrases(parts ...string) string { return joinKnown(parts, ", ") }

func joinKnown(parts []string, separator string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func amount(n int, noun string) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
