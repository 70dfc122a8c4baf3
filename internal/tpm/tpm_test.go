package tpm

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/bootd/bootd/inventory"
)

var secret = NewSecret([]byte("key"), "boot 1")

func TestOnlyTheSameSecretVerifiesAndOpens(t *testing.T) {
	body := []byte(`{"ok":true}`)
	proof, sealed := secret.Prove("result", body), secret.Seal(body)
	same := NewSecret([]byte("key"), "boot 1")
	if opened, err := same.Open(sealed); err != nil || !bytes.Equal(opened, body) || !same.Verify("result", body, proof) {
		t.Fatalf("opened %q, error %v", opened, err)
	}
	for _, other := range []Secret{NewSecret([]byte("key"), "boot 2"), NewSecret([]byte("other key"), "boot 1"), nil} {
		if _, err := other.Open(sealed); err == nil || other.Verify("result", body, proof) {
			t.Errorf("%x does as well", other)
		}
	}
	if secret.Verify("guard", body, proof) || secret.Verify("result", body[1:], proof) || secret.Verify("result", body, "") {
		t.Error("a proof holds for another request")
	}
	if bytes.Contains(sealed, body) || bytes.Equal(sealed, secret.Seal(body)) {
		t.Error("the config is not encrypted under a new nonce")
	}
	for size := range len(sealed) {
		if _, err := secret.Open(sealed[:size]); err == nil {
			t.Errorf("its first %d bytes open", size)
		}
	}
}

// recorded gives a request with the keys of an swtpm.
func recorded(t testing.TB) (r inventory.ChallengeRequest) {
	data, err := os.ReadFile("testdata/request.json")
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAChallengeNeedsWholeKeys(t *testing.T) {
	r := recorded(t)
	if c, err := secret.Challenge(r); err != nil || bytes.Contains(slices.Concat(c.Credential, c.Seed), secret) {
		t.Fatalf("got %x, error %v", c, err)
	}
	for i, part := range []*[]byte{&r.TPMKey, &r.AK.Public, &r.AK.CreateData, &r.AK.CreateAttestation, &r.AK.CreateSignature} {
		whole := *part
		for size := range len(whole) {
			*part = whole[:size]
			if _, err := secret.Challenge(r); err == nil {
				t.Errorf("part %d is taken with %d of its %d bytes", i, size, len(whole))
			}
		}
		*part = whole
	}
	r.AK.Public = append(r.AK.Public, make([]byte, maxKeyBytes)...)
	if _, err := secret.Challenge(r); err == nil {
		t.Error("a key of any size is taken")
	}
}

func TestAnAttestationKeyWithoutASigningSchemeIsAnError(t *testing.T) {
	r := recorded(t)
	before := sha256.Sum256(r.AK.Public)
	// TPM_ALG_NULL takes the place of RSASSA and its hash.
	r.AK.Public = bytes.Replace(r.AK.Public, []byte{0, 0x14, 0, 0x0b}, []byte{0, 0x10}, 1)
	after := sha256.Sum256(r.AK.Public)
	r.AK.CreateAttestation = bytes.Replace(r.AK.CreateAttestation, before[:], after[:], 1)
	if _, err := secret.Challenge(r); err == nil || err.Error() != "the attestation key is malformed" {
		t.Errorf("got %v", err)
	}
}
