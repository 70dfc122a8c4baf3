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
	// SettleTime is how long a profile must be unchanged before a go-ahead. A
	// half-saved file can be valid and name another disk.
	SettleTime = 5 * time.Second
	// maxDisputes is how often a host may go from discovery to the installer
	// only to be refused there.
	maxDisputes = 2
)

// Host is what bootd stores about a machine. Its JSON form is the stored
// format. Nothing behind its pointers and slices is ever changed in place.
type Host struct {
	ID string `json:"id"`
	// MACs starts with the one that the host was first known by.
	MACs      []boot.MAC           `json:"macs"`
	Inventory *inventory.Inventory `json:"inventory,omitempty"`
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
	// has found no install on the machine, or an order has given that up.
	Unguarded bool `json:"unguarded,omitempty"`
	// GivenUp has the disks that an order gave up to such a script, which may
	// leave an install on them.
	GivenUp []DiskChange `json:"given_up,omitempty"`
	// Reusable is the bootstrap install that `then: worker` may order away unasked.
	Reusable string `json:"reusable,omitempty"`
	// ReusedInstall is the bootstrap install that `then: worker` has ordered away.
	ReusedInstall string `json:"reused_install,omitempty"`
	// DiscoveryBoot is the boot ID of the last inventory from discovery.
	DiscoveryBoot string `json:"discovery_boot,omitempty"`
	// Number counts the installs that were begun or found.
	Number uint32 `json:"number,omitempty"`
	// Attempts has the boot ID of each go-ahead of install Number.
	Attempts  []string `json:"attempts,omitempty"`
	Write     *Write   `json:"write,omitempty"`
	Installed *Install `json:"installed,omitempty"`
	// Confirmed is the plan that the operator was shown on saving a profile with
	// `overwrite: true`. Until the host is installed, that key reaches no further.
	Confirmed *Plan    `json:"confirmed,omitempty"`
	Order     *Order   `json:"order,omitempty"`
	Dispute   *Dispute `json:"dispute,omitempty"`
}

// Write is the latest go-ahead of an install that has not succeeded.
type Write struct {
	BootID  string            `json:"boot_id"`
	Hash    Hash              `json:"hash"`
	GoAhead inventory.GoAhead `json:"go_ahead"`
	// Written has the other disks that the first boot changes, as it leaves them.
	Written []inventory.Disk `json:"written,omitempty"`
	// Config is the host's Ignition config, frozen. It is dropped at the end.
	Config []byte `json:"config,omitempty"`
	// Ended is true once the write failed or the machine started again.
	Ended bool   `json:"ended,omitempty"`
	Error string `json:"error,omitempty"`
	// Reported is true when the agent itself said that it failed.
	Reported bool `json:"reported,omitempty"`
}

// Install is a system on a host's disk.
type Install struct {
	Identity
	// ID is the stamp's install ID; an adopted install has none.
	ID        string `json:"id,omitempty"`
	ClusterID string `json:"cluster_id,omitempty"`
	Adopted   bool   `json:"adopted,omitempty"`
	// Survived says why a reinstall that was to replace this one did not.
	Survived string `json:"survived,omitempty"`
	// Custom is true for whatever the profile's own script did.
	Custom bool `json:"custom,omitempty"`
	// Replaced is true once its identity has passed to another machine.
	Replaced bool      `json:"replaced,omitempty"`
	Since    time.Time `json:"since"`
}

// Identity is what an installed host keeps, whatever its profile says later.
type Identity struct {
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
}

// Dispute records that the guard refused a host that discovery had passed, as
// when only one of their kernels has a driver for some disk.
type Dispute struct {
	Count  int    `json:"count"`
	Reason string `json:"reason"`
	Hash   Hash   `json:"hash"`
	// Disks sums up the disks that discovery saw.
	Disks string `json:"disks"`
	// Unmerged is true when the reason is that the host's config could not be made.
	Unmerged bool `json:"unmerged,omitempty"`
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
	// Reuse is true once the profile is that of `then: worker`.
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
	// Offline is true when a proxy or a mirror stands in for a gateway.
	Offline bool
	// Booted is the NIC that the machine boots from.
	Booted boot.MAC
	// Leased is the address that the host holds from bootd, if any.
	Leased    netip.Addr
	ClusterID string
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
	if h.Write != nil && !h.orderStands(w) {
		return Ticket{h.Number, w.Hash}
	}
	return Ticket{h.Number + 1, w.Hash}
}

// Finished reports whether the ticket's install is over.
func (h Host) Finished(t Ticket) bool {
	return t.Number < h.Number || t.Number == h.Number && h.Write == nil
}

// Config gives the Ignition config that the ticket's go-ahead froze, or nil.
func (h Host) Config(t Ticket) []byte {
	if !h.writing() || t != (Ticket{h.Number, h.Write.Hash}) {
		return nil
	}
	return h.Write.Config
}

// Kept gives the identity that is on the host's disk or on its way there.
func (h Host) Kept() (Identity, bool) {
	switch {
	case h.Installed != nil:
		return h.Installed.Identity, true
	case h.writing():
		return stampedIdentity(h.Write.GoAhead.Stamp), true
	}
	return Identity{}, false
}

func (h Host) writing() bool { return h.Write != nil && !h.Write.Ended }

func (h Host) failed() bool { return len(h.Attempts) >= MaxAttempts && !h.writing() }

// current gives the inventory, or nil if a write has outdated it.
func (h Host) current() *inventory.Inventory {
	if h.Write != nil && h.FromGuard && h.Inventory.BootID == h.Write.BootID {
		return nil
	}
	return h.Inventory
}

// installs reports whether the profile asks for SCOS.
func (w World) installs() bool { return w.Profile != nil && w.Profile.Role.Installs() && !w.custom() }

func (w World) waives(check profiles.Check) bool { return slices.Contains(w.Profile.Waived, check) }

const unsettled = "the profile has just changed; waiting for it to settle"

func (w World) settled() bool { return w.Now.Sub(w.Changed).Abs() >= SettleTime }

// Foreign reports whether the host's install is another cluster's. The advice
// for that is to wipe it, so a missing ID gets the benefit of the doubt: the
// site's always, and the install's if the host has a profile here.
func (h Host) Foreign(w World) bool {
	if h.Installed == nil || h.Installed.Custom || w.ClusterID == "" {
		return false
	}
	return h.Installed.ClusterID != w.ClusterID && (h.Installed.ClusterID != "" || w.Profile == nil)
}

// identity gives what the profile would make of the host.
func (w World) identity() Identity {
	if w.Profile == nil {
		return Identity{}
	}
	return Identity{Role: w.Profile.Role, Hostname: w.Profile.Hostname, IP: w.Profile.IP}
}

// fixedIdentity turns the lease into the address when the profile names none.
func (w World) fixedIdentity() Identity {
	id := w.identity()
	if !id.IP.IsValid() {
		id.IP = w.Leased
	}
	return id
}
