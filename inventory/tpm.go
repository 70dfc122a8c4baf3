package inventory

import (
	"crypto/sha256"
	"fmt"
)

// TPMFingerprint names the machine's endorsement key, as a profile's `tpm_key` does.
// It is empty without one.
func (inv *Inventory) TPMFingerprint() string {
	if len(inv.TPMKey) == 0 {
		return ""
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(inv.TPMKey))
}
