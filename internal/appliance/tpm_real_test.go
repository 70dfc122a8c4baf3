//go:build real

package appliance_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	legacy "github.com/google/go-tpm/legacy/tpm2"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/swtpm"
)

// newTPM gives the device of a new TPM, and its key.
func newTPM(t *testing.T) (device string, key []byte) {
	dir := t.TempDir()
	device = filepath.Join(dir, "tpm")
	p, err := swtpm.AsDevice(dir, device)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	key, err = tpm.EndorsementKey(device)
	if err != nil {
		t.Fatal(err)
	}
	return device, key
}

// activate has a TPM read the challenge for the key that a machine claims.
func activate(t *testing.T, m *loopback.Machine, url, device string) (tpm.Secret, error) {
	activation, err := tpm.Begin(device)
	if err != nil {
		t.Fatal(err)
	}
	request := inventory.ChallengeRequest{BootID: m.Hardware.BootID, TPMKey: m.Hardware.TPMKey, AK: activation.AK()}
	status, answer := m.Do(http.MethodPost, url+"/challenge", marshal(t, request))
	var challenge inventory.Challenge
	if err := json.Unmarshal([]byte(answer), &challenge); err != nil || status != http.StatusOK {
		t.Fatalf("the challenge: %d %s", status, answer)
	}
	return activation.Finish(challenge)
}

func TestReadingTheKeyStoresNothingInTheTPM(t *testing.T) {
	device, _ := newTPM(t)
	stored := func() int {
		commands, err := legacy.OpenTPM(device)
		if err != nil {
			t.Fatal(err)
		}
		handles, _, err := legacy.GetCapability(commands, legacy.CapabilityHandles, 16, uint32(legacy.PersistentFirst))
		if err != nil {
			t.Fatal(err)
		}
		return len(handles)
	}
	before := stored()
	if _, err := tpm.Begin(device); err != nil || before != 0 || stored() != 1 {
		t.Errorf("%d keys were stored by discovery, and %d by the guard; error %v", before, stored(), err)
	}
}

func TestOnlyTheHostsTPMGetsItsConfig(t *testing.T) {
	s, m := start(t)
	own, ownKey := newTPM(t)
	other, otherKey := newTPM(t)
	m.Hardware.TPMKey = ownKey
	m.Discover()
	m.Drop("role: bootstrap\n", boot.StatePending)
	s.Settle()
	url := m.BootInstaller()

	t.Log("A machine at the host's address has seen its key on the wire")
	if _, err := activate(t, m, url, other); err == nil {
		t.Fatal("another TPM has read the host's challenge")
	}
	denied(t, m, m, http.MethodPost, url+"/guard", m.Hardware)

	t.Log("It proves a key of its own")
	m.Hardware.TPMKey = otherKey
	otherSecret, err := activate(t, m, url, other)
	if err != nil {
		t.Fatal(err)
	}
	m.Secret = otherSecret
	if status, _ := m.Guard(url); status != http.StatusConflict {
		t.Fatalf("the guard with another TPM got %d", status)
	}
	m.Await(boot.StateHeld, "taken for another machine")
	for _, route := range []string{"/config.ign", "/config.sealed"} {
		if status, _ := m.Get(url + route); status != http.StatusServiceUnavailable {
			t.Fatalf("%s got %d", route, status)
		}
	}

	t.Log("The host's own machine installs, while bootd restarts at each step")
	m.Hardware.TPMKey = ownKey
	m.Discover()
	url = m.BootInstaller()
	ownSecret, err := activate(t, m, url, own)
	if err != nil {
		t.Fatal(err)
	}
	m.Secret = ownSecret
	s.Start()
	m.Write(url)
	s.Start()
	if status, answer := m.Get(url + "/config.ign"); status != http.StatusTemporaryRedirect || answer != "" {
		t.Fatalf("config.ign gave %d %s", status, answer)
	}
	_, sealed := m.Get(url + "/config.sealed")
	if _, err := otherSecret.Open([]byte(sealed)); err == nil || strings.Contains(sealed, loopback.RoleSecret) {
		t.Fatal("the config can be read without the TPM")
	}
	if config, err := ownSecret.Open([]byte(sealed)); err != nil || !strings.Contains(string(config), loopback.RoleSecret) {
		t.Fatalf("it opens as %s, error %v", config, err)
	}
	s.Start()
	for _, m.Secret = range []tpm.Secret{nil, otherSecret} {
		denied(t, m, m, http.MethodPost, url+"/result", inventory.Result{OK: true})
	}
	m.Secret = ownSecret
	m.Report(url, inventory.Result{OK: true})
	if d := m.Await(boot.StateInstalled, ""); d.Identified != "tpm" || d.TPMKey != m.Hardware.TPMFingerprint() {
		t.Errorf("it was identified by %q, with the key %q", d.Identified, d.TPMKey)
	}
}
