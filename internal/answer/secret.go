package answer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
)

// An install's secret is a claim and its signature, in hex. Nothing about it is
// stored, so giving one out changes nothing.
type claim struct {
	// MAC and ARM64 tell of the machine that booted.
	MAC    boot.MAC
	ARM64  bool
	Ticket host.Ticket
}

const signatureSize = 16

func (c claim) arch() boot.Arch {
	if c.ARM64 {
		return boot.ARM64
	}
	return boot.AMD64
}

func sign(key []byte, c claim) string {
	raw, _ := binary.Append(nil, binary.BigEndian, c) // a claim has a fixed size
	return hex.EncodeToString(append(raw, signature(key, raw)...))
}

func verify(key []byte, secret string) (c claim, ok bool) {
	raw, err := hex.DecodeString(secret)
	size := binary.Size(c)
	if err != nil || len(raw) < size || !hmac.Equal(raw[size:], signature(key, raw[:size])) {
		return c, false
	}
	_, err = binary.Decode(raw, binary.BigEndian, &c)
	return c, err == nil
}

func signature(key, claim []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(claim)
	return mac.Sum(nil)[:signatureSize]
}
