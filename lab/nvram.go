package lab

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"unicode/utf16"
)

// globalVariable is EFI_GLOBAL_VARIABLE, the vendor of the boot entries.
var globalVariable = []byte{0x61, 0xdf, 0xe4, 0x8b, 0xca, 0x93, 0xd2, 0x11, 0xaa, 0x0d, 0x00, 0xe0, 0x98, 0x03, 0x2b, 0x8c}

// vlanConfig is EFI_VLAN_CONFIG_PROTOCOL_GUID. Under it EDK II keeps each NIC's
// VLANs, in a variable that is named for the MAC.
var vlanConfig = []byte{0x68, 0xd7, 0x23, 0x9e, 0xf3, 0xd2, 0x66, 0x43, 0x9f, 0xc3, 0x3a, 0x7a, 0xba, 0x86, 0x43, 0x74}

// writeNVRAM makes the firmware's variables, with IPv4 PXE or HTTP on each NIC
// first in the boot order. The firmware adds the disks behind them. QEMU's
// bootindex would put every protocol before the disks, and each takes a minute
// to give up.
func writeNVRAM(path string, hardware Hardware) error {
	store, err := os.ReadFile("/usr/share/" + platforms[hardware.Firmware].vars)
	if err != nil {
		return fmt.Errorf("%w (has lab/setup.sh run?)", err)
	}
	var variables, order []byte
	for i, nic := range hardware.NICs {
		mac, err := net.ParseMAC(nic.MAC)
		if err != nil {
			return err
		}
		if nic.VLAN != 0 {
			variables = append(variables, variable(vlanConfig, fmt.Sprintf("%X", []byte(mac)), u16(nic.VLAN))...)
		}
		if nic.NoBoot {
			continue
		}
		number := uint16(0x100 + i)
		entry := bootEntry(firstNICSlot+i, mac, nic.VLAN, hardware.HTTPBoot)
		variables = append(variables, variable(globalVariable, fmt.Sprintf("Boot%04X", number), entry)...)
		order = append(order, u16(number)...)
	}
	free := deleteVariables(store, func(name []byte) bool {
		return hardware.Firmware != SecureBoot || bytes.Equal(name, ucs2("BootOrder"))
	})
	copy(free, append(variables, variable(globalVariable, "BootOrder", order)...))
	return os.WriteFile(path, store, 0o600)
}

// deleteVariables marks the chosen records as deleted, and gives the space after the last.
func deleteVariables(store []byte, chosen func(name []byte) bool) []byte {
	// The records follow the firmware volume's header and the store's own.
	const firstRecord, headerSize, deleted = 72 + 28, 60, 0x3c
	rest := store[firstRecord:]
	for rest[0] == 0xaa && rest[1] == 0x55 {
		nameSize, dataSize := binary.LittleEndian.Uint32(rest[36:]), binary.LittleEndian.Uint32(rest[40:])
		if chosen(rest[headerSize:][:nameSize]) {
			rest[2] = deleted
		}
		rest = rest[(headerSize+nameSize+dataSize+3)&^3:]
	}
	return rest
}

// bootEntry gives an active EFI_LOAD_OPTION (UEFI 2.10, sections 3.1.3 and 10.3).
func bootEntry(slot int, mac net.HardwareAddr, vlan uint16, http bool) []byte {
	node := func(kind, subkind byte, data []byte) []byte {
		return slices.Concat([]byte{kind, subkind}, u16(uint16(4+len(data))), data)
	}
	path := slices.Concat(
		node(2, 1, []byte{0xd0, 0x41, 0x03, 0x0a, 7: 0}),             // PciRoot(0)
		node(1, 1, []byte{0, byte(slot)}),                            // Pci(slot,0)
		node(3, 11, slices.Concat(mac, make([]byte, 26), []byte{1}))) // MAC(mac,Ethernet)
	if vlan != 0 {
		path = append(path, node(3, 20, u16(vlan))...) // Vlan(vlan)
	}
	path = append(path, node(3, 12, make([]byte, 23))...) // IPv4(DHCP)
	if http {
		path = append(path, node(3, 24, nil)...) // Uri()
	}
	path = append(path, node(0x7f, 0xff, nil)...)
	return slices.Concat(u32(1), u16(uint16(len(path))), ucs2("NIC "+mac.String()), path)
}

// variable gives a record in the form of EDK II's AUTHENTICATED_VARIABLE_HEADER.
func variable(vendor []byte, name string, data []byte) []byte {
	const added, nonVolatileAndVisible, unsigned = 0x3f, 7, 28
	record := slices.Concat([]byte{0xaa, 0x55, added, 0}, u32(nonVolatileAndVisible), make([]byte, unsigned),
		u32(len(ucs2(name))), u32(len(data)), vendor, ucs2(name), data)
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
