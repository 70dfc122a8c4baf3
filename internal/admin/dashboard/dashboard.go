// Package dashboard is the web page on the admin address. It is a client of
// /api/v1 like any other, and its files need no build step.
package dashboard

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// policy lets the page reach its own origin alone. Trusted Types with no policy
// makes the browser refuse to parse any string as markup, so that text from a
// machine stays text even if a script here should get it wrong.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes is here since the system's table may give modules a type that
// browsers refuse to run.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at / and its files beside it.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		// An upgrade must not leave old scripts talking to a new API.
		header.Set("Cache-Control", "no-cache")

		name := r.URL.Path
		if name == "/" {
			name = "/index.html"
		}
		body, err := files.ReadFile("static" + name)
		switch {
		case err != nil:
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "the dashboard's files can only be read", http.StatusMethodNotAllowed)
		default:
			header.Set("Content-Type", contentTypes[path.Ext(name)])
			_, _ = w.Write(body)
		}
	})
}
