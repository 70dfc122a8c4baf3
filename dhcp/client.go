package dhcp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bootd/bootd/boot"
)

// Vendor classes (option 60) and user classes (option 77) of booting clients.
const (
	classPXE  = "PXEClient"
	classHTTP = "HTTPClient"
	classIPXE = "iPXE"
	// classLoader is what the loaders that bootd serves call themselves.
	classLoader = "Tinkerbell"
)

// Sub-options of option 175, which is iPXE's own.
const (
	ipxeHTTP    = 19
	ipxeBzImage = 24
	ipxeEFI     = 36
	ipxeNoProxy = 176
)

// KnownFirmware has a client for each value of option 93 that bootd has a loader for.
var KnownFirmware = []Client{
	{ArchCode: 0, Firmware: boot.BIOS},
	// RFC 4578 swapped 7 and 9, so x86-64 firmware says either.
	{ArchCode: 7, Firmware: boot.UEFIAMD64},
	{ArchCode: 9, Firmware: boot.UEFIAMD64},
	{ArchCode: 11, Firmware: boot.UEFIARM64},
	{ArchCode: 16, Firmware: boot.UEFIAMD64, HTTP: true},
	{ArchCode: 19, Firmware: boot.UEFIARM64, HTTP: true},
}

// bootingClient gives nil for a packet from anything but firmware or iPXE.
func bootingClient(packet *dhcpv4.DHCPv4) *Client {
	vendor, users := packet.ClassIdentifier(), packet.UserClass()
	ours := slices.Contains(users, classLoader)
	client := &Client{HTTP: strings.HasPrefix(vendor, classHTTP)}
	if !client.HTTP && !strings.HasPrefix(vendor, classPXE) && !ours && !slices.Contains(users, classIPXE) {
		return nil
	}
	codes := archCodes(packet.Options.Get(dhcpv4.OptionClientSystemArchitectureType), vendor)
	if len(codes) > 0 {
		client.ArchCode = codes[0]
	}
	for _, code := range codes {
		if i := slices.IndexFunc(KnownFirmware, func(known Client) bool { return known.ArchCode == code }); i >= 0 {
			client.ArchCode, client.Firmware = code, KnownFirmware[i].Firmware
			client.HTTP = client.HTTP || KnownFirmware[i].HTTP
			break
		}
	}
	client.RunsScripts = ours || canBootLinux(subOptions(packet, dhcpv4.OptionEtherboot), client.Firmware)
	return client
}

// uuids reads option 97, which is a type byte and a UUID (RFC 4578). SMBIOS stores
// the first three fields little-endian, and that order comes first.
func uuids(option []byte) (both [2]string) {
	if len(option) != 17 || option[0] != 0 {
		return both
	}
	id := option[1:]
	for i, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		both[i] = fmt.Sprintf("%08x-%04x-%04x-%x-%x", order.Uint32(id), order.Uint16(id[4:]), order.Uint16(id[6:]), id[8:10], id[10:])
	}
	return both
}

// archCodes reads option 93, or else the number in a vendor class such as
// PXEClient:Arch:00007:UNDI:003016.
func archCodes(option []byte, vendor string) []uint16 {
	var codes []uint16
	for ; len(option) >= 2; option = option[2:] {
		codes = append(codes, binary.BigEndian.Uint16(option))
	}
	if fields := strings.Split(vendor, ":"); codes == nil && len(fields) > 2 && fields[1] == "Arch" {
		if code, err := strconv.ParseUint(fields[2], 10, 16); err == nil {
			codes = append(codes, uint16(code))
		}
	}
	return codes
}

// canBootLinux judges a foreign iPXE by its features and not by its name:
// VirtualBox's says iPXE and cannot start a kernel, and FlexBoot is the reverse.
func canBootLinux(features dhcpv4.Options, firmware boot.Firmware) bool {
	has := func(feature uint8) bool { return len(features[feature]) > 0 && features[feature][0] != 0 }
	if firmware == boot.BIOS {
		return has(ipxeHTTP) && has(ipxeBzImage)
	}
	return has(ipxeHTTP) && has(ipxeEFI)
}
