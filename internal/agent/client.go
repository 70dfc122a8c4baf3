package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/bootd/bootd/internal/tpm"
	"github.com/bootd/bootd/inventory"
)

// client reaches bootd directly, and follows no redirect with a secret.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       30 * time.Second,
}

// refusal is a 4xx answer, which asking again will not change.
type refusal struct{ error }

func refused(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// post sends a message to bootd and gives the body of a 2xx answer. It proves the
// message with the secret, unless that is nil.
func post(address string, message any, secret tpm.Secret) ([]byte, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, bare(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if secret != nil {
		request.Header.Set(inventory.ProofHeader, secret.Prove(path.Base(address), body))
	}
	return send(request)
}

// maxAnswerBytes only keeps a server that never stops from filling the memory.
const maxAnswerBytes = 256 << 20

// send gives the body of a 2xx answer.
func send(request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, bare(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, bare(err)
	}
	if response.StatusCode/100 == 2 {
		return body, nil
	}

	err = fmt.Errorf("status %d", response.StatusCode)
	var answer inventory.Refusal
	if json.Unmarshal(body, &answer) == nil && answer.Reason != "" {
		err = errors.New(answer.Reason)
	}
	if response.StatusCode/100 == 4 {
		return nil, refusal{err}
	}
	return nil, err
}

// ask is post for messages that have an answer.
func ask[Answer any](address string, message any, secret tpm.Secret) (answer Answer, err error) {
	body, err := post(address, message, secret)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the answer is not bootd's: %w", err)
	}
	return answer, nil
}

// bare takes the URL, which may be a secret, out of an error.
func bare(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
