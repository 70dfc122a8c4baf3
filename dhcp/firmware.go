package dhcp

import (
	"maps"
	"slices"
)

// KnownFirmware gives a client for each value of option 93 that bootd has a
// loader for, in the order of those values.
func KnownFirmware() []Client {
	var clients []Client
	for _, code := range slices.Sorted(maps.Keys(architectures)) {
		clients = append(clients, Client{Firmware: architectures[code].firmware, ArchCode: code, HTTP: architectures[code].http})
	}
	return clients
}
