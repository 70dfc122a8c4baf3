// Package admin is the operator's side of a running bootd: the API under
// /api/v1. The commands reach it through package client.
package admin

import (
	"net/netip"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Host is a line of the host list.
type Host struct {
	MAC      boot.MAC   `json:"mac"`
	State    boot.State `json:"state"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	// Reason is the first of Reasons in words, or "".
	Reason  string                `json:"reason"`
	Reasons []condition.Condition `json:"reasons"`
	Group   string                `json:"group,omitempty"`
	// Cluster is set only in a site with several.
	Cluster string          `json:"cluster,omitempty"`
	Stuck   *timeline.Stuck `json:"stuck,omitempty"`
	// Ordered is true while an order to reinstall is open.
	Ordered bool `json:"ordered,omitempty"`
	// Operation is the open one that it is in, or in an answer the one that the request has started.
	Operation *fleet.Operation `json:"operation,omitempty"`
	Hardware  *Hardware        `json:"hardware,omitempty"`
	// Switch is at the other end of the NIC that it booted from.
	Switch   *Switch   `json:"switch,omitempty"`
	Download *Download `json:"download,omitempty"`
	// Erasing is the erase that is under way.
	Erasing *host.Erasure `json:"erasing,omitempty"`
	// BMC is true if its profile names one, which can tell whether it is on.
	BMC bool `json:"bmc,omitempty"`
	// Keywords are for searching: its other MACs, and the names and serials of its parts.
	Keywords []string `json:"keywords,omitempty"`
}

// Hardware sums up an inventory.
type Hardware struct {
	Vendor      string `json:"vendor"`
	Product     string `json:"product"`
	Serial      string `json:"serial"`
	Arch        string `json:"arch"`
	Threads     int    `json:"threads"`
	MemoryBytes uint64 `json:"memory_bytes"`
	// Disks and DiskBytes leave out removable ones.
	Disks     int    `json:"disks"`
	DiskBytes uint64 `json:"disk_bytes"`
}

// Switch is a switch port, as LLDP names it.
type Switch struct {
	Name string `json:"name"`
	Port string `json:"port"`
	// PortID is set if the switch's ID for the port is an index or a MAC, so that Port is its description.
	PortID string `json:"port_id,omitempty"`
}

// Download is an image on its way to a machine.
type Download = timeline.Download

// Detail is all that the API tells of a host. It is built field by field,
// since the stored host has its Ignition config in it.
type Detail struct {
	Host
	ID   string     `json:"id"`
	MACs []boot.MAC `json:"macs"`
	// Profile is the host's file, relative to the site directory.
	Profile  string            `json:"profile"`
	Problems []site.Problem    `json:"problems,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []string          `json:"taints,omitempty"`
	Checks   []host.Result     `json:"checks,omitempty"`
	// Script is true when its profile has its own, which no guard keeps from any disk.
	Script bool `json:"script,omitempty"`
	// Disk names the disk that would be or was installed to.
	Disk     string   `json:"disk,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Drift    []string `json:"drift,omitempty"`
	// Identified is what showed last that the machine is this host: tpm, lease,
	// reservation, neighbour or hardware. It is empty until the machine has been read.
	Identified string `json:"identified,omitempty"`
	// TPMKey is the fingerprint of the endorsement key that is recorded for it.
	TPMKey string `json:"tpm_key,omitempty"`
	// DroppedTPMKey is the `tpm_key` that a replacement has just taken out of the profile.
	DroppedTPMKey string `json:"dropped_tpm_key,omitempty"`
	// Dropped is all that it has taken out, as that was the old machine's.
	Dropped []string `json:"dropped,omitempty"`
	// SSHKey and BMCCertificate are the pinned fingerprints.
	SSHKey         string `json:"ssh_key,omitempty"`
	BMCCertificate string `json:"bmc_certificate,omitempty"`
	// Changes wait for the operator to trust them.
	Changes []host.Change `json:"changes,omitempty"`
	// Attempts counts the go-aheads of an install that has not succeeded.
	Attempts int      `json:"attempts"`
	Order    *Order   `json:"order,omitempty"`
	Install  *Install `json:"install,omitempty"`
	// Erasures are its latest erases, oldest first.
	Erasures  []host.Erasure       `json:"erasures,omitempty"`
	Inventory *inventory.Inventory `json:"inventory"`
	Timeline  timeline.Entries     `json:"timeline"`
	// Restart, in the answer to a change, says how the machine was restarted or
	// why it was not.
	Restart string `json:"restart,omitempty"`
	// RestartOutcome says the same to a program.
	RestartOutcome restart.Outcome `json:"restart_outcome,omitempty"`
}

// Order is an open order to reinstall, or to erase if its plan says so.
type Order struct {
	Placed time.Time `json:"placed"`
	Lapses time.Time `json:"lapses"`
	// Plan is the one that was agreed to.
	Plan host.Plan `json:"plan"`
	// Unconfirmed is true while it allows nothing until it is placed again.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Install is the system on a host's disk.
type Install struct {
	ID        string    `json:"id"`
	ClusterID string    `json:"cluster_id"`
	Since     time.Time `json:"since"`
	Adopted   bool      `json:"adopted"`
	// Foreign is true when it belongs to another cluster.
	Foreign bool `json:"foreign"`
}

// Assignment is a change to a host's profile. Empty fields stay as they are.
type Assignment struct {
	Role       boot.Role `json:"role,omitempty"`
	Group      string    `json:"group,omitempty"`
	Cluster    string    `json:"cluster,omitempty"`
	Hostname   string    `json:"hostname,omitempty"`
	IP         string    `json:"ip,omitempty"`
	DiskSerial string    `json:"disk_serial,omitempty"`
	DiskPath   string    `json:"disk_path,omitempty"`
	DiskAuto   bool      `json:"disk_auto,omitempty"`
	// Set and Clear take the keys of [ops.ProfileFile.Effective].
	Set   map[string]any `json:"set,omitempty"`
	Clear []string       `json:"clear,omitempty"`
	// Plan is the ID of the preview that the operator has agreed to, if any.
	Plan PlanID `json:"plan,omitempty"`
}

// Power is whether a machine is on.
type Power struct {
	On bool `json:"on"`
	// Verified, in the answer to a GET, is true if the BMC's serial or UUID is the host's.
	Verified bool `json:"verified,omitempty"`
	// Now, in a switch to off, cuts the power without asking for a shutdown.
	Now bool `json:"now,omitempty"`
	// Force, in a switch to off, goes past the refusal that protects etcd's quorum.
	Force bool `json:"force,omitempty"`
	// Stopped, in the answer to a switch to off, says how the machine came to be off.
	Stopped restart.Stop `json:"stopped,omitempty"`
	// WakeSent answers a switch to on of a host without a BMC. On is then false, as
	// bootd cannot tell whether Wake-on-LAN has worked.
	WakeSent bool `json:"wake_sent,omitempty"`
}

// Replacement names the machine that takes over a profile.
type Replacement struct {
	By string `json:"by"`
	// Force and After are as in a [Removal].
	Force bool   `json:"force,omitempty"`
	After string `json:"after,omitempty"`
	// Plan is the ID of the preview that the operator has agreed to, if any.
	Plan PlanID `json:"plan,omitempty"`
}

func summary(v fleet.View) Host {
	h := Host{
		MAC: v.MAC(), State: v.State, Role: v.Role, Hostname: v.Hostname, IP: v.Address, Reason: v.Reason(), Reasons: reasonsOf(v),
		Cluster: clusterOf(v), Stuck: v.Stuck, Ordered: v.Host.Ordered(), BMC: restart.HasBMC(v), Keywords: keywords(v),
	}
	if op := v.Operation; op.ID != "" {
		h.Operation = &op
	}
	if v.Profile != nil {
		h.Group = v.Profile.Group
	}
	if download := v.Download; download != (Download{}) {
		h.Download = &download
	}
	if v.Host.Erasing() {
		h.Erasing = new(v.Host.LastErasure())
	}
	if inv := v.Host.Inventory; inv != nil {
		h.Hardware, h.Switch = hardware(inv), switchOf(inv, v.Booted)
	}
	return h
}

// reasonsOf never gives nil, so that the JSON has an array.
func reasonsOf(v fleet.View) []condition.Condition {
	return append([]condition.Condition{}, v.Reasons...)
}

func hardware(inv *inventory.Inventory) *Hardware {
	h := &Hardware{
		Vendor: inv.System.Vendor, Product: inv.System.Product, Serial: inv.System.Serial,
		Arch: inv.CPU.Architecture, Threads: inv.CPU.Threads, MemoryBytes: inv.MemoryBytes,
	}
	for _, d := range inv.Disks {
		if !d.Removable {
			h.Disks++
			h.DiskBytes += d.SizeBytes
		}
	}
	return h
}

func switchOf(inv *inventory.Inventory, booted boot.MAC) *Switch {
	for _, nic := range inv.Interfaces {
		if nic.LLDP == (inventory.Neighbour{}) {
			continue
		}
		if mac, _ := boot.ParseMAC(nic.MAC); mac == booted {
			s := &Switch{Name: nic.LLDP.Switch, Port: nic.LLDP.PortName()}
			if s.Port != nic.LLDP.Port {
				s.PortID = nic.LLDP.Port
			}
			return s
		}
	}
	return nil
}

func (a *API) detail(v fleet.View) Detail {
	var examined host.Examination
	if h, w, err := a.Fleet.Planning(v.MAC()); err == nil {
		examined = host.Examine(h, w)
	}
	d := Detail{
		Host: summary(v), ID: v.Host.ID, MACs: v.MACs, Problems: v.Problems, Warnings: v.Warnings, Drift: v.Drift,
		Attempts: len(v.Host.Attempts), Inventory: v.Host.Inventory, Timeline: append(timeline.Entries{}, v.Timeline...),
		Checks: examined.Checks, Disk: examined.Disk, Identified: v.Host.Identified(), TPMKey: v.Host.Pins.TPM.Known,
		SSHKey: v.Host.SSHKey(), Changes: v.Changes, Erasures: v.Host.Erasures,
	}
	if v.Profile != nil {
		d.Profile, d.Labels, d.Script = v.Profile.File, v.Profile.Labels, v.Profile.Script != ""
		if pin := v.Host.Pins.BMC; pin.Scope == v.Profile.BMC.PinScope() {
			d.BMCCertificate = pin.Known
		}
		for _, t := range v.Profile.Taints {
			d.Taints = append(d.Taints, t.Text())
		}
	}
	if o := v.Host.Order; o != nil {
		d.Order = &Order{Placed: o.Placed, Lapses: o.Placed.Add(host.OrderLifetime), Plan: o.Plan, Unconfirmed: o.Unconfirmed}
		// An order from before there were plans has none.
		d.Order.Plan.Disks = append([]host.DiskChange{}, o.Plan.Disks...)
	}
	if i := v.Host.Installed; i != nil {
		d.Install = &Install{ID: i.ID, ClusterID: i.ClusterID, Since: i.Since, Adopted: i.Adopted, Foreign: v.Foreign}
	}
	return d
}
