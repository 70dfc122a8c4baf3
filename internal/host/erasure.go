package host

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/inventory"
)

// Erasure is the record of one go-ahead to erase.
type Erasure struct {
	// ID is that of the order.
	ID      string    `json:"id"`
	Machine Machine   `json:"machine"`
	Depth   Depth     `json:"depth"`
	Started time.Time `json:"started_at"`
	// Heard is when the machine last reported, to within a minute.
	Heard time.Time    `json:"heard_at"`
	Ended time.Time    `json:"ended_at,omitzero"`
	Disks []ErasedDisk `json:"disks"`
	// Kept describes the machine's other disks.
	Kept []string `json:"kept,omitempty"`
}

// EraseResult is what has become of a disk.
type EraseResult string

// The results. A disk is cleared, and not erased, if only its signatures are gone.
const (
	DiskErasing EraseResult = "erasing"
	DiskErased  EraseResult = "erased"
	DiskCleared EraseResult = "cleared"
	DiskFailed  EraseResult = "failed"
)

// ErasedDisk is one disk of an [Erasure].
type ErasedDisk struct {
	DiskID
	// Name is the kernel's, in the boot that erased it.
	Name    string                `json:"name"`
	Model   string                `json:"model,omitempty"`
	Method  inventory.EraseMethod `json:"method,omitempty"`
	Result  EraseResult           `json:"result"`
	Percent int                   `json:"percent"`
	// Error says why it has failed, and Note why better methods were passed over.
	Error string    `json:"error,omitempty"`
	Note  string    `json:"note,omitempty"`
	Ended time.Time `json:"ended_at,omitzero"`
}

// Eraser is the boot that has had the host's latest go-ahead to erase.
type Eraser struct {
	BootID  string     `json:"boot_id"`
	Address netip.Addr `json:"address"`
	// TPM is the fingerprint of the key that its guard proved, if any.
	TPM string `json:"tpm,omitempty"`
	// Reported is true once it has shown that the go-ahead has arrived.
	Reported bool `json:"reported,omitempty"`
	// Number is the host's as the go-ahead left it.
	Number uint32 `json:"number"`
}

func (d ErasedDisk) device() string { return inventory.Disk{Name: d.Name}.Path() }

func (d ErasedDisk) String() string {
	text := describeDisk(inventory.Disk{Name: d.Name, SizeBytes: d.SizeBytes, Serial: d.Serial})
	switch d.Result {
	case DiskErasing:
		return fmt.Sprintf("%s %d%% (%s)", d.Name, d.Percent, cmp.Or(d.Method, "starting"))
	case DiskFailed:
		return text + " is not erased: " + d.Error
	case DiskCleared:
		return text + " has had its signatures cleared"
	}
	return fmt.Sprintf("%s is erased by %s, and verified", text, d.Method)
}

// Describe says how far each disk with one of some results has come.
func (e Erasure) Describe(results ...EraseResult) string {
	disks := filter(e.Disks, func(d ErasedDisk) bool { return slices.Contains(results, d.Result) })
	return strings.Join(mapped(disks, ErasedDisk.String), "; ")
}

// EraseOrdered reports whether the host has an order to erase that is in force.
func (h Host) EraseOrdered() bool { return h.Order != nil && h.Order.erases() && !h.Order.Unconfirmed }

func (o *Order) erases() bool { return o.Plan.Erase != "" }

// LastErasure gives zero for a host that has had no go-ahead to erase.
func (h Host) LastErasure() Erasure {
	if len(h.Erasures) == 0 {
		return Erasure{}
	}
	return h.Erasures[len(h.Erasures)-1]
}

// Erasing reports whether an erase has had its go-ahead, and has not ended.
func (h Host) Erasing() bool { return h.Eraser != nil && h.LastErasure().Ended.IsZero() }
