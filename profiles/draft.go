package profiles

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/inventory"
)

const (
	draftRoleHint = "# Change the next line, or add your own below it: bootstrap, control-plane or worker.\n"
	draftRole     = "role: discovery\n"
	// maxListed keeps a draft readable, and within a profile's size limit.
	maxListed = 256
)

var roleLine = regexp.MustCompile(`(?im)^role\s*:`)

// withoutDraftRole blanks a draft's own role line once another follows it, so
// that appending a role works as well as editing one. Any other repeated key
// stays an error.
func withoutDraftRole(data []byte) []byte {
	if len(data) > yamlfile.MaxSize {
		return data
	}
	before, after, ok := strings.Cut(yamlfile.Clean(data), draftRoleHint+draftRole)
	if !ok || !roleLine.MatchString(after) {
		return data
	}
	return []byte(before + draftRoleHint + "\n" + after)
}

// Draft writes a profile that keeps a host in discovery, with its hardware in
// comments and lines to uncomment. inv may be nil.
func Draft(macs []boot.MAC, inv *inventory.Inventory) []byte {
	var b bytes.Buffer
	b.WriteString(SchemaLine + "# A draft by bootd. To install this machine, give it a role and move this file to profiles/.\n")
	if inv != nil {
		writeHardware(&b, inv)
	}
	var listed []string
	for _, mac := range macs[:min(len(macs), maxListed)] {
		if quoted := `"` + mac.String() + `"`; mac.IsUnicast() && !slices.Contains(listed, quoted) {
			listed = append(listed, quoted)
		}
	}
	value := strings.Join(listed, ", ")
	if len(listed) != 1 {
		value = "[" + value + "]"
	}
	b.WriteString("\nmac: " + value + "\n\n" + draftRoleHint + draftRole)
	b.WriteString("\n# Remove the # from the lines that you want, and fill in your own values.\n")
	if len(macs) > 0 {
		fmt.Fprintf(&b, "#hostname: node-%x\n", macs[0][3:])
	}
	b.WriteString("#ip: 198.18.0.11\n")
	if inv != nil {
		writeTPMKey(&b, inv.TPMFingerprint())
		writeDisks(&b, inv.Disks)
	}
	return b.Bytes()
}

// remark writes one comment line, whatever the machine put in the text.
func remark(b *bytes.Buffer, format string, args ...any) {
	b.WriteString(strings.TrimSpace("# "+yamlfile.Printable(fmt.Sprintf(format, args...), 400)) + "\n")
}

func writeHardware(b *bytes.Buffer, inv *inventory.Inventory) {
	remark(b, "")
	remark(b, "System:  %s, serial %s", known(inv.System.Vendor+" "+inv.System.Product), known(inv.System.Serial))
	remark(b, "CPU:     %s, %d threads", known(inv.CPU.Model+" "+inv.CPU.Architecture), inv.CPU.Threads)
	remark(b, "Memory:  %.1f GiB", float64(inv.MemoryBytes)/(1<<30))
	for _, nic := range inv.Interfaces[:min(len(inv.Interfaces), maxListed)] {
		remark(b, "NIC:     %s %s", known(nic.Name), known(nic.MAC))
	}
	for _, failure := range inv.Errors[:min(len(inv.Errors), 16)] {
		remark(b, "Unread:  %s", failure)
	}
}

func writeTPMKey(b *bytes.Buffer, fingerprint string) {
	if fingerprint != "" {
		b.WriteString("\n# Gives the config only to the machine with this TPM, even after `bootd forget`.\n#tpm_key: " + fingerprint + "\n")
	}
}

func writeDisks(b *bytes.Buffer, disks []inventory.Disk) {
	b.WriteString("\n")
	if len(disks) == 0 {
		remark(b, "No disk was found.")
		return
	}
	remark(b, "The disk to install to. Choose one, unless only one qualifies.")
	for _, d := range disks[:min(len(disks), maxListed)] {
		kind := "SSD"
		if d.Removable {
			kind = "removable"
		} else if d.Rotational {
			kind = "HDD"
		}
		remark(b, "%s: %s %s, model %s, serial %s, %s", known(d.Name), size(d.SizeBytes), kind, known(d.Model), known(d.Serial), contents(d))
		if value, ok := choose(d, disks); ok {
			b.WriteString("#disk: " + value + "\n")
		}
	}
	if slices.ContainsFunc(disks, func(d inventory.Disk) bool { return d.Contents == inventory.Data }) {
		b.WriteString("\n# Lets the install destroy the data on the chosen disk.\n#overwrite: true\n")
	}
}

// choose gives the steadiest hint that picks d alone.
func choose(d inventory.Disk, all []inventory.Disk) (string, bool) {
	var choices []Disk
	twins := 0
	for _, other := range all {
		if other.Serial == d.Serial {
			twins++
		}
	}
	if d.Serial != "" && twins == 1 {
		choices = append(choices, Disk{Serial: d.Serial})
	}
	for _, link := range d.Links {
		// Names under by-id are made from the serial, so twins share them.
		if strings.HasPrefix(link, "/dev/disk/by-path/") {
			choices = append(choices, Disk{Path: link})
		}
	}
	for _, choice := range append(choices, Disk{Path: d.Path()}) {
		if value, err := choice.yaml(nil); err == nil {
			return value, true
		}
	}
	return "", false
}

func contents(d inventory.Disk) string {
	switch {
	case d.Stamp != nil:
		return "holds an install by bootd"
	case d.Contents == inventory.Empty:
		return "empty"
	case d.Contents == inventory.Data:
		return "holds data"
	case d.Contents == inventory.CoreOS:
		return "holds CoreOS"
	}
	return "contents unknown"
}

// size gives both units: a disk's label has GB, and lsblk shows GiB.
func size(n uint64) string {
	if n < 1<<30 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%.0f GiB (%.0f GB)", float64(n)/(1<<30), float64(n)/1e9)
}

func known(s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return "unknown"
	}
	return yamlfile.Printable(s, 100)
}
