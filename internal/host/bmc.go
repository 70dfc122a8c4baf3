package host

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Controlled is what a BMC says of the machine that it switches.
type Controlled struct {
	UUID, Serial, BoardSerial string
	// SKU is a Dell's service tag, which SMBIOS has as the serial. Other makers put
	// a model there, so it can show a match and never a mismatch.
	SKU string
}

// Machine gives what SMBIOS said when the host was last read.
func (h Host) Machine() Machine { return h.machine() }

// CompareBMC says whether a BMC controls this machine. With neither a match nor an
// error, there was too little to tell. others are the site's other machines: a
// value that one of them has too, such as a chassis serial, shows no match.
func (m Machine) CompareBMC(c Controlled, others []Machine) (match bool, err error) {
	c = Controlled{meaningfulUUID(c.UUID), meaningful(c.Serial), meaningful(c.BoardSerial), meaningful(c.SKU)}
	m.UUID = meaningfulUUID(m.UUID)
	proves := func(same func(Machine) bool) bool { return same(m) && !slices.ContainsFunc(others, same) }
	// A board's serial outweighs a UUID, as some BMCs make up a GUID of their own.
	if proves(c.sameUUID) || proves(c.sameBoard) {
		return true, nil
	}
	otherUUID := m.UUID != "" && c.UUID != "" && !c.sameUUID(m)
	otherBoard := len(m.boardSerials()) > 0 && c.BoardSerial != "" && !c.sameBoard(m) && !strings.EqualFold(c.BoardSerial, m.Serial)
	otherSerial := m.Serial != "" && c.Serial != "" && !c.sameSerial(m) && !c.sameBoard(m)
	if otherUUID || otherBoard || otherSerial {
		return false, fmt.Errorf("it controls a machine with %s, and this host has %s", c, Controlled{UUID: m.UUID, Serial: m.Serial, BoardSerial: m.BoardSerial})
	}
	return proves(c.sameSerial), nil
}

func (c Controlled) String() string {
	var parts []string
	for _, field := range [][2]string{{"serial", c.Serial}, {"SKU", c.SKU}, {"board serial", c.BoardSerial}, {"UUID", c.UUID}} {
		if field[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", field[0], field[1]))
		}
	}
	return strings.Join(parts, ", ")
}

func (c Controlled) sameUUID(m Machine) bool {
	return slices.Contains(byteOrders(c.UUID), strings.ToLower(m.UUID))
}

func (c Controlled) sameSerial(m Machine) bool {
	return m.Serial != "" && slices.ContainsFunc([]string{c.Serial, c.SKU, c.BoardSerial}, equalFold(m.Serial))
}

// sameBoard also looks at the serial, where Dell and some others put the board's.
func (c Controlled) sameBoard(m Machine) bool {
	boards := m.boardSerials()
	return slices.ContainsFunc(boards, equalFold(c.BoardSerial)) || slices.ContainsFunc(boards, equalFold(c.Serial))
}

func equalFold(a string) func(string) bool {
	return func(b string) bool { return strings.EqualFold(a, b) }
}

// boardSerials takes apart Dell's ".SERVICETAG.SERIAL.SLOT.". It leaves out a copy
// of the system's serial, which may be that of a chassis.
func (m Machine) boardSerials() []string {
	const shortest = 4
	parts := strings.FieldsFunc(m.BoardSerial, func(r rune) bool { return r == '.' || r == '/' })
	return slices.DeleteFunc(append(parts, m.BoardSerial), func(part string) bool {
		return len(part) < shortest || strings.EqualFold(part, m.Serial)
	})
}

// meaningfulUUID gives "" for what is no UUID, or is a placeholder in any byte order.
func meaningfulUUID(text string) string {
	orders := byteOrders(text)
	if len(orders) == 0 || slices.ContainsFunc(orders, func(order string) bool { return meaningful(order) == "" }) {
		return ""
	}
	return orders[0]
}

// byteOrders gives a UUID as it is written, and then in the other orders that BMCs
// use. SMBIOS stores the first three fields backwards, and IPMI 2.0 (section 20.8)
// all 16 bytes. Firmware confuses them: github.com/ipmitool/ipmitool/issues/25, and
// github.com/metal-stack/go-hal/issues/57.
func byteOrders(text string) (orders []string) {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(text), "-", ""))
	if err != nil || len(b) != 16 {
		return nil
	}
	for range 2 {
		for range 2 {
			orders = append(orders, fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
			slices.Reverse(b[:4])
			slices.Reverse(b[4:6])
			slices.Reverse(b[6:8])
		}
		slices.Reverse(b)
	}
	return orders
}
