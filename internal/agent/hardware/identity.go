package hardware

import (
	"encoding/hex"
	"path/filepath"
	"strings"
	"unicode"
)

// identity is what a disk calls itself.
type identity struct {
	model, serial string
	usb           bool
	// names are those that udev's 60-persistent-storage.rules put in by-id.
	names []string
}

// name adds a by-id name, unless a part of it is missing.
func (id *identity) name(bus string, parts ...string) {
	for i, part := range parts {
		if parts[i] = escape(part); parts[i] == "" {
			return
		}
	}
	id.names = append(id.names, bus+"-"+strings.Join(parts, "_"))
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
func identify(dir string) identity {
	device := dir + "/device"
	id := identity{model: attr(device, "model")}
	switch name := filepath.Base(dir); {
	case strings.HasPrefix(name, "vd"):
		id.serial = attr(dir, "serial")
		id.name("virtio", id.serial)
	case strings.HasPrefix(name, "nvme"):
		id.serial = attr(device, "serial")
		id.name("nvme", attr(dir, "wwid"))
		id.name("nvme", id.model, id.serial, attr(dir, "nsid"))
		// All namespaces claim the name without a number. The first deserves it.
		if attr(dir, "nsid") == "1" {
			id.name("nvme", id.model, id.serial)
		}
	case strings.HasPrefix(name, "mmcblk"):
		id.model, id.serial = attr(device, "name"), attr(device, "serial")
		id.name("mmc", id.model, id.serial)
	default:
		if usb := usbDevice(dir); usb != "" {
			id.readUSB(dir, usb)
		} else {
			id.readSCSI(device)
		}
	}
	return id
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
	id.usb, id.serial = true, attr(usb, "serial")
	address := strings.Split(filepath.Base(filepath.Dir(filepath.Dir(dir))), ":")
	if len(address) != 4 {
		return
	}
	parts := []string{attr(dir, "device/vendor"), id.model}
	if id.serial != "" {
		parts = append(parts, id.serial)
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

func (id *identity) readSCSI(device string) {
	id.serial = trim(vpdPage(device, "vpd_pg80"))
	found := designators(vpdPage(device, "vpd_pg83"))
	if wwn := hex.EncodeToString(found[naa]); wwn != "" {
		id.name("wwn", "0x"+wwn)
	}
	vendor := attr(device, "vendor")
	switch {
	case vendor == "ATA":
		// SCSI cuts the model to 16 characters; the ATA page has all 40.
		const identifyData = 56
		if page := vpdPage(device, "vpd_pg89"); len(page) >= identifyData+94 {
			id.model = ataString(page[identifyData+54 : identifyData+94])
			id.name("ata", id.model, id.serial)
		}
	case found[naa] != nil:
		id.name("scsi", "3"+hex.EncodeToString(found[naa]))
	case found[eui64] != nil:
		id.name("scsi", "2"+hex.EncodeToString(found[eui64]))
	case found[t10Vendor] != nil:
		id.name("scsi", "1"+trim(found[t10Vendor]))
	case found[vendorSpecific] != nil:
		id.name("scsi", "0"+vendor, id.model, trim(found[vendorSpecific]))
	}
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

// ataString reads text that is stored as big-endian 16-bit words.
func ataString(words []byte) string {
	text := make([]byte, len(words))
	for i := range words {
		text[i] = words[i^1]
	}
	return trim(text)
}
