// Package crypt derives keys, and encrypts with them. The store and the TPM's sealed
// configs both use it.
package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
)

// Key is a key for AES-256-GCM. Each of its uses needs a key of its own from [Derive].
type Key [32]byte

// Derive gives the key for one purpose, by HKDF-SHA256.
func Derive(secret []byte, purpose string) Key {
	key, _ := hkdf.Key(sha256.New, secret, nil, purpose, len(Key{})) // It fails only for a huge size.
	return Key(key)
}

// Encrypt puts a random nonce in front of the ciphertext.
func (k Key) Encrypt(plain []byte) []byte { return k.aead().Seal(nil, nil, plain, nil) }

// Decrypt undoes Encrypt. It fails for another key, or for damaged data.
func (k Key) Decrypt(encrypted []byte) ([]byte, error) {
	return k.aead().Open(nil, nil, encrypted, nil)
}

func (k Key) aead() cipher.AEAD {
	// Neither call fails with a key of this size.
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
