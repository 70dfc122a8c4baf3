package answer

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
)

func FuzzInstallSecret(f *testing.F) {
	key := []byte("the site's key")
	issued := claim{MAC: boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}, ARM64: true, Ticket: host.Ticket{Number: 2}}
	good := sign(key, issued)
	for _, secret := range []string{good, strings.ToUpper(good), good[:len(good)-2], good + "00", good[:len(good)-2*signatureSize], sign([]byte("another key"), issued), ""} {
		f.Add(secret)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		if got, ok := verify(key, secret); ok != strings.EqualFold(secret, good) || ok && got != issued {
			t.Errorf("%q gives %+v, %v", secret, got, ok)
		}
		var own claim
		copy(own.MAC[:], secret)
		copy(own.Ticket.Hash[:], secret)
		if got, ok := verify(key, sign(key, own)); !ok || got != own {
			t.Errorf("%+v reads back as %+v, %v", own, got, ok)
		}
	})
}
