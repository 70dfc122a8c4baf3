// Package inventory is the schema of what the agent says about a machine, and
// of the few messages that the agent and bootd exchange.
package inventory

import "time"

// SchemaVersion is the version of [Inventory] that this build writes. Fields
// are only ever added, and readers ignore those they do not know.
const SchemaVersion = 1

// Inventory is a machine's hardware, as one boot saw it. Every string in it is
// the machine's own word and may hold anything.
type Inventory struct {
	SchemaVersion int    `json:"schema_version"`
	BootID        string `json:"boot_id"`
	System        System `json:"system"`
	CPU           CPU    `json:"cpu"`
	// MemoryBytes is the RAM that the kernel can use, or 0 when unknown.
	MemoryBytes uint64      `json:"memory_bytes"`
	Interfaces  []Interface `json:"interfaces"`
	Disks       []Disk      `json:"disks"`
	// Errors names each part that could not be read.
	Errors []string `json:"errors,omitempty"`
}

// System is the machine's SMBIOS description. It is for display only: boards
// share UUIDs and blades share serials.
type System struct {
	Vendor  string `json:"vendor"`
	Product string `json:"product"`
	Serial  string `json:"serial"`
	UUID    string `json:"uuid"`
}

// CPU sums up all of a machine's processors.
type CPU struct {
	// Architecture is the kernel's name for it, such as x86_64.
	Architecture string `json:"architecture,omitempty"`
	Model        string `json:"model,omitempty"`
	Threads      int    `json:"threads"`
}

// Interface is a physical Ethernet port.
type Interface struct {
	Name string `json:"name"`
	MAC  string `json:"mac"`
}

// Disk is a whole block device that has a medium.
type Disk struct {
	// Name is the kernel's name in this boot, such as vda.
	Name       string `json:"name"`
	SizeBytes  uint64 `json:"size_bytes"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial"`
	Rotational bool   `json:"rotational"`
	// Removable is also true for USB disks and a BMC's virtual media.
	Removable bool `json:"removable"`
	// Links are the disk's names under /dev/disk/by-id and /dev/disk/by-path,
	// as whole paths.
	Links    []string `json:"links,omitempty"`
	Contents Contents `json:"contents"`
	Stamp    *Stamp   `json:"stamp,omitempty"`
}

// Path gives the disk's device node in the boot that reported it.
func (d Disk) Path() string { return "/dev/" + d.Name }

// Contents says what a write to a disk would destroy.
type Contents string

// A missing or unfamiliar value counts as [Unknown].
const (
	Empty   Contents = "empty"
	Data    Contents = "data"
	CoreOS  Contents = "coreos"
	Unknown Contents = "unknown"
)

// Stamp is the mark that the agent leaves on a disk after a good write. It
// lets bootd recognise an install even when it has lost all of its state.
type Stamp struct {
	InstallID string `json:"install_id"`
	Role      string `json:"role"`
	ClusterID string `json:"cluster_id"`
	Hostname  string `json:"hostname,omitempty"`
	IP        string `json:"ip,omitempty"`
	// Issued is when bootd gave the go-ahead, by bootd's clock.
	Issued time.Time `json:"issued,omitzero"`
}
