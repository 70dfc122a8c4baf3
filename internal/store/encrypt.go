package store

import "github.com/bootd/bootd/internal/crypt"

const keyPurpose = "bootd stored secret"

// Encrypt gives the form in which a record may hold a secret. bbolt keeps freed
// pages, so a plain one would outlast its record. key is the store's.
func Encrypt(key, secret []byte) []byte { return crypt.Derive(key, keyPurpose).Encrypt(secret) }

// Decrypt undoes Encrypt. It fails if the key has been replaced since.
func Decrypt(key, encrypted []byte) ([]byte, error) {
	return crypt.Derive(key, keyPurpose).Decrypt(encrypted)
}
