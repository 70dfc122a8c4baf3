package appliance_test

import (
	"net/http"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

func TestAChallengeNeedsTheHostsAddressAndRealKeys(t *testing.T) {
	s, m := start(t)
	m.Drop("role: worker\n", boot.StatePending)
	url := m.BootInstaller() + "/challenge"
	denied(t, m, s.NewMachine(), http.MethodPost, url, inventory.ChallengeRequest{})
	for _, body := range []string{"", "null", "{}", `{"tpm_key":"!"}`, `{"tpm_key":"AAAA","ak":{"public":"AAAA"}}`} {
		if status, answer := m.Do(http.MethodPost, url, []byte(body)); status != http.StatusBadRequest {
			t.Errorf("%q got %d: %s", body, status, answer)
		}
	}
}
