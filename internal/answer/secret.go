package answer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
)

// An install's secret is, in hex: the MAC that booted, the install number, the
// profile's hash, and a signature of those three. Nothing about it is stored,
// so giving one out changes nothing.
const (
	numberAt      = len(boot.MAC{})
	hashAt        = numberAt + 4
	signatureSize = 16
)

func sign(key []byte, mac boot.MAC, ticket host.Ticket) string {
	claim := append(binary.BigEndian.AppendUint32(mac[:], ticket.Number), ticket.Hash[:]...)
	return hex.EncodeToString(append(claim, signature(key, claim)...))
}

func verify(key []byte, secret string) (mac boot.MAC, ticket host.Ticket, ok bool) {
	raw, err := hex.DecodeString(secret)
	signatureAt := hashAt + len(ticket.Hash)
	if err != nil || len(raw) != signatureAt+signatureSize || !hmac.Equal(raw[signatureAt:], signature(key, raw[:signatureAt])) {
		return mac, ticket, false
	}
	return boot.MAC(raw), host.Ticket{Number: binary.BigEndian.Uint32(raw[numberAt:]), Hash: host.Hash(raw[hashAt:])}, true
}

func signature(key, claim []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(claim)
	return mac.Sum(nil)[:signatureSize]
}
