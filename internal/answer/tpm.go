package answer

import (
	nethttp "net/http"
	"net/netip"

	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

// tpmSecret gives the secret that a challenge has for a TPM, in one boot of an install.
func (a *Answers) tpmSecret(c claim, fingerprint, bootID string) (tpm.Secret, error) {
	key, err := a.Store.Key()
	if err != nil {
		return nil, err
	}
	// Only the last part can vary in length.
	return tpm.NewSecret(key, sign(key, c)+fingerprint+bootID), nil
}

// Challenge implements http.Backend. It changes nothing, and answers for any key,
// since only the TPM that has the key can read the answer.
func (h HTTP) Challenge(secret string, client netip.Addr, request inventory.ChallengeRequest) (inventory.Challenge, error) {
	view, c, err := h.hostOf(secret)
	if err != nil {
		return inventory.Challenge{}, err
	}
	if _, err := h.installerAt(view, client, "a challenge for its TPM"); err != nil {
		return inventory.Challenge{}, err
	}
	return h.challenge(c, request)
}

func (a *Answers) challenge(c claim, request inventory.ChallengeRequest) (inventory.Challenge, error) {
	shared, err := a.tpmSecret(c, request.TPMFingerprint(), request.BootID)
	if err != nil {
		return inventory.Challenge{}, err
	}
	challenge, err := shared.Challenge(request)
	if err != nil {
		return challenge, &http.Refusal{Status: nethttp.StatusBadRequest, Reason: err.Error()}
	}
	return challenge, nil
}

// verifyProof refuses a request unless a TPM has made its proof in a boot. Without a
// fingerprint there is nothing to prove.
func (a *Answers) verifyProof(c claim, fingerprint, bootID string, proof http.Proof) error {
	if fingerprint == "" {
		return nil
	}
	shared, err := a.tpmSecret(c, fingerprint, bootID)
	if err != nil {
		return err
	}
	if !shared.Verify(proof.Route, proof.Body, proof.Value) {
		return fleet.Refuse("it has not proven that it has the TPM")
	}
	return nil
}
