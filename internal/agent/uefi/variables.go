// Package uefi reads and edits the firmware's boot entries.
package uefi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/bootd/bootd/inventory"
)

// globalVendor ends the file name of each variable that UEFI itself defines.
const globalVendor = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"

// attributes starts a variable's file. These say that it outlasts a restart,
// and that both the firmware and the system can use it.
var attributes = []byte{7, 0, 0, 0}

var le = binary.LittleEndian

// Variables is the directory where efivarfs is mounted.
type Variables string

func (v Variables) path(name string) string { return filepath.Join(string(v), name+globalVendor) }

// read gives nil for a variable that does not exist.
func (v Variables) read(name string) ([]byte, error) {
	data, err := os.ReadFile(v.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data[min(len(attributes), len(data)):], err
}

// write spares the flash chip a write that would change nothing.
func (v Variables) write(name string, value []byte) error {
	old, err := v.read(name)
	if err == nil && bytes.Equal(old, value) {
		return nil
	}
	return os.WriteFile(v.path(name), slices.Concat(attributes, value), 0o644)
}

// numbers reads a list of entries, such as BootOrder.
func (v Variables) numbers(name string) ([]uint16, error) {
	data, err := v.read(name)
	var numbers []uint16
	for ; len(data) >= 2; data = data[2:] {
		numbers = append(numbers, le.Uint16(data))
	}
	return numbers, err
}

func entryName(number uint16) string { return fmt.Sprintf("Boot%04X", number) }

var entryFile = regexp.MustCompile(`^Boot([0-9A-F]{4})` + globalVendor + `$`)

func (v Variables) entries() (map[uint16]loadOption, error) {
	files, err := os.ReadDir(string(v))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errors.New("the kernel shows no UEFI variables")
	}
	entries := map[uint16]loadOption{}
	for _, file := range files {
		match := entryFile.FindStringSubmatch(file.Name())
		if match == nil {
			continue
		}
		// The pattern has made sure of the digits.
		number, _ := strconv.ParseUint(match[1], 16, 16)
		entries[uint16(number)], err = v.read(entryName(uint16(number)))
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Current gives the entry that started this boot. It is zero if the firmware
// does not say, or has made the entry for this boot only and dropped it.
func (v Variables) Current() (inventory.BootEntry, error) {
	current, err := v.numbers("BootCurrent")
	if err != nil || len(current) != 1 {
		return inventory.BootEntry{}, err
	}
	entry, err := v.read(entryName(current[0]))
	if err != nil || len(entry) == 0 {
		return inventory.BootEntry{}, err
	}
	return inventory.NewBootEntry(fmt.Sprintf("%04X", current[0]), slices.Concat(attributes, entry)), nil
}
