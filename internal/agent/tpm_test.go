package agent

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

var shared = tpm.NewSecret([]byte("key"), "boot-1")

func TestGuardReportsATPMThatFails(t *testing.T) {
	r := newRig(t, reply(409, ""))
	r.put("/sys/class/tpmrm/tpmrm0/dev", "")
	_ = r.guard()
	if sent := received[inventory.Inventory](r, "/install/"+secret+"/guard"); len(sent) != 1 || sent[0].TPMKey != nil || sent[0].TPMError == "" {
		t.Errorf("it sent %+v", sent)
	}
	r.said("the TPM does not work")
}

func TestUnsealLeavesAtOnceWithoutATPM(t *testing.T) {
	if err := written(t, taken).unseal(); err != nil {
		t.Error(err)
	}
}

func TestUnsealTellsTheInstallerWhetherToTryAgain(t *testing.T) {
	const config = `{"ignition":{}}`
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		status int
		body   string
	}{
		"sealed":           {reply(200, string(shared.Seal([]byte(config)))), 200, config},
		"bootd is away":    {hangUp, 503, ""},
		"bootd is busy":    {reply(503, ""), 503, ""},
		"the install over": {reply(410, ""), 403, ""},
		"not sealed":       {reply(200, config), 403, ""},
	} {
		r, w := newRig(t, c.answer), httptest.NewRecorder()
		r.installURL, r.tpmSecret = r.server.URL+"/install/"+secret, shared
		r.configHandler(r.hostConfig)(w, httptest.NewRequest(http.MethodGet, "/config.ign", nil))
		if w.Code != c.status || w.Body.String() != c.body {
			t.Errorf("%s: got %d %q", name, w.Code, w.Body)
		}
	}
}

func TestResultIsProvenWithTheGuardsSecret(t *testing.T) {
	proofs := make(chan string, 1)
	r := newRig(t, goAhead, func(_ http.ResponseWriter, request *http.Request) {
		proofs <- request.Header.Get(inventory.ProofHeader)
	})
	r.tpmSecret = shared
	if err := r.guard(); err != nil {
		t.Fatal(err)
	}
	r.tpmSecret = nil // The result is another process.
	r.put(r.target(), system)
	if err := r.result("success", "0"); err != nil {
		t.Fatal(err)
	}
	if body := received[json.RawMessage](r, "/install/"+secret+"/result")[0]; !shared.Verify("result", body, <-proofs) {
		t.Errorf("%s has no proof", body)
	}
}
