package agent

import (
	"context"
	"fmt"

	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

// tpmKey waits for a slow TPM, which an inventory would report as one that has failed.
func (a *agent) tpmKey() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), guardPatience)
	defer cancel()
	return a.machine.TPMKey(ctx)
}

// attest has the TPM read bootd's challenge, and sets a.tpmSecret. It gives the key that
// the secret proves, or why the TPM has failed, or neither if there is no TPM 2.0.
func (a *agent) attest() (key []byte, failure string) {
	key, err := a.tpmKey()
	if key != nil {
		a.tpmSecret, err = a.activate(key)
	}
	if err != nil {
		a.say("the TPM does not work: %v", err)
		return nil, a.redact(err.Error())
	}
	return key, ""
}

func (a *agent) activate(key []byte) (tpm.Secret, error) {
	var activation *tpm.Activation
	err := withTimeout(func() (err error) {
		activation, err = tpm.Begin(a.machine.Path(tpm.Device))
		return err
	})
	if err != nil {
		return nil, err
	}
	challenge, err := a.challenge(inventory.ChallengeRequest{BootID: a.machine.BootID(), TPMKey: key, AK: activation.AK()})
	if err != nil {
		return nil, fmt.Errorf("bootd gives it no challenge: %w", err)
	}
	var secret tpm.Secret
	err = withTimeout(func() (err error) {
		secret, err = activation.Finish(challenge)
		return err
	})
	if err != nil {
		return nil, err
	}
	return secret, nil
}

// challenge asks until bootd answers or refuses.
func (a *agent) challenge(request inventory.ChallengeRequest) (inventory.Challenge, error) {
	say := a.sayChanges()
	for {
		challenge, err := ask[inventory.Challenge](a.installURL+"/challenge", request, nil)
		if err == nil || refused(err) {
			return challenge, err
		}
		say("waiting for bootd: %v", err)
		a.sleep(retryInterval)
	}
}
