// Package profiles parses, layers and validates the files that give hosts
// their roles.
package profiles

import (
	"net/netip"

	"github.com/bootd/bootd/boot"
)

// Profile is a host's effective profile: its own file over its groups'.
type Profile struct {
	// File is the host's own file, relative to the site directory.
	File string
	// MACs has at least one entry.
	MACs []boot.MAC
	// Role is RoleDiscovery when no file gives one.
	Role     boot.Role
	Hostname string
	IP       netip.Addr
	// IPFromDHCP says that the site's own DHCP server reserves IP.
	IPFromDHCP bool
	Disk       Disk
	// Overwrite lets an install destroy data, but never another install.
	Overwrite bool
	// Adopt keeps a CoreOS that is already there as this host's install.
	Adopt bool
	// SecureBoot is nil when the site's default holds.
	SecureBoot *bool
	// Loaders name the operator's own loaders, which come before the site's.
	Loaders []string
	// Ignition holds the configs to merge over the role's, lowest layer first.
	Ignition []Fragment
}

// Disk says which disk to install to. Every field that is set must match. The
// zero value needs the host to have only one disk that qualifies.
type Disk struct {
	// Path is a device node, or a link under /dev/disk.
	Path   string
	Serial string
}

// Fragment is one valid Ignition config.
type Fragment struct {
	// File is its source, relative to the site directory.
	File string
	JSON []byte
}
