package hardware

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bootd/bootd/inventory"
)

// identity is what a disk calls itself. Its links are those that udev's
// 60-persistent-storage.rules put in by-id.
type identity struct{ inventory.Disk }

// name adds a by-id name, unless a part of it is missing.
func (id *identity) name(bus string, parts ...string) {
	for i, part := range parts {
		if parts[i] = escape(part); parts[i] == "" {
			return
		}
	}
	id.Links = append(id.Links, "/dev/disk/by-id/"+bus+"-"+strings.Join(parts, "_"))
}

// escape spells a device's text as udev does in a link.
func escape(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("#+-.:=@", r) {
			return r
		}
		return '_'
	}, strings.Join(strings.Fields(text), "_"))
}

// identify reads the disk whose real sysfs directory is dir.
func identify(dir string) inventory.Disk {
	device := dir + "/device"
	id := identity{inventory.Disk{Vendor: attr(device, "vendor"), Model: attr(device, "model")}}
	switch name := filepath.Base(dir); {
	case strings.HasPrefix(name, "vd"):
		id.Transport, id.Serial = "virtio", attr(dir, "serial")
		id.name("virtio", id.Serial)
	case strings.HasPrefix(name, "nvme"):
		id.Transport, id.Serial, id.WWN = "nvme", attr(device, "serial"), attr(dir, "wwid")
		if overFabrics(device) {
			id.Transport = "nvmeof"
		}
		id.name("nvme", id.WWN)
		id.name("nvme", id.Model, id.Serial, attr(dir, "nsid"))
		// All namespaces claim the name without a number. The first deserves it.
		if attr(dir, "nsid") == "1" {
			id.name("nvme", id.Model, id.Serial)
		}
	case strings.HasPrefix(name, "mmcblk"):
		id.Transport, id.Model, id.Serial = "mmc", attr(device, "name"), attr(device, "serial")
		id.name("mmc", id.Model, id.Serial)
	case strings.HasPrefix(name, "xvd"):
		id.Transport = "xen"
	case strings.HasPrefix(name, "sd"):
		if usb := usbDevice(dir); usb != "" {
			id.readUSB(dir, usb)
		} else {
			id.readSCSI(dir)
		}
	}
	return id.Disk
}

// overFabrics takes an NVMe disk's controller, or with native multipath its subsystem.
func overFabrics(device string) bool {
	transport := attr(device, "transport")
	if subsystem(device) == "nvme-subsystem" {
		transport = attr(firstController(device), "transport")
	}
	return slices.Contains([]string{"tcp", "rdma", "fc", "loop"}, transport)
}

func usbDevice(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if subsystem(dir) == "usb" && exists(dir+"/idVendor") {
			return dir
		}
	}
	return ""
}

// readUSB takes the USB serial, since whether a kernel reads a USB disk's SCSI
// pages depends on its driver and version.
func (id *identity) readUSB(dir, usb string) {
	id.Transport, id.Serial = "usb", attr(usb, "serial")
	address := strings.Split(filepath.Base(filepath.Dir(filepath.Dir(dir))), ":")
	if len(address) != 4 {
		return
	}
	parts := []string{id.Vendor, id.Model}
	if id.Serial != "" {
		parts = append(parts, id.Serial)
	}
	parts[len(parts)-1] += "-" + address[2] + ":" + address[3]
	id.name("usb", parts...)
}

// The kinds of designator on the device identification page (SPC-4, 7.8.6).
const (
	vendorSpecific = 0
	t10Vendor      = 1
	eui64          = 2
	naa            = 3
)

func (id *identity) readSCSI(dir string) {
	device := dir + "/device"
	id.Transport = scsiTransport(dir)
	id.Serial = trim(vpdPage(device, "vpd_pg80"))
	found := designators(vpdPage(device, "vpd_pg83"))
	id.setWWN(found[naa])
	switch {
	case id.Vendor == "ATA":
		id.readATA(vpdPage(device, "vpd_pg89"))
	case found[naa] != nil:
		id.name("scsi", "3"+hex.EncodeToString(found[naa]))
	case found[eui64] != nil:
		id.name("scsi", "2"+hex.EncodeToString(found[eui64]))
	case found[t10Vendor] != nil:
		id.name("scsi", "1"+trim(found[t10Vendor]))
	case found[vendorSpecific] != nil:
		id.name("scsi", "0"+id.Vendor, id.Model, trim(found[vendorSpecific]))
	}
	id.name("wwn", id.WWNWithExtension)
}

// scsiTransport goes by the ports that lie between the controller and the disk.
func scsiTransport(dir string) string {
	switch {
	case strings.Contains(dir, "/end_device-"), exists(dir + "/device/sas_address"):
		return "sas"
	case strings.Contains(dir, "/rport-"):
		return "fc"
	case strings.Contains(dir, "/session"):
		return "iscsi"
	}
	return "scsi"
}

// readATA reads the drive's own IDENTIFY DEVICE data, which ends the ATA page.
func (id *identity) readATA(page []byte) {
	const start, size = 56, 512
	// That a disk is on a storage network matters more than its kind, as others may use it too.
	local := id.Transport != "fc" && id.Transport != "iscsi"
	if local {
		id.Transport = "sata"
	}
	if len(page) < start+size {
		return
	}
	// words gives a run of 16-bit words, each with its high byte first.
	words := func(first, count int) []byte {
		data := make([]byte, 2*count)
		for i := range data {
			data[i] = page[start+2*first+(i^1)]
		}
		return data
	}
	// SCSI cuts the model to 16 characters; this has all 40.
	id.Model = trim(words(27, 20))
	id.name("ata", id.Model, id.Serial)
	sata := string(words(76, 1))
	if local && (sata == "\x00\x00" || sata == "\xff\xff") {
		id.Transport = "ata"
	}
	// A SAS controller may make up a name of its own; udev asks the drive.
	if wwn := words(108, 4); wwn[0]>>4 == 5 {
		id.setWWN(wwn)
	}
}

// setWWN spells an NAA name as udev does. %#x makes "" of a part that is missing.
func (id *identity) setWWN(name []byte) {
	end := min(8, len(name))
	id.WWN = fmt.Sprintf("%#x", name[:end])
	id.WWNWithExtension = fmt.Sprintf("%#x", name)
	id.WWNVendorExtension = fmt.Sprintf("%#x", name[end:])
}

// vpdPage gives a page of vital product data without its header.
func vpdPage(device, name string) []byte {
	page := raw(device, name)
	if len(page) < 4 {
		return nil
	}
	return page[4:min(len(page), 4+int(page[2])<<8+int(page[3]))]
}

// designators gives the longest of each kind that names the disk, not its port.
func designators(page []byte) map[byte][]byte {
	found := map[byte][]byte{}
	for len(page) >= 4 && len(page) >= 4+int(page[3]) {
		association, kind, value := page[1]>>4&3, page[1]&0xf, page[4:4+int(page[3])]
		if association == 0 && len(value) > len(found[kind]) {
			found[kind] = value
		}
		page = page[4+len(value):]
	}
	return found
}
