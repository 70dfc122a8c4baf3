package inventory

import (
	"crypto/sha256"
	"fmt"
)

const (
	// ProofHeader shows that a guard's request or a result comes from the machine
	// whose TPM has read a [Challenge].
	ProofHeader = "Bootd-Proof"
	// UnsealAddress is where the agent gives coreos-installer a sealed config, opened,
	// or the merged config of a single node.
	UnsealAddress = "127.0.0.1:8079"
)

// ChallengeRequest is the body of POST /install/{secret}/challenge.
type ChallengeRequest struct {
	BootID string `json:"boot_id"`
	// TPMKey is as in [Inventory].
	TPMKey []byte         `json:"tpm_key"`
	AK     AttestationKey `json:"ak"`
}

// AttestationKey is a key that a TPM has made, in the structures of the TPM 2.0
// specification: TPMT_PUBLIC, TPMS_CREATION_DATA, TPMS_ATTEST and TPMT_SIGNATURE.
type AttestationKey struct {
	Public            []byte `json:"public"`
	CreateData        []byte `json:"create_data"`
	CreateAttestation []byte `json:"create_attestation"`
	CreateSignature   []byte `json:"create_signature"`
}

// Challenge answers a [ChallengeRequest] with the arguments of TPM2_ActivateCredential.
type Challenge struct {
	Credential []byte `json:"credential"`
	// Seed is encrypted to the endorsement key.
	Seed []byte `json:"seed"`
}

// TPMFingerprint names the machine's endorsement key, as a profile's `tpm_key` does.
// It is empty without one.
func (inv *Inventory) TPMFingerprint() string { return fingerprint(inv.TPMKey) }

// TPMFingerprint is as for [Inventory].
func (r ChallengeRequest) TPMFingerprint() string { return fingerprint(r.TPMKey) }

func fingerprint(key []byte) string {
	if len(key) == 0 {
		return ""
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(key))
}
