// Package host is a host's lifecycle, as pure functions. [Step] is the only
// way that a host changes, and [Describe] derives all that is not stored.
package host

import (
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

const (
	// MaxAttempts is how many go-aheads one install gets.
	MaxAttempts = 3
	// ProfileDebounce is how long a profile must be unchanged before a go-ahead. A
	// half-saved file can be valid and name another disk.
	ProfileDebounce = 5 * time.Second
	// maxRejections is how often a host may go from discovery to the installer
	// only to be refused there.
	maxRejections = 2
)

// Host is what bootd stores about a machine. Its JSON form is the stored
// format. Nothing behind its pointers and slices is ever changed in place.
type Host struct {
	ID string `json:"id"`
	// MACs starts with the one that the host was first known by.
	MACs      []boot.MAC           `json:"macs"`
	Inventory *inventory.Inventory `json:"inventory,omitempty"`
	// Recovered stands in for the SMBIOS facts of an inventory that was lost with the database.
	Recovered Machine `json:"recovered,omitzero"`
	// FromGuard is true when the guard sent Inventory, not discovery.
	FromGuard bool `json:"from_guard,omitempty"`
	// ClockSkew is how far Inventory's time was ahead of bootd's.
	ClockSkew time.Duration `json:"clock_skew,omitempty"`
	// Rediscover sends the host to discovery until a new boot has been read.
	Rediscover bool `json:"rediscover,omitempty"`
	// Target is the disk of its latest install or attempt, if known, and Mirror
	// that disk's mirror.
	Target DiskID `json:"target,omitzero"`
	Mirror DiskID `json:"mirror,omitzero"`
	// Unguarded is true while a script with `boot: always` may be served: discovery
	// has found no install on the machine, or an order has agreed to lose it.
	Unguarded bool `json:"unguarded,omitempty"`
	// GivenUp has the disks that an order let such a script write. An install on
	// one of them does not stop the script.
	GivenUp []DiskChange `json:"given_up,omitempty"`
	// Reusable is the ID of the bootstrap install that `then` may replace
	// without an operator's order.
	Reusable string `json:"reusable,omitempty"`
	// ReusedInstall is the ID of the bootstrap install for which `then` has
	// placed its one order.
	ReusedInstall string `json:"reused_install,omitempty"`
	// DiscoveryBoot is the boot ID of the last inventory from discovery.
	DiscoveryBoot string `json:"discovery_boot,omitempty"`
	// BootstrapBoot is the boot that has passed the early guard, until its go-ahead.
	BootstrapBoot string `json:"bootstrap_boot,omitempty"`
	// Number counts the installs that were begun or found.
	Number uint32 `json:"number,omitempty"`
	// Attempts has the boot ID of each go-ahead of install Number.
	Attempts  []string `json:"attempts,omitempty"`
	Write     *Write   `json:"write,omitempty"`
	Installed *Install `json:"installed,omitempty"`
	// Confirmed is the plan that the operator was shown on saving a profile with
	// `overwrite: true`. Until the host is installed, that key covers only this plan.
	Confirmed *Plan      `json:"confirmed,omitempty"`
	Order     *Order     `json:"order,omitempty"`
	Rejection *Rejection `json:"dispute,omitempty"`
	// Erasures has the latest go-aheads to erase, oldest first, and Eraser the boot that got the last.
	Erasures []Erasure `json:"erasures,omitempty"`
	Eraser   *Eraser   `json:"eraser,omitempty"`
	// KeepEmpty is true from an erase until an order is spent, or the profile asks for no install.
	KeepEmpty bool `json:"keep_empty,omitempty"`
	// Heard is how long bootd had run when it last heard of a host that may expire. It
	// is 0 for any other host.
	Heard time.Duration `json:"heard,omitempty"`
	// Tie is that of the last inventory that was taken for the host's.
	Tie  Tie  `json:"tie,omitempty"`
	Pins Pins `json:"pins,omitzero"`
	// Netbooted is true once it has asked bootd's DHCP for a boot file, and
	// FirmwareUUID is what its ROM then called itself.
	Netbooted    bool   `json:"netbooted,omitempty"`
	FirmwareUUID string `json:"firmware_uuid,omitempty"`
	// Claimant describes a machine that booted with the host's MAC after Recipient
	// had its config. Both then stay until the operator has dealt with it.
	Recipient *Recipient `json:"recipient,omitempty"`
	Claimant  string     `json:"claimant,omitempty"`
	// NextRecipient has had a go-ahead since there is a Claimant, and takes Recipient's place after that.
	NextRecipient *Recipient `json:"next_recipient,omitempty"`
}

// Write is the latest go-ahead of an install that has not succeeded.
type Write struct {
	BootID  string            `json:"boot_id"`
	Hash    Hash              `json:"hash"`
	GoAhead inventory.GoAhead `json:"go_ahead"`
	// Address is where the go-ahead went. It is zero in a write of store format 1.
	Address netip.Addr `json:"address,omitzero"`
	// TPM is the fingerprint of the key that the guard proved, if any.
	TPM string `json:"tpm,omitempty"`
	// SSHKey is the fingerprint of the host key that bootd has put in Config, if any.
	SSHKey string `json:"ssh_key,omitempty"`
	// Written has the other disks that the first boot changes, as it leaves them.
	Written []inventory.Disk `json:"written,omitempty"`
	// Config is the host's Ignition config, frozen and encrypted. It is dropped at the end.
	Config []byte `json:"config,omitempty"`
	// Ended is true once the write failed or the machine started again.
	Ended bool   `json:"ended,omitempty"`
	Error string `json:"error,omitempty"`
	// Reported is true when the agent itself said that it failed.
	Reported bool `json:"reported,omitempty"`
}

// IsAt reports whether the go-ahead may have gone to an address.
func (w *Write) IsAt(address netip.Addr) bool { return !w.Address.IsValid() || w.Address == address }

// Install is a system on a host's disk.
type Install struct {
	Identity
	// ID is the stamp's install ID; an adopted install has none.
	ID        string `json:"id,omitempty"`
	ClusterID string `json:"cluster_id,omitempty"`
	Adopted   bool   `json:"adopted,omitempty"`
	// Survived is the error of a failed reinstall that left this install in place.
	Survived string `json:"survived,omitempty"`
	// Custom is true for whatever the profile's own script did.
	Custom bool `json:"custom,omitempty"`
	// Replaced is true once its identity has passed to another machine, or was removed.
	// RemovedAs is then the hostname of one that was removed.
	Replaced  bool      `json:"replaced,omitempty"`
	RemovedAs string    `json:"removed_as,omitempty"`
	Since     time.Time `json:"since"`
}

// Identity is what an installed host keeps, whatever its profile says later.
type Identity struct {
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
}

// Rejection is a refusal by the guard that discovery could not foresee. It is
// stored so that the host does not go back and forth between the two for ever.
// It counts only while the profile has the same Hash.
type Rejection struct {
	// Count is how often the guard has failed checks that discovery had passed, as
	// when only one of their kernels has a driver for some disk.
	Count  int    `json:"count"`
	Reason string `json:"reason"`
	Hash   Hash   `json:"hash"`
	// Disks sums up the disks that discovery saw. Other disks clear the rejection.
	Disks string `json:"disks"`
	// BadConfig is true when the host's Ignition config could not be made. That
	// holds the host at once, and Count and Disks are unused.
	BadConfig bool `json:"unmerged,omitempty"`
}

// World is all that a decision depends on beside the host itself.
type World struct {
	Now time.Time
	// Profile is nil for a host without one.
	Profile *profiles.Profile
	// Hash and Changed are the profile's.
	Hash    Hash
	Changed time.Time
	// Holds is what the site lacks to install this host. No profile can waive them.
	Holds []condition.Condition
	// Waiting is what the host's turn in the cluster waits for.
	Waiting []condition.Condition
	// Reuse is true once the profile is that of `then`.
	Reuse bool
	// Clashes are the failed checks that depend on more than this host. The code
	// of each is the name of its check, by which a profile can waive it.
	Clashes []condition.Condition
	Image   Image
	// Storage is what the host's config and its MachineConfigs do to disks.
	Storage rootfs.Storage
	// IgnitionMinor is the x of the config's spec 3.x.
	IgnitionMinor int
	// SecureBoot is true when the settings say that the machine uses it.
	SecureBoot bool
	// Network has the static address that the installed system would get, if any.
	Network boot.Network
	// Booted is the NIC that the machine boots from.
	Booted boot.MAC
	// Leased is the address that the host holds from bootd, if any.
	Leased    netip.Addr
	ClusterID string
	// Cluster is the name of that cluster, and Clusters has that of each prepared one
	// by its ID. Both matter only in a site with several.
	Cluster  string
	Clusters map[string]string
	// InPlace is true for a single node, which bootstraps in its live system.
	InPlace bool
	// WarnOnly lets undersized hardware install.
	WarnOnly bool
}

// Image is what the SCOS build that would be installed needs.
type Image struct {
	Arch boot.Arch
	// CPULevel is the least x86-64 level, or 0 for any.
	CPULevel int
	// MaxIgnitionMinor is the x of the newest spec 3.x that it reads, or 0 if unknown.
	MaxIgnitionMinor int
	// FailsSecureBoot is true for a build that is known not to start under it.
	FailsSecureBoot bool
}

// Hash is the start of an effective profile's hash.
type Hash [12]byte

// Ticket is what an install's URL names beside the host.
type Ticket struct {
	Number uint32
	Hash   Hash
}

// New gives a host that has only been heard of.
func New(mac boot.MAC) Host {
	return Host{ID: mac.Dashes(), MACs: []boot.MAC{mac}}
}

// NextTicket gives the ticket for a boot into the installer.
func (h Host) NextTicket(w World) Ticket {
	if h.Write != nil && !h.orderInForce(w) {
		return Ticket{h.Number, w.Hash}
	}
	return Ticket{h.Number + 1, w.Hash}
}

// Finished reports whether the ticket's install is over.
func (h Host) Finished(t Ticket) bool {
	return t.Number < h.Number || t.Number == h.Number && h.Write == nil
}

// Config gives the encrypted config that the ticket's go-ahead froze, or nil.
func (h Host) Config(t Ticket) []byte {
	if !h.writing() || t != (Ticket{h.Number, h.Write.Hash}) {
		return nil
	}
	return h.Write.Config
}

// Claim gives the install that is on the host's disk or on its way there, or zero.
func (h Host) Claim() Install {
	switch {
	case h.Installed != nil:
		return *h.Installed
	case h.writing():
		stamp := h.Write.GoAhead.Stamp
		return Install{Identity: stampedIdentity(stamp), ID: stamp.InstallID, ClusterID: stamp.ClusterID}
	}
	return Install{}
}

func (h Host) writing() bool { return h.Write != nil && !h.Write.Ended }

func (h Host) failed() bool { return len(h.Attempts) >= MaxAttempts && !h.writing() }

// freshInventory gives the inventory, or nil if a write has outdated what it says of the disks.
func (h Host) freshInventory() *inventory.Inventory {
	if h.Write != nil && h.FromGuard && h.Inventory.BootID == h.Write.BootID {
		return nil
	}
	return h.Inventory
}

// installs reports whether the profile asks for SCOS.
func (w World) installs() bool { return w.Profile != nil && w.Profile.Role.Installs() && !w.custom() }

func (w World) waives(check profiles.Check) bool { return slices.Contains(w.Profile.Waived, check) }

const profileChanging = "the profile has just changed; waiting for it to settle"

// profileStable reports whether the profile has been unchanged for [ProfileDebounce].
func (w World) profileStable() bool { return w.Now.Sub(w.Changed).Abs() >= ProfileDebounce }

// Foreign reports whether the host's install is another cluster's. The advice
// for that is to wipe it, so it is false when the site has no cluster ID, and
// when the install has none and the host has a profile here. It is true for a
// host that is to move between the site's clusters.
func (h Host) Foreign(w World) bool {
	if h.Leaves(w) != "" {
		return true
	}
	if h.Installed == nil || h.Installed.Custom || w.ClusterID == "" {
		return false
	}
	return h.Installed.ClusterID != w.ClusterID && (h.Installed.ClusterID != "" || w.Profile == nil)
}

// Leaves names the site's cluster that a host is installed in, unless that is its profile's.
func (h Host) Leaves(w World) string {
	if h.Installed == nil || h.Installed.Custom || h.Installed.ClusterID == w.ClusterID {
		return ""
	}
	return w.Clusters[h.Installed.ClusterID]
}

// identity gives what the profile would make of the host.
func (w World) identity() Identity {
	if w.Profile == nil {
		return Identity{}
	}
	return Identity{Role: w.Profile.Role, Hostname: w.Profile.Hostname, IP: w.Profile.IP}
}

// fixedIdentity is identity, with the leased address if the profile names none.
func (w World) fixedIdentity() Identity {
	id := w.identity()
	if !id.IP.IsValid() {
		id.IP = w.Leased
	}
	return id
}
