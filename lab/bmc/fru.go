package bmc

import "slices"

// Identity is what a BMC says of its machine. Redfish has no BoardSerial, and IPMI no SKU.
type Identity struct {
	// UUID goes out by IPMI byte for byte as it is written.
	UUID                     string
	Serial, BoardSerial, SKU string
}

// fru gives a board area and a product area, as in the IPMI FRU Information
// Storage Definition 1.0, sections 8, 11 and 12.
func (id Identity) fru() []byte {
	board := fruArea([]byte{0, 0, 0, 0}, "Lab", "Board", id.BoardSerial, "", "")
	product := fruArea([]byte{0}, "Lab", "Server", "", "", id.Serial, "", "")
	header := withChecksum([]byte{1, 0, 0, 1, byte(1 + len(board)/8), 0, 0})
	return slices.Concat(header, board, product)
}

func fruArea(fixed []byte, fields ...string) []byte {
	const text, end = 0xc0, 0xc1
	area := append([]byte{1, 0}, fixed...)
	for _, field := range fields {
		area = append(append(area, text|byte(len(field))), field...)
	}
	area = append(area, end)
	area = append(area, make([]byte, 7-len(area)%8)...)
	area[1] = byte((len(area) + 1) / 8)
	return withChecksum(area)
}

func withChecksum(data []byte) []byte {
	var sum byte
	for _, b := range data {
		sum += b
	}
	return append(data, -sum)
}
