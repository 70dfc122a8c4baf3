package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
)

// Encrypt gives the form in which a record may hold a secret. bbolt keeps freed
// pages, so a plain one would outlast its record. key is the store's.
func Encrypt(key, secret []byte) []byte { return newAEAD(key).Seal(nil, nil, secret, nil) }

// Decrypt undoes Encrypt. It fails if the key has been replaced since.
func Decrypt(key, encrypted []byte) ([]byte, error) {
	return newAEAD(key).Open(nil, nil, encrypted, nil)
}

// newAEAD derives a key of its own, as the store's also signs URLs. Each call
// below fails only for a wrong size, and the sizes are constant.
func newAEAD(key []byte) cipher.AEAD {
	derived, _ := hkdf.Key(sha256.New, key, nil, "bootd stored secret", keySize)
	block, _ := aes.NewCipher(derived)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
