package inventory

// EraseGoAhead is the 200 answer to the guard of an erase: leave to erase exactly
// these disks, in this boot only.
type EraseGoAhead struct {
	// Disks has devices such as /dev/sda.
	Disks []string `json:"disks"`
	// Quick asks only for their signatures to be cleared.
	Quick bool `json:"quick,omitempty"`
}

// EraseMethod is how a disk is erased.
type EraseMethod string

// The methods. A full erase tries the first four in this order.
const (
	NVMeSanitize   EraseMethod = "nvme-sanitize"
	NVMeFormat     EraseMethod = "nvme-format"
	ATASecureErase EraseMethod = "ata-secure-erase"
	Overwrite      EraseMethod = "overwrite"
	Signatures     EraseMethod = "signatures"
)

// ATAPassword is what a drive has as its user password during an ATA secure erase.
// It is no secret, so that a drive which loses power meanwhile can be unlocked.
const ATAPassword = "bootd"

// EraseReport says how far each disk of an [EraseGoAhead] has come.
type EraseReport struct {
	BootID string         `json:"boot_id"`
	Disks  []DiskProgress `json:"disks"`
}

// DiskProgress is one disk of an [EraseReport].
type DiskProgress struct {
	// Device is as in the go-ahead.
	Device string      `json:"device"`
	Method EraseMethod `json:"method,omitempty"`
	// Percent is the method's. It stays 0 for one that gives no progress.
	Percent int `json:"percent"`
	// Verified is true once the method has ended and the disk has been read back.
	Verified bool `json:"verified,omitempty"`
	// Error says why the agent has given the disk up.
	Error string `json:"error,omitempty"`
	// Note says why better methods were passed over.
	Note string `json:"note,omitempty"`
}
