package tpm

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Secret is what bootd shares with one TPM, for one boot of one install.
type Secret []byte

// NewSecret derives a secret from bootd's key, so that bootd need not store it.
// scope must tell the install, the TPM and the boot from all others.
func NewSecret(key []byte, scope string) Secret {
	return Secret(key).derive("tpm secret").derive(scope)
}

// derive is HMAC-SHA256, as a function that makes a key for each label.
func (s Secret) derive(label string) Secret {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(label))
	return mac.Sum(nil)
}

// Prove gives the proof of a request's body. The route, such as "guard", is part of
// it, or a guard's request could be sent again as a result that reports a failure.
func (s Secret) Prove(route string, body []byte) string {
	return hex.EncodeToString(s.derive("proof of " + route).derive(string(body)))
}

// Verify reports whether a proof is the one that Prove gives.
func (s Secret) Verify(route string, body []byte, proof string) bool {
	return hmac.Equal([]byte(proof), []byte(s.Prove(route, body)))
}

// Seal encrypts a config with AES-256-GCM. The nonce comes first.
func (s Secret) Seal(config []byte) []byte { return s.cipher().Seal(nil, nil, config, nil) }

// Open undoes Seal.
func (s Secret) Open(sealed []byte) ([]byte, error) {
	config, err := s.cipher().Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errors.New("it is damaged, or sealed to another TPM or boot")
	}
	return config, nil
}

func (s Secret) cipher() cipher.AEAD {
	// Neither call fails with a key of 32 bytes.
	block, _ := aes.NewCipher(s.derive("config"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
