package answer

import (
	"errors"
	nethttp "net/http"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

func withTPM(key, bootID string) *inventory.Inventory {
	return &inventory.Inventory{BootID: bootID, TPMKey: []byte(key), Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
}

// activated gives the secret that a machine's TPM would read from its challenge.
func (r *rig) activated(secret string, inv *inventory.Inventory) tpm.Secret {
	c, err := r.open(secret)
	r.must(err)
	shared, err := r.tpmSecret(c, inv.TPMFingerprint(), inv.BootID)
	r.must(err)
	return shared
}

func proofBy(shared tpm.Secret, route string) http.Proof {
	return http.Proof{Route: route, Body: []byte("body"), Value: shared.Prove(route, []byte("body"))}
}

func TestATPMMustProveTheGuardAndTheResult(t *testing.T) {
	r := newRig(t)
	secret, inv := r.secret(workerMAC), withTPM("own", "b")
	client, own := r.clientOf(secret), r.activated(secret, inv)
	denied := func(what string, err error, state boot.State) {
		t.Helper()
		refusal, _ := errors.AsType[*http.Refusal](err)
		entries := r.is(workerMAC, state, "").Timeline
		if last := entries[len(entries)-1]; refusal == nil || refusal.Status != nethttp.StatusForbidden || last.Kind != timeline.KindDenied {
			t.Fatalf("%s got %v, and the timeline ends with %+v", what, err, last)
		}
	}
	others := map[string]tpm.Secret{
		"no secret":       nil,
		"another TPM":     r.activated(secret, withTPM("other", "b")),
		"another boot":    r.activated(secret, withTPM("own", "a")),
		"another install": r.activated(r.secret(reservedMAC), inv),
	}
	for name, other := range others {
		_, err := HTTP{r.Answers}.Guard(t.Context(), secret, client, inv, proofBy(other, "guard"))
		denied("a guard with "+name, err, boot.StatePending)
	}
	if h := r.is(workerMAC, boot.StatePending, "").Host; h.Inventory != nil || h.Pins.TPM.Known != "" {
		t.Fatalf("an unproven guard has left %+v", h)
	}
	_, err := HTTP{r.Answers}.Guard(t.Context(), secret, client, inv, proofBy(own, "guard"))
	r.must(err)

	r.crash()
	if config, err := (HTTP{r.Answers}).HostConfig(secret, client); config != nil || !errors.Is(err, http.ErrSealed) {
		t.Fatalf("config.ign gave %q, %v", config, err)
	}
	sealed, err := HTTP{r.Answers}.SealedConfig(secret, client)
	r.must(err)
	if config, err := own.Open(sealed); err != nil || !strings.Contains(string(config), `"ignition"`) {
		t.Fatalf("it opens as %q, %v", config, err)
	}
	for name, other := range others {
		denied("a result with "+name, HTTP{r.Answers}.Result(t.Context(), secret, client, inventory.Result{OK: true}, proofBy(other, "result")), boot.StateInstalling)
	}
	r.must(HTTP{r.Answers}.Result(t.Context(), secret, client, inventory.Result{OK: true}, proofBy(own, "result")))
	r.is(workerMAC, boot.StateInstalled, "")
}

func TestWithoutATPMNothingIsSealed(t *testing.T) {
	r := newRig(t)
	secret := r.secret(workerMAC)
	r.must(r.guard(secret))
	if _, err := (HTTP{r.Answers}).SealedConfig(secret, r.clientOf(secret)); !errors.Is(err, errNotSealed) {
		t.Errorf("got %v", err)
	}
}
