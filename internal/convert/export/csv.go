package export

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// The first six columns are those that `bootd import csv` reads. It knows this sheet
// by last_address, and then passes over what the machines have reported.
const csvHeader = "mac,hostname,role,ip,group,disk_serial,state,last_address,other_macs," +
	"vendor,product,serial,uuid,architecture,cpu,disks,gpus,firmware,bmc_address,switch_ports,threads,memory_gib"

func (e *exporter) csv() error {
	t := &text{}
	t.line("%s\r", csvHeader)
	for _, h := range e.Hosts {
		var cells []string
		for _, value := range csvTexts(h) {
			cells = append(cells, cell(value))
		}
		numbers := ","
		if inv := h.Inventory; inv != nil {
			numbers = fmt.Sprintf("%d,%.0f", max(inv.CPU.Threads, 0), float64(inv.MemoryBytes)/(1<<30))
		}
		t.line("%s,%s\r", strings.Join(cells, ","), numbers)
	}
	// Excel reads UTF-8 only behind a byte order mark, which trips up scripts.
	contents := t.String()
	if strings.ContainsFunc(contents, func(r rune) bool { return r > unicode.MaxASCII }) {
		contents = "\ufeff" + contents
	}
	e.result.Files = []File{{"hosts.csv", contents}}
	return nil
}

func csvTexts(h Host) []string {
	p, inv := cmp.Or(h.Profile, &profiles.Profile{}), cmp.Or(h.Inventory, &inventory.Inventory{})
	var disks, gpus, ports []string
	for _, d := range inv.Disks {
		disks = append(disks, strings.Join([]string{d.Name, inventory.DiskSize(d.SizeBytes), d.Model, d.Serial}, " "))
	}
	for _, gpu := range inv.GPUs {
		gpus = append(gpus, gpu.Vendor+" "+gpu.ID)
	}
	for _, nic := range inv.Interfaces {
		if nic.LLDP != (inventory.Neighbour{}) {
			ports = append(ports, nic.Name+": "+nic.LLDP.Switch+" "+nic.LLDP.PortName())
		}
	}
	// Such a host is about to get its role in the sheet, and must not stay named for this one.
	if h.Role == boot.RoleDiscovery && h.Hostname == fmt.Sprintf("%s-%x", h.Role, h.MACs[0][3:]) {
		h.Hostname = ""
	}
	return []string{
		h.MACs[0].String(), h.Hostname, string(h.Role), addressText(h.IP), p.Group, p.Disk.Serial,
		string(h.State), addressText(h.LastAddress), join(h.MACs[1:], " "),
		inv.System.Vendor, inv.System.Product, inv.System.Serial, inv.System.UUID, inv.CPU.Architecture, inv.CPU.Model,
		strings.Join(disks, " / "), strings.Join(gpus, " / "), inv.Firmware.Version, inv.BMCAddress, strings.Join(ports, " / "),
	}
}

func addressText(address netip.Addr) string {
	text, _ := address.MarshalText()
	return string(text)
}

var (
	// safeText starts with a letter, or is a MAC or an address.
	safeText = regexp.MustCompile(`^[A-Za-z]|^[0-9a-f]{2}(:[0-9a-f]{2}){5}( |$)|^\d{1,3}(\.\d{1,3}){3}$`)
	// converted is the part of that which some language reads as a value: a truth,
	// a date, an amount of money, or a number with dots between its thousands.
	converted = regexp.MustCompile(`(?i)^(true|false|wahr|falsch|vrai|faux|verdadero|verdadeiro|vero|falso|waar|onwaar)$` +
		`|^(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*[ ./-]*\d[\d ,./:-]*$` +
		`|^(r|kr|ft|eur|usd|gbp|chf) ?\d[\d .,]*$` +
		`|^\d{1,3}(\.\d{3})+$`)
)

// cell puts an apostrophe before whatever a spreadsheet might run or convert.
// One goes after each semicolon too: where that is the separator, a cell starts
// there in spite of the quotes.
func cell(value string) string {
	value = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, value))
	if value != "" && (!safeText.MatchString(value) || converted.MatchString(value)) {
		value = "'" + value
	}
	// An importer may take spaces for separators as well.
	if strings.ContainsAny(value, `,;" `) {
		return `"` + strings.NewReplacer(`"`, `""`, ";", ";'").Replace(value) + `"`
	}
	return value
}
