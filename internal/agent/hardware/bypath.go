package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// pathNames gives the names that udev puts in by-path for the disk whose real
// sysfs directory is dir. It knows disks on PCI: virtio, NVMe, SATA, SAS, USB
// and plain SCSI.
func pathNames(dir string) []string {
	device, err := filepath.EvalSymlinks(dir + "/device")
	if err != nil {
		return nil
	}
	var ends []string
	switch subsystem(device) {
	case "virtio":
		ends = []string{""}
	case "nvme-subsystem":
		// With native multipath a namespace hangs off no controller.
		if device = firstController(device); device == "" {
			return nil
		}
		fallthrough
	case "nvme":
		ends = []string{"-nvme-" + attr(dir, "nsid")}
	case "scsi":
		ends = scsiPaths(device)
	}
	bus := busPath(device)
	if bus == "" {
		return nil
	}
	for i, end := range ends {
		ends[i] = bus + end
	}
	return ends
}

func firstController(nvmeSubsystem string) string {
	entries, _ := os.ReadDir(nvmeSubsystem)
	for _, entry := range entries {
		if dir, err := filepath.EvalSymlinks(filepath.Join(nvmeSubsystem, entry.Name())); err == nil && subsystem(dir) == "nvme" {
			return dir
		}
	}
	return ""
}

// busPath names the PCI function, and the USB port if any, that lead to a
// device. Bridges and hubs do not count.
func busPath(device string) string {
	path, below := "", ""
	for dir := device; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		bus := subsystem(dir)
		switch name := filepath.Base(dir); bus {
		case below:
		case "pci", "platform":
			path = "-" + bus + "-" + name + path
		case "usb":
			_, port, _ := strings.Cut(name, "-")
			path = "-usb-0:" + port + path
		}
		below = bus
	}
	if !strings.Contains(path, "-pci-") {
		return ""
	}
	return path[1:]
}

// scsiPaths names a disk on its controller. device ends in host/target/H:B:T:L,
// with the ports of a transport between host and target.
func scsiPaths(device string) []string {
	var host, bus, target, lun int
	if _, err := fmt.Sscanf(filepath.Base(device), "%d:%d:%d:%d", &host, &bus, &target, &lun); err != nil || lun > 255 {
		return nil
	}
	parent := filepath.Dir(filepath.Dir(device))
	if strings.HasPrefix(filepath.Base(parent), "end_device-") {
		return []string{fmt.Sprintf("-sas-%s-lun-%d", sasPath(parent), lun)}
	}
	if !strings.HasPrefix(filepath.Base(parent), "host") {
		return nil
	}

	controller := filepath.Dir(parent)
	if port := classAttr(controller, "ata_port", "port_no"); port != "" {
		switch {
		case bus != 0: // behind a port multiplier
			return []string{fmt.Sprintf("-ata-%s.%d.0", port, bus)}
		case target != 0:
			return []string{fmt.Sprintf("-ata-%s.%d", port, target)}
		}
		return []string{"-ata-" + port + ".0", "-ata-" + port}
	}
	// Hosts are numbered across the machine; udev counts from the controller's first.
	first := host
	entries, _ := os.ReadDir(controller)
	for _, entry := range entries {
		if number, ok := strings.CutPrefix(entry.Name(), "host"); ok {
			if n, err := strconv.Atoi(number); err == nil {
				first = min(first, n)
			}
		}
	}
	return []string{fmt.Sprintf("-scsi-%d:%d:%d:%d", host-first, bus, target, lun)}
}

func sasPath(endDevice string) string {
	port := filepath.Dir(endDevice)
	if classAttr(port, "sas_port", "num_phys") != "1" {
		return classAttr(endDevice, "sas_device", "sas_address")
	}
	phy := "phy" + classAttr(endDevice, "sas_device", "phy_identifier")
	if expander := classAttr(filepath.Dir(port), "sas_device", "sas_address"); expander != "" {
		return "exp" + expander + "-" + phy
	}
	return phy
}

// classAttr reads an attribute of the transport class that is attached to dir.
func classAttr(dir, class, name string) string {
	return attr(filepath.Join(dir, class, filepath.Base(dir)), name)
}
