package http

import (
	"context"
	nethttp "net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
)

// sealing is the backend of an install with a TPM. It keeps the last proof.
type sealing struct {
	Backend
	proof Proof
}

func (*sealing) HostConfig(string, netip.Addr) ([]byte, error) { return nil, ErrSealed }

func (b *sealing) Guard(_ context.Context, _ string, _ netip.Addr, _ *inventory.Inventory, proof Proof) (inventory.GoAhead, error) {
	b.proof = proof
	return inventory.GoAhead{}, nil
}

func (b *sealing) Result(_ context.Context, _ string, _ netip.Addr, _ inventory.Result, proof Proof) error {
	b.proof = proof
	return nil
}

func TestASealedConfigRedirectsToTheAgent(t *testing.T) {
	w := httptest.NewRecorder()
	(&Server{Backend: &sealing{}}).handler().ServeHTTP(w, httptest.NewRequest(nethttp.MethodGet, "/install/s/config.ign", nil))
	if w.Code != nethttp.StatusTemporaryRedirect || w.Header().Get("Location") != "http://127.0.0.1:8079/config.ign" {
		t.Errorf("got %d, %v", w.Code, w.Header())
	}
}

func TestAProofCoversTheRouteAndTheWholeBody(t *testing.T) {
	backend := &sealing{}
	body := `{"schema_version":1,"boot_id":"b"}` + strings.Repeat(" ", 9000)
	for _, route := range []string{"guard", "result"} {
		r := httptest.NewRequest(nethttp.MethodPost, "/install/s/"+route, strings.NewReader(body))
		r.Header.Set(inventory.ProofHeader, "value")
		(&Server{Backend: backend}).handler().ServeHTTP(httptest.NewRecorder(), r)
		if got := backend.proof; got.Route != route || string(got.Body) != body || got.Value != "value" {
			t.Errorf("%s got %.60q", route, got)
		}
	}
}
