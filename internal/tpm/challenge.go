package tpm

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/google/go-attestation/attest"

	"github.com/bootd/bootd/inventory"
)

// maxKeyBytes has room for RSA 4096. A far larger key would take seconds to use.
const maxKeyBytes = 1024

// Challenge encrypts the secret so that only the TPM that has both of the request's
// keys can read it. Every error is the request's fault.
func (s Secret) Challenge(r inventory.ChallengeRequest) (challenge inventory.Challenge, err error) {
	// go-attestation panics on an attestation key that has no signing scheme.
	defer func() {
		if recover() != nil {
			err = errors.New("the attestation key is malformed")
		}
	}()
	if max(len(r.TPMKey), len(r.AK.Public)) > maxKeyBytes {
		return challenge, fmt.Errorf("a key is over %d bytes", maxKeyBytes)
	}
	endorsementKey, err := x509.ParsePKIXPublicKey(r.TPMKey)
	if err != nil {
		return challenge, errors.New("the endorsement key is not in PKIX DER form")
	}
	parameters := attest.ActivationParameters{
		EK: endorsementKey,
		AK: attest.AttestationParameters{Public: r.AK.Public, CreateData: r.AK.CreateData, CreateAttestation: r.AK.CreateAttestation, CreateSignature: r.AK.CreateSignature},
		// Generate reads the secret from here, and nothing else.
		Rand: bytes.NewReader(s),
	}
	_, encrypted, err := parameters.Generate()
	if err != nil {
		return challenge, err
	}
	return inventory.Challenge{Credential: encrypted.Credential, Seed: encrypted.Secret}, nil
}
