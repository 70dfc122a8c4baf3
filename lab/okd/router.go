package okd

import (
	"errors"
	"fmt"
	"net/http"
)

const (
	canaryHost  = "canary-openshift-ingress-canary.apps."
	consoleHost = "console-openshift-console.apps."
)

// serveRoutes is the ingress router, with the canary and the console behind it.
func (b *boot) serveRoutes(api *core) error {
	pages := map[string]string{canaryHost + api.domain: "Healthcheck requested", consoleHost + api.domain: "<title>OKD</title>"}
	route := func(w http.ResponseWriter, r *http.Request) {
		page, known := pages[r.Host]
		switch {
		case !known || r.TLS != nil && r.TLS.ServerName != r.Host:
			http.Error(w, "Application is not available", http.StatusServiceUnavailable)
		case r.TLS == nil:
			http.Redirect(w, r, "https://"+r.Host+r.URL.Path, http.StatusFound)
		default:
			fmt.Fprintln(w, page)
		}
	}
	return errors.Join(b.serve(b.ctx, 80, nil, route), b.serve(b.ctx, 443, &api.router, route))
}
