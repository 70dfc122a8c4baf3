package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var errNoToken = errors.New("the token is missing or wrong: send `Authorization: Bearer TOKEN`; `sudo bootd dashboard --json` gives the token")

// guard keeps the admin address from other sites' pages in the operator's
// browser. Without the token it allows no change, and reads only if those are open.
func (x *Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := x.foreign(r); err != nil {
			fail(w, r, statusError{err, http.StatusForbidden})
			return
		}
		if isAPI(r) && !x.hasToken(r) {
			if !x.openToRead || !isRead(r) {
				w.Header().Set("WWW-Authenticate", `Bearer realm="bootd"`)
				fail(w, r, statusError{errNoToken, http.StatusUnauthorized})
				return
			}
			visitOf(r).readOnly = true
		}
		next.ServeHTTP(w, r)
	})
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (x *Access) foreign(r *http.Request) error {
	if name := (&url.URL{Host: r.Host}).Hostname(); !x.known(name, r) {
		return fmt.Errorf("bootd does not go by the name %q: use its address, or add the name to `admin.names` in bootd.yaml", clip(name))
	}
	// A link from elsewhere may open the dashboard, which has no data in it.
	link := !isAPI(r) && r.Header.Get("Sec-Fetch-Dest") == "document"
	otherSite := !slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site"))
	if otherSite && !link || r.Header.Get("Origin") != "" && !ownOrigin(r) {
		return errors.New("this request comes from another site's page: open bootd's own dashboard; a proxy must pass the Host header on")
	}
	return nil
}

// known stops DNS rebinding, which brings its own name. The port does not
// count, since a tunnel has another.
func (x *Access) known(name string, r *http.Request) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if name == "localhost" || slices.Contains(x.names, name) {
		return true
	}
	if address, err := netip.ParseAddr(name); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if address.IsLoopback() || address == local.AddrPort().Addr().Unmap().WithZone("") {
			return true
		}
	}
	return x.tls != nil && x.tls.Certificates[0].Leaf.VerifyHostname(name) == nil
}

func ownOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return strings.EqualFold(origin, "https://"+r.Host) || r.TLS == nil && strings.EqualFold(origin, "http://"+r.Host)
}

// hasToken compares digests, so that not even the token's length shows in the time.
func (x *Access) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(x.token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
