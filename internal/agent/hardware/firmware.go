package hardware

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/bootd/bootd/internal/agent/uefi"
	"github.com/bootd/bootd/inventory"
)

// EFIVariables is where efivarfs is mounted. It exists only after a UEFI boot.
const EFIVariables = "/sys/firmware/efi/efivars"

const (
	smbios     = "/sys/class/dmi/id"
	deviceTree = "/sys/firmware/devicetree/base"
)

func (m *Machine) system() (inventory.System, error) {
	dir := m.Path(smbios)
	if !exists(dir) && !exists(m.Path(deviceTree)) {
		return inventory.System{}, errors.New("the firmware has no SMBIOS tables")
	}
	return inventory.System{
		Vendor: attr(dir, "sys_vendor"), Product: attr(dir, "product_name"),
		Serial: attr(dir, "product_serial"), UUID: attr(dir, "product_uuid"),
	}, nil
}

func (m *Machine) board() inventory.Board {
	dir := m.Path(smbios)
	return inventory.Board{Vendor: attr(dir, "board_vendor"), Product: attr(dir, "board_name"), Serial: attr(dir, "board_serial")}
}

// firmware fails only for the state of Secure Boot.
func (m *Machine) firmware(ctx context.Context) (f inventory.Firmware, err error) {
	dir := m.Path(smbios)
	f = inventory.Firmware{Vendor: attr(dir, "bios_vendor"), Version: attr(dir, "bios_version"), Date: attr(dir, "bios_date")}
	switch {
	case exists(m.Path("/sys/firmware/efi")):
		f.Mode = "uefi"
		f.SecureBoot, err = await(ctx, &m.reads, "secure boot", m.secureBoot)
		// Without it, a restart by SSH has only the entries' MACs to go by.
		f.BootCurrent, _ = await(ctx, &m.reads, "boot entry", uefi.Variables(m.Path(EFIVariables)).Current)
	case !exists(m.Path("/sys/firmware")):
		err = errors.New("the kernel does not say how it was started")
	case !exists(m.Path(deviceTree)):
		f.Mode, f.SecureBoot = "bios", new(false)
	}
	return f, err
}

func (m *Machine) secureBoot() (*bool, error) {
	// The value follows four bytes of attributes.
	data, err := os.ReadFile(m.Path(EFIVariables, "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if others, _ := os.ReadDir(m.Path(EFIVariables)); len(others) == 0 {
			return nil, errors.New("the kernel shows no UEFI variables")
		}
		// Firmware that cannot do Secure Boot has no such variable.
		return new(false), nil
	case err != nil:
		return nil, err
	case len(data) != 5:
		return nil, fmt.Errorf("the UEFI variable has %d bytes, not 5", len(data))
	}
	return new(data[4] == 1), nil
}

// hasACPIDevice looks at the status, since firmware also describes devices
// that the board could have had.
func (m *Machine) hasACPIDevice(id string) bool {
	const presentAndEnabled = 3
	for _, dir := range m.glob("/sys/bus/acpi/devices/" + id + ":*") {
		if status, err := strconv.Atoi(attr(dir, "status")); err != nil || status&presentAndEnabled == presentAndEnabled {
			return true
		}
	}
	return false
}
