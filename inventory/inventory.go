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
	Board       Board       `json:"board,omitzero"`
	Firmware    Firmware    `json:"firmware,omitzero"`
	GPUs        []GPU       `json:"gpus,omitempty"`
	// TPM is its version, such as 2.0, or empty without one.
	TPM string `json:"tpm,omitempty"`
	// TPMKey is the endorsement key of a TPM 2.0, in PKIX DER form. TPMError says
	// why such a TPM gave none, or could not prove it.
	TPMKey   []byte `json:"tpm_key,omitempty"`
	TPMError string `json:"tpm_error,omitempty"`
	// BMCAddress is the management controller's IPv4 address, if it has one.
	BMCAddress string `json:"bmc_address,omitempty"`
	// Time is the machine's clock when the inventory was sent.
	Time time.Time `json:"time,omitzero"`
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

// Board is the main board.
type Board struct {
	Vendor  string `json:"vendor,omitempty"`
	Product string `json:"product,omitempty"`
	Serial  string `json:"serial,omitempty"`
}

// Firmware is the BIOS, and how it started this boot.
type Firmware struct {
	Vendor  string `json:"vendor,omitempty"`
	Version string `json:"version,omitempty"`
	Date    string `json:"date,omitempty"`
	// Mode is bios or uefi.
	Mode string `json:"mode,omitempty"`
	// SecureBoot is nil when it could not be read.
	SecureBoot *bool `json:"secure_boot,omitempty"`
	// BootCurrent is the UEFI entry that started this boot, and so leads to
	// bootd. It is zero when unknown.
	BootCurrent BootEntry `json:"boot_current,omitzero"`
}

// GPU is a display controller or an accelerator.
type GPU struct {
	PCIAddress string `json:"pci_address"`
	// ID is the PCI vendor and device, such as 10de:20b5.
	ID     string `json:"id"`
	Vendor string `json:"vendor,omitempty"`
}

// CPU sums up all of a machine's processors.
type CPU struct {
	// Architecture is the kernel's name for it, such as x86_64.
	Architecture string `json:"architecture,omitempty"`
	Model        string `json:"model,omitempty"`
	Threads      int    `json:"threads"`
	Cores        int    `json:"cores,omitempty"`
	// Level is the x86-64 level, from 1 to 4, or 0 when unknown.
	Level int `json:"x86_64_level,omitempty"`
}

// Interface is a physical Ethernet port.
type Interface struct {
	Name string `json:"name"`
	MAC  string `json:"mac"`
	// SpeedMbps is 0 when unknown, as without a link.
	SpeedMbps int `json:"speed_mbps,omitempty"`
	// Carrier is nil when it could not be read.
	Carrier    *bool  `json:"carrier,omitempty"`
	Driver     string `json:"driver,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	// LLDP is zero until the switch has announced itself.
	LLDP Neighbour `json:"lldp,omitzero"`
}

// Neighbour is the switch port at the other end of a cable.
type Neighbour struct {
	// Switch is its system name, else its chassis ID.
	Switch          string `json:"switch"`
	Port            string `json:"port"`
	PortDescription string `json:"port_description,omitempty"`
}

// Disk is a whole block device that has a medium.
type Disk struct {
	// Name is the kernel's name in this boot, such as vda.
	Name      string `json:"name"`
	SizeBytes uint64 `json:"size_bytes"`
	Model     string `json:"model,omitempty"`
	Serial    string `json:"serial"`
	Vendor    string `json:"vendor,omitempty"`
	// These three are spelled as udev's ID_WWN, ID_WWN_WITH_EXTENSION and
	// ID_WWN_VENDOR_EXTENSION are. An NVMe disk has only the first.
	WWN                string `json:"wwn,omitempty"`
	WWNWithExtension   string `json:"wwn_with_extension,omitempty"`
	WWNVendorExtension string `json:"wwn_vendor_extension,omitempty"`
	// HCTL is the SCSI address, such as 0:0:1:0.
	HCTL string `json:"hctl,omitempty"`
	// Transport is nvme, nvmeof, sata, ata, sas, fc, iscsi, scsi, usb, mmc, virtio or xen.
	Transport  string `json:"transport,omitempty"`
	Rotational bool   `json:"rotational"`
	// Removable is also true for USB disks and a BMC's virtual media.
	Removable bool `json:"removable"`
	// Links are the disk's names under /dev/disk/by-id and /dev/disk/by-path,
	// as whole paths.
	Links    []string `json:"links,omitempty"`
	Contents Contents `json:"contents"`
	Stamp    *Stamp   `json:"stamp,omitempty"`
	// TableID is the GPT's disk GUID or the MBR's disk ID, spelled as blkid's
	// PTUUID is. It is empty if the disk has no partition table, or an ID of zero.
	TableID string `json:"table_id,omitempty"`
	// Filesystem is what lies on the whole disk, if it has no partitions.
	Filesystem Filesystem  `json:"filesystem,omitzero"`
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is an entry of a disk's partition table.
type Partition struct {
	Number     int        `json:"number"`
	SizeBytes  uint64     `json:"size_bytes"`
	Name       string     `json:"name,omitempty"`
	Filesystem Filesystem `json:"filesystem,omitzero"`
}

// Filesystem is a known superblock.
type Filesystem struct {
	// Type is as blkid names it, such as xfs or LVM2_member.
	Type  string `json:"type"`
	Label string `json:"label,omitempty"`
	// UUID is spelled as blkid spells it. It is empty if the agent could not read one.
	UUID string `json:"uuid,omitempty"`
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
