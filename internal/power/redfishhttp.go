package power

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxRedfishBytes = 4 << 20

var errRedirect = errors.New("it points to another address, which bootd does not send the password to: give the BMC's own address, with redfish:// if it uses HTTPS")

var errStale = errors.New("the system changed while bootd was writing to it (HTTP 412): try again")

// call sends one request, with a JSON body or none, and decodes the answer unless
// into is nil. It uses basic authentication, which every service must have, and
// which leaves no session behind when bootd or the network fails.
func (s *redfishSession) call(ctx context.Context, method, path, body string, into any) (etag string, err error) {
	// The path may be the BMC's own word, and must not become part of the host.
	if !strings.HasPrefix(path, "/") {
		return "", errRedirect
	}
	request, err := http.NewRequestWithContext(ctx, method, s.origin+path, strings.NewReader(body))
	if err != nil {
		return "", s.bmc.explainRedfish(err)
	}
	request.Header.Set("Accept", "application/json")
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if method == http.MethodPatch && s.system.ETag != "" {
		request.Header.Set("If-Match", s.system.ETag)
	}
	if path != serviceRoot {
		request.SetBasicAuth(s.bmc.Username, s.bmc.Password.reveal())
	}
	// There is no proxy: one that is set for downloads must not see the password.
	client := http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:   s.bmc.tlsConfig(),
		DisableKeepAlives: true,
	}}
	response, err := client.Do(request)
	if err != nil {
		return "", s.bmc.explainRedfish(err)
	}
	defer response.Body.Close()
	if response.TLS != nil {
		s.certificate = fingerprint(*response.TLS)
	}
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxRedfishBytes))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return "", s.bmc.explainRefusal(response.StatusCode, answer)
	case into == nil: // The status has said it all.
	case err != nil:
		return "", s.bmc.explainRedfish(err)
	case json.Unmarshal(answer, into) != nil:
		return "", errors.New("its answer is not Redfish: check the address, or use ipmi://")
	}
	return response.Header.Get("ETag"), nil
}

func (b BMC) tlsConfig() *tls.Config {
	if b.Certificate == nil {
		return nil
	}
	return &tls.Config{
		InsecureSkipVerify: true, // The pin takes the place of the built-in check.
		VerifyConnection:   func(state tls.ConnectionState) error { return b.Certificate.check(fingerprint(state)) },
	}
}

// fingerprint is of the whole certificate, not of its key: that is the one that
// a browser and `openssl x509 -fingerprint -sha256` show, so the operator can
// compare it before trusting a new one.
func fingerprint(state tls.ConnectionState) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(state.PeerCertificates[0].Raw)), " ", ":")
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	// A 301 or 302 turns a POST into a GET, whose success would be a lie.
	case next.Method != before[0].Method || len(before) > 5:
		return http.ErrUseLastResponse
	case originOf(next.URL) != originOf(before[0].URL):
		return errRedirect
	}
	return nil
}

func originOf(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// explainRedfish wraps no error of the connection, which may hold what the BMC sent.
func (b BMC) explainRedfish(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not trusted (%s): add its CA to this machine, or set `insecure: true`", b.quote(untrusted.Err.Error()))
	}
	switch {
	case errors.As(err, new(notPinned)):
		return b.Certificate.reportRefusal(err)
	case errors.Is(err, errRedirect):
		return errRedirect
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("it does not use HTTPS on this port: correct the port, or use redfish+http://")
	}
	return fmt.Errorf("%s: check the address, and that this machine can reach the BMC's network", b.quote(unreachable(err)))
}

func (b BMC) explainRefusal(status int, answer []byte) error {
	switch status {
	case http.StatusUnauthorized:
		return errLogin
	case http.StatusForbidden:
		return errPrivilege
	case http.StatusNotFound:
		return errors.New("it has no such Redfish resource: correct the address or leave out its path, or use ipmi://")
	case http.StatusPreconditionFailed:
		return errStale
	}
	var refusal struct {
		Error struct {
			Message string
			Details []struct{ Message string } `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(answer, &refusal) // Any other answer is quoted as it is.
	message := cmp.Or(refusal.Error.Message, string(answer))
	if len(refusal.Error.Details) > 0 {
		message = cmp.Or(refusal.Error.Details[0].Message, message)
	}
	return fmt.Errorf("it answered HTTP %d %q: try again, or look in the BMC's log", status, b.quote(message))
}
