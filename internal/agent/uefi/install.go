package uefi

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/bootd/bootd/internal/agent/disk"
)

// Install is a newly written system.
type Install struct {
	Loader disk.Loader
	// AnyDisk makes an entry that starts the loader from whichever disk has it.
	// A mirror needs that: its first boot gives the partitions new GUIDs, and
	// either disk may fail.
	AnyDisk bool
	// Gone lists the partitions that the install has destroyed.
	Gone []disk.GUID
}

// Add makes the install's boot entry, right behind the network's, and removes
// the entries of the partitions that are gone.
//
// Without an entry the firmware starts the disk's default loader, which runs
// shim's fallback. That puts the disk first in the boot order, even if it finds
// its entry there already, and the machine never asks the network again. So the
// entry must come before the firmware's own for the disk.
func (v Variables) Add(install Install) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	order, err := v.numbers("BootOrder")
	if err != nil {
		return err
	}
	current, err := v.numbers("BootCurrent")
	if err != nil {
		return err
	}
	option := partitionOption(install.Loader)
	if install.AnyDisk {
		option = anyDiskOption(install.Loader)
	}

	var old []uint16
	for _, number := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[number]
		if bytes.Equal(entry, option) || entry.isOn(install.Gone) || entry.isForAnyDisk() {
			old = append(old, number)
		}
	}
	number := freeNumber(entries, order)
	if len(old) > 0 {
		number = old[0]
	}
	network := networkEntry(entries, order, current, old)

	// In this order, BootOrder never names an entry that does not exist.
	if err := v.write(entryName(number), option); err != nil {
		return err
	}
	var value []byte
	for _, n := range reorder(order, old, append(network, number)) {
		value = le.AppendUint16(value, n)
	}
	if err := v.write("BootOrder", value); err != nil {
		return err
	}
	var errs []error
	for _, stale := range old {
		if stale != number {
			errs = append(errs, os.Remove(v.path(entryName(stale))))
		}
	}
	return errors.Join(errs...)
}

func freeNumber(entries map[uint16]loadOption, order []uint16) uint16 {
	var number uint16
	for len(entries[number]) > 0 || slices.Contains(order, number) {
		number++
	}
	return number
}

// networkEntry gives the entry in the boot order that leads to bootd, as a list
// of one or none. That is the one that started this boot, since some firmware
// does not say which entries are NICs. After a BMC's one-time boot it may not be
// in the order, and then the first with a MAC stands in for it.
func networkEntry(entries map[uint16]loadOption, order, current, old []uint16) []uint16 {
	i := slices.IndexFunc(order, func(n uint16) bool { return slices.Contains(current, n) && !slices.Contains(old, n) })
	if i < 0 {
		i = slices.IndexFunc(order, func(n uint16) bool { return entries[n].find(macNode) != nil })
	}
	if i < 0 {
		return nil
	}
	return []uint16{order[i]}
}

// reorder takes out the old entries, and puts the group where the first of
// either stood, or else at the end. So no other entry gets ahead of the disk.
func reorder(order, old, group []uint16) []uint16 {
	moves := func(n uint16) bool { return slices.Contains(old, n) || slices.Contains(group, n) }
	at := slices.IndexFunc(order, moves)
	if at < 0 {
		at = len(order)
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(order), moves), at, group...)
}
