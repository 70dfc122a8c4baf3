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
	// Group is the group that the host names, if any.
	Group string
	// Cluster is the name of the cluster that it is for, or "" if no file says.
	Cluster string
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
	// Waived lists the checks that do not hold this host back.
	Waived  []Check
	Network Network
	// Labels and Taints are for the host's Kubernetes node.
	Labels map[string]string
	Taints []Taint
	BMC    BMC
	// Vars are the variables for templates.
	Vars map[string]string
	// Script, from x.ipxe, replaces the install script unless it is empty.
	Script string
	// Then is the role that a bootstrap host is reinstalled with, or empty.
	Then boot.Role
	// BootAlways serves Script at every boot, with no order.
	BootAlways bool
	// Ignition holds the configs to merge over the role's, lowest layer first.
	Ignition []Fragment
	// KernelArgs are more arguments for discovery and the installer: the
	// groups', then the host's own. The site's come before them.
	KernelArgs []string
	Encrypt    Encrypt
	// TPMKey is the fingerprint of the only TPM that may install as this host, or empty.
	TPMKey string
}

// Disk says which disk to install to. Every field that is set must match. The
// zero value needs the host to have only one disk that qualifies.
type Disk struct {
	// Path is a device node, or a link under /dev/disk.
	Path   string
	Serial string
	// Model and Vendor match any part of the disk's.
	Model, Vendor                             string
	HCTL                                      string
	WWN, WWNWithExtension, WWNVendorExtension string
	// MinSizeGiB is Metal3's minSizeGigabytes, which Ironic reads as GiB.
	MinSizeGiB uint64
	// Rotational is nil for either kind.
	Rotational *bool
	// Auto lets bootd choose among several disks. No hint is set with it.
	Auto bool
	// Mirror installs to a RAID 1 of two disks. No hint that only one disk can
	// match is set with it.
	Mirror bool
}

// Network is how the installed system is connected, beside its address.
type Network struct {
	// VLAN is 0 for the PXE VLAN, and MTU for the default.
	VLAN, MTU int
	// Bond is nil without one.
	Bond *Bond
}

// Bond joins several NICs into one link.
type Bond struct {
	// Members are interface names or MACs. With none, they are picked from the
	// inventory.
	Members []string
	Mode    string
	// Options are the bonding driver's other options, such as miimon.
	Options map[string]string
	// Early bonds the installer too, for a switch that forces it.
	Early bool
}

// Taint is a Kubernetes node taint.
type Taint struct {
	Key, Value, Effect string
}

// BMC is how to reach a host's management controller. It holds no password.
type BMC struct {
	// Address is a URL such as redfish://198.18.0.9/redfish/v1/Systems/1 or
	// ipmi://198.18.0.9.
	Address  string
	Username string
	// One of these says where the password is. A relative file starts at the
	// site directory.
	PasswordFile, PasswordEnv string
	// Insecure accepts a certificate that no CA vouches for, and pins the first.
	Insecure bool
	// SkipIdentity uses the BMC even if its serial and UUID are not the host's.
	SkipIdentity bool
}

// Check is the name of a host check.
type Check string

// The host checks.
const (
	CheckCPU          Check = "cpu"
	CheckMemory       Check = "memory"
	CheckDisk         Check = "disk"
	CheckArchitecture Check = "architecture"
	CheckCPULevel     Check = "cpu-level"
	CheckHostname     Check = "hostname"
	CheckAddress      Check = "address"
	CheckGateway      Check = "gateway"
	CheckDNS          Check = "dns"
	CheckClock        Check = "clock"
	CheckOldInstall   Check = "old-install"
	CheckBalancer     Check = "balancer"
	CheckBondLink     Check = "bond-link"
	CheckSecureBoot   Check = "secure-boot"
	CheckIgnitionSpec Check = "ignition-spec"
	CheckTPM          Check = "tpm"

	CheckCertificateAge Check = "certificate-age"
)
