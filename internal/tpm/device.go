// Package tpm identifies a machine by its TPM 2.0. bootd encrypts a [Secret] to
// the TPM's endorsement key, and the agent has the TPM decrypt it, which is called
// credential activation. The secret then proves requests and seals the config.
package tpm

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-attestation/attest"
	"github.com/google/go-tpm/legacy/tpm2"

	"github.com/bootd/bootd/inventory"
)

// Device is the kernel's resource manager, which only a TPM 2.0 has.
const Device = "/dev/tpmrm0"

// channel is a TPM as go-attestation takes it.
type channel struct{ io.ReadWriteCloser }

func (channel) MeasurementLog() ([]byte, error) { return nil, errors.ErrUnsupported }

func open(device string) (*attest.TPM, error) {
	commands, err := tpm2.OpenTPM(device)
	if err != nil {
		return nil, err
	}
	return attest.OpenTPM(&attest.OpenConfig{CommandChannel: channel{commands}})
}

// EndorsementKey gives a TPM's RSA endorsement key in PKIX DER form. It stores
// nothing in the TPM.
func EndorsementKey(device string) ([]byte, error) {
	chip, err := open(device)
	if err != nil {
		return nil, err
	}
	defer chip.Close()
	keys, err := chip.EKs()
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(keys[0].Public)
}

// Activation is a TPM that waits for a challenge.
type Activation struct {
	chip *attest.TPM
	key  *attest.AK
}

// Begin makes the attestation key that a challenge must name. If the TPM lacks them,
// it and Finish store the storage root key and the endorsement key at their standard
// handles, so discovery must call neither.
func Begin(device string) (*Activation, error) {
	chip, err := open(device)
	if err != nil {
		return nil, err
	}
	key, err := chip.NewAK(nil)
	if err != nil {
		_ = chip.Close()
		return nil, fmt.Errorf("cannot make an attestation key: %w", err)
	}
	return &Activation{chip, key}, nil
}

// AK describes the attestation key.
func (a *Activation) AK() inventory.AttestationKey {
	p := a.key.AttestationParameters()
	return inventory.AttestationKey{Public: p.Public, CreateData: p.CreateData, CreateAttestation: p.CreateAttestation, CreateSignature: p.CreateSignature}
}

// Finish gives the secret in a challenge, and closes the TPM.
func (a *Activation) Finish(c inventory.Challenge) (Secret, error) {
	defer a.chip.Close()
	defer func() { _ = a.key.Close(a.chip) }() // The kernel also drops it when the TPM is closed.
	secret, err := a.key.ActivateCredential(a.chip, attest.EncryptedCredential{Credential: c.Credential, Secret: c.Seed})
	if err != nil {
		return nil, fmt.Errorf("cannot activate the credential: %w", err)
	}
	return secret, nil
}
