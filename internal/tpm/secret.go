package tpm

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/bootd/bootd/internal/crypt"
)

// Secret is what bootd shares with one TPM, for one boot of one install.
type Secret []byte

// NewSecret derives a secret from bootd's key, so that bootd need not store it.
// scope must tell the install, the TPM and the boot from all others.
func NewSecret(key []byte, scope string) Secret {
	secret := crypt.Derive(key, "bootd tpm secret "+scope)
	return secret[:]
}

// Prove gives the proof of a request's body. The route, such as "guard", is part of
// it, or a guard's request could be sent again as a result that reports a failure.
func (s Secret) Prove(route string, body []byte) string {
	key := crypt.Derive(s, "proof of "+route)
	mac := hmac.New(sha256.New, key[:])
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// Verify reports whether a proof is the one that Prove gives.
func (s Secret) Verify(route string, body []byte, proof string) bool {
	return hmac.Equal([]byte(proof), []byte(s.Prove(route, body)))
}

// Seal encrypts a config.
func (s Secret) Seal(config []byte) []byte { return crypt.Derive(s, "config").Encrypt(config) }

// Open undoes Seal.
func (s Secret) Open(sealed []byte) ([]byte, error) {
	config, err := crypt.Derive(s, "config").Decrypt(sealed)
	if err != nil {
		return nil, errors.New("it is damaged, or sealed to another TPM or boot")
	}
	return config, nil
}
