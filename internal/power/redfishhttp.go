package power

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/stmcginnis/gofish/common"
)

const maxRedfishBytes = 4 << 20

var errRedirect = errors.New("it points to another address, which bootd does not send the password to: give the BMC's own address, with redfish:// if it uses HTTPS")

// newHTTPClient talks to origin alone, and through no proxy: one that is set
// for downloads must not see the password.
func newHTTPClient(origin *url.URL, insecure bool) *http.Client {
	return &http.Client{
		Transport: oneOrigin{originOf(origin), &http.Transport{
			DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: insecure},
			DisableKeepAlives: true,
		}},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			// A 301 or 302 turns a POST into a GET, whose success would be a lie.
			if next.Method != before[0].Method || len(before) > 5 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// oneOrigin holds both redirects and the links in answers to one server.
type oneOrigin struct {
	origin string
	next   http.RoundTripper
}

func (o oneOrigin) RoundTrip(request *http.Request) (*http.Response, error) {
	if originOf(request.URL) != o.origin {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, errRedirect
	}
	response, err := o.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxRedfishBytes)
	}
	return response, err
}

func originOf(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// explainRedfish wraps nothing, since the cause may hold what the BMC sent.
func (b BMC) explainRedfish(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*common.Error](err); ok {
		return b.explainRefusal(refusal)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not trusted (%s): add its CA to this machine, or set `insecure: true`", b.quote(untrusted.Err.Error()))
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, otherJSON := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, errRedirect):
		return errRedirect
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("it does not use HTTPS on this port: correct the port, or use redfish+http://")
	case notJSON || otherJSON:
		return errors.New("its answer is not Redfish: check the address, or use ipmi://")
	}
	return fmt.Errorf("%s: check the address, and that this machine can reach the BMC's network", b.quote(unreachable(err)))
}

func (b BMC) explainRefusal(refusal *common.Error) error {
	switch refusal.HTTPReturnedStatusCode {
	case http.StatusUnauthorized:
		return errLogin
	case http.StatusForbidden:
		return errPrivilege
	case http.StatusNotFound:
		return errors.New("it has no such Redfish resource: correct the address or leave out its path, or use ipmi://")
	}
	message := refusal.Message
	if len(refusal.ExtendedInfos) > 0 {
		message = cmp.Or(refusal.ExtendedInfos[0].Message, message)
	}
	return fmt.Errorf("it answered HTTP %d %q: try again, or look in the BMC's log", refusal.HTTPReturnedStatusCode, b.quote(message))
}
