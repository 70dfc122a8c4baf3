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
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

const maxRedfishBytes = 4 << 20

var errRedirect = errors.New("it points to another address, which bootd does not send the password to: give the BMC's own address, with redfish:// if it uses HTTPS")

var (
	errETag       = errors.New("it refuses the change with every form of its own ETag: try again, or use ipmi://")
	errNoResource = errors.New("it has no such Redfish resource: correct the address or leave out its path, or use ipmi://")
)

// A request has a JSON body, or none.
type request struct{ method, path, body, ifMatch string }

func (s *redfishSession) get(ctx context.Context, path string, into any) (etag string, err error) {
	return s.call(ctx, request{method: http.MethodGet, path: path}, into)
}

// call sends a request, again while the BMC is busy, and decodes the answer unless
// into is nil. A POST switches or resets the machine, so it is repeated only if the
// BMC has said that it did nothing.
func (s *redfishSession) call(ctx context.Context, r request, into any) (etag string, err error) {
	err = retry(ctx, maxAttempts, func() error {
		etag, err = s.send(ctx, r, into)
		return err
	})
	return etag, err
}

// send uses basic authentication, which every service must have, and which leaves
// no session behind when bootd or the network fails.
func (s *redfishSession) send(ctx context.Context, r request, into any) (etag string, err error) {
	// The path may be the BMC's own word, and must not become part of the host.
	if !strings.HasPrefix(r.path, "/") {
		return "", errRedirect
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, r.method, s.origin+r.path, strings.NewReader(r.body))
	if err != nil {
		return "", s.bmc.explainRedfish(err)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("OData-Version", "4.0")
	if r.body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if r.ifMatch != "" {
		request.Header.Set("If-Match", r.ifMatch)
	}
	if r.path != serviceRoot {
		request.SetBasicAuth(s.bmc.Username, s.bmc.Password.reveal())
	}
	// There is no proxy: one that is set for downloads must not see the password.
	client := http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:   s.bmc.tlsConfig(),
		DisableKeepAlives: true,
		// Some BMCs give a compressed answer an ETag that they then refuse.
		DisableCompression: true,
	}}
	response, err := client.Do(request)
	dropped := err != nil && connected.Load() && !errors.Is(err, errRedirect)
	switch {
	case dropped && r.method == http.MethodPost:
		return "", unconfirmed(s.bmc.quote(unreachable(err)))
	case dropped && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return "", transient{s.bmc.explainRedfish(err)}
	case err != nil:
		return "", s.bmc.explainRedfish(err)
	}
	defer response.Body.Close()
	if response.TLS != nil {
		s.certificate = fingerprint(*response.TLS)
	}
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxRedfishBytes))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return "", s.bmc.explainRefusal(r.method, response.StatusCode, answer)
	case into == nil: // The status has said it all.
	case err != nil:
		return "", s.bmc.explainRedfish(err)
	case !decode(answer, into):
		return "", errors.New("its answer is not Redfish: check the address, or use ipmi://")
	}
	return response.Header.Get("ETag"), nil
}

// decode takes a field of the wrong type for one that is missing. The library
// skips such a field, decodes the rest, and then reports it.
func decode(answer []byte, into any) bool {
	err := json.Unmarshal(answer, into)
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || ok && wrong.Field != ""
}

// tlsConfig adds RSA key exchange to Go's own choice, as some BMCs have no other
// (github.com/mrlhansen/idrac_exporter/issues/204). Go offers it last.
func (b BMC) tlsConfig() *tls.Config {
	config := &tls.Config{CipherSuites: []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}}
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	if b.Certificate != nil {
		config.InsecureSkipVerify = true // The pin takes the place of the built-in check.
		config.VerifyConnection = func(state tls.ConnectionState) error { return b.Certificate.check(fingerprint(state)) }
	}
	return config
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

// refusal is an answer whose status alone does not say what is wrong.
type refusal struct {
	status int
	// cause is for people. answer is the whole body, and is never shown.
	cause, answer string
}

func (r refusal) Error() string {
	return fmt.Sprintf("it answered HTTP %d %q: try again, or look in the BMC's log", r.status, r.cause)
}

// refusedFor reports whether err is a refusal that has one of the words.
func refusedFor(err error, words ...string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(r.answer, word) })
}

func (b BMC) explainRefusal(method string, status int, answer []byte) error {
	r := refusal{status, b.quote(causeOf(answer)), string(answer)}
	switch {
	case status == http.StatusUnauthorized:
		return errLogin
	// Supermicro keeps Redfish behind a licence.
	case status == http.StatusForbidden && !refusedFor(r, "licens", "Licens"):
		return errPrivilege
	case status == http.StatusNotFound:
		return errNoResource
	case status == http.StatusPreconditionFailed || status == http.StatusPreconditionRequired:
		return errETag
	// The codes are iDRAC's and iLO's for "not ready yet" (openstack/sushy, check_retry_on_exception).
	case status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests || refusedFor(r, "SYS518", "InvalidOperationForSystemState"):
		return transient{r}
	case status < http.StatusInternalServerError || status == http.StatusNotImplemented:
		return r
	case method == http.MethodPost:
		return unconfirmed(fmt.Sprintf("HTTP %d %q", status, r.cause))
	}
	return transient{r}
}

// causeOf gives the code of a message that has no text, as iLO's have none. An
// answer that is not a Redfish error is given as it is.
func causeOf(answer []byte) string {
	var body struct {
		Error struct {
			Message, Code string
			Details       []struct {
				Message, MessageID string
				MessageArgs        []string
			} `json:"@Message.ExtendedInfo"`
		}
	}
	decode(answer, &body)
	var causes []string
	for _, detail := range body.Error.Details {
		causes = append(causes, cmp.Or(detail.Message, strings.Join(append([]string{detail.MessageID}, detail.MessageArgs...), " ")))
	}
	return cmp.Or(strings.Join(listed(causes), "; "), body.Error.Message, body.Error.Code, string(answer))
}
