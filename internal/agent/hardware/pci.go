package hardware

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/inventory"
)

// gpuVendors stands in for the PCI ID database, which no image has in full.
var gpuVendors = map[string]string{
	"1002": "AMD", "102b": "Matrox", "10de": "NVIDIA", "1234": "QEMU", "1414": "Microsoft", "15ad": "VMware",
	"19e5": "Huawei", "1a03": "ASPEED", "1af4": "Red Hat", "1b36": "Red Hat", "1da3": "Habana Labs", "8086": "Intel",
}

func (m *Machine) gpus() ([]inventory.GPU, error) {
	const devices, display, accelerator = "/sys/bus/pci/devices", "0x03", "0x12"
	entries, err := os.ReadDir(m.Path(devices))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var gpus []inventory.GPU
	for _, entry := range entries {
		dir := m.Path(devices, entry.Name())
		if class := attr(dir, "class"); !strings.HasPrefix(class, display) && !strings.HasPrefix(class, accelerator) || exists(dir+"/physfn") {
			continue
		}
		vendor, device := strings.TrimPrefix(attr(dir, "vendor"), "0x"), strings.TrimPrefix(attr(dir, "device"), "0x")
		gpus = append(gpus, inventory.GPU{PCIAddress: entry.Name(), ID: vendor + ":" + device, Vendor: gpuVendors[vendor]})
	}
	return gpus, err
}

// pciAddress names the PCI function that a device is. A virtio device lies one
// below it.
func pciAddress(device string) string {
	dir, err := filepath.EvalSymlinks(device)
	if err == nil && subsystem(dir) == "virtio" {
		dir = filepath.Dir(dir)
	}
	if err != nil || subsystem(dir) != "pci" {
		return ""
	}
	return filepath.Base(dir)
}
