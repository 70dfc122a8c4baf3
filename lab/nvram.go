package lab

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"unicode/utf16"
)

// globalVariable is EFI_GLOBAL_VARIABLE, the vendor of the boot entries.
var globalVariable = []byte{0x61, 0xdf, 0xe4, 0x8b, 0xca, 0x93, 0xd2, 0x11, 0xaa, 0x0d, 0x00, 0xe0, 0x98, 0x03, 0x2b, 0x8c}

// writeNVRAM makes OVMF's variables, with IPv4 PXE on each NIC first in the
// boot order. OVMF adds the disks behind them. QEMU's bootindex would put HTTP
// and IPv6 before the disks too, and each takes a minute to give up.
func writeNVRAM(path string, nics []NIC) error {
	store, err := os.ReadFile("/usr/share/OVMF/OVMF_VARS_4M.fd")
	if err != nil {
		return fmt.Errorf("%w (has lab/setup.sh run?)", err)
	}
	var variables, order []byte
	for i, nic := range nics {
		mac, err := net.ParseMAC(nic.MAC)
		if err != nil {
			return err
		}
		number := uint16(0x100 + i)
		variables = append(variables, variable(fmt.Sprintf("Boot%04X", number), pxeEntry(firstNICSlot+i, mac))...)
		order = append(order, u16(number)...)
	}
	// The empty store follows the firmware volume's header and its own.
	const firstVariable = 72 + 28
	copy(store[firstVariable:], append(variables, variable("BootOrder", order)...))
	return os.WriteFile(path, store, 0o600)
}

// pxeEntry gives an active EFI_LOAD_OPTION (UEFI 2.10, sections 3.1.3 and 10.3).
func pxeEntry(slot int, mac net.HardwareAddr) []byte {
	node := func(kind, subkind byte, data []byte) []byte {
		return slices.Concat([]byte{kind, subkind}, u16(uint16(4+len(data))), data)
	}
	path := slices.Concat(
		node(2, 1, []byte{0xd0, 0x41, 0x03, 0x0a, 7: 0}),             // PciRoot(0)
		node(1, 1, []byte{0, byte(slot)}),                            // Pci(slot,0)
		node(3, 11, slices.Concat(mac, make([]byte, 26), []byte{1})), // MAC(mac,Ethernet)
		node(3, 12, make([]byte, 23)),                                // IPv4(DHCP)
		node(0x7f, 0xff, nil))
	return slices.Concat(u32(1), u16(uint16(len(path))), ucs2("PXE "+mac.String()), path)
}

// variable gives a record in the form of EDK II's AUTHENTICATED_VARIABLE_HEADER.
func variable(name string, data []byte) []byte {
	const added, nonVolatileAndVisible, unsigned = 0x3f, 7, 28
	record := slices.Concat([]byte{0xaa, 0x55, added, 0}, u32(nonVolatileAndVisible), make([]byte, unsigned),
		u32(len(ucs2(name))), u32(len(data)), globalVariable, ucs2(name), data)
	for len(record)%4 != 0 {
		record = append(record, 0xff)
	}
	return record
}

func u16(n uint16) []byte { return binary.LittleEndian.AppendUint16(nil, n) }

func u32(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

func ucs2(text string) []byte {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text + "\x00")) {
		data = append(data, u16(unit)...)
	}
	return data
}
