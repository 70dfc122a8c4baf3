package admin

import (
	_ "embed"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/bootd/bootd/internal/admin/dashboard"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
)

//go:embed openapi.yaml
var openAPI []byte

func (a *API) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.metrics())
	mux.HandleFunc("GET /api/v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI)
	})
	mux.Handle("GET /api/v1/status", respond(a.status))
	mux.Handle("GET /api/v1/events", a.events())
	mux.Handle("GET /api/v1/timeline", respond(a.timeline))
	mux.Handle("GET /api/v1/hosts", respond(a.hosts))
	mux.Handle("GET /api/v1/hosts/{host}", respond(a.show))
	mux.Handle("GET /api/v1/hosts/{host}/ignition", respond(a.ignition))
	mux.Handle("GET /api/v1/plans", respond(a.plans))
	mux.Handle("GET /api/v1/hosts/{host}/plan", respond(a.plan))
	mux.Handle("POST /api/v1/hosts/{host}/plan", withBody(a.previewAssignment))
	mux.Handle("DELETE /api/v1/hosts/{host}", respond(a.forget))
	mux.Handle("GET /api/v1/hosts/{host}/profile", respond(a.profile))
	mux.Handle("PUT /api/v1/hosts/{host}/profile", withBody(a.putProfile))
	mux.Handle("DELETE /api/v1/hosts/{host}/profile", respond(a.deleteProfile))
	mux.Handle("POST /api/v1/hosts/{host}/profile/plan", withBody(a.previewProfile))
	mux.Handle("PATCH /api/v1/hosts/{host}/profile", withBody(a.assign))
	mux.Handle("POST /api/v1/hosts/{host}/order", respond(a.order))
	mux.Handle("DELETE /api/v1/hosts/{host}/order", respond(a.changing(a.Ops.CancelReinstall)))
	mux.Handle("POST /api/v1/hosts/{host}/rediscovery", respond(a.guarded(a.rediscover)))
	mux.Handle("DELETE /api/v1/hosts/{host}/rediscovery", respond(a.changing(a.sending(host.Rediscover{Cancel: true}))))
	mux.Handle("POST /api/v1/hosts/{host}/trust", withBody(a.trust))
	mux.Handle("GET /api/v1/cluster/reset", respond(a.planReset))
	mux.Handle("POST /api/v1/cluster/reset", withBody(a.reset))
	mux.Handle("POST /api/v1/hosts/{host}/reboot", respond(a.guarded(a.reboot)))
	mux.Handle("GET /api/v1/outage", respond(a.outage))
	mux.Handle("GET /api/v1/hosts/{host}/power", respond(a.power))
	mux.Handle("PUT /api/v1/hosts/{host}/power", respond(a.power))
	mux.Handle("GET /api/v1/hosts/{host}/replacement", respond(a.previewReplacement))
	mux.Handle("POST /api/v1/hosts/{host}/replacement", withBody(a.replace))
	mux.Handle("GET /api/v1/hosts/{host}/removal", respond(a.previewRemoval))
	mux.Handle("POST /api/v1/hosts/{host}/removal", respond(a.remove))
	mux.Handle("GET /api/v1/hosts/{host}/erasure", respond(a.previewErase))
	mux.Handle("POST /api/v1/hosts/{host}/erasure", withBody(a.erase))
	mux.Handle("DELETE /api/v1/hosts/{host}/erasure", respond(a.cancelErase))
	mux.Handle("GET /api/v1/operations", respond(a.operations))
	mux.Handle("GET /api/v1/operations/{id}", respond(a.operation))
	mux.Handle("DELETE /api/v1/operations/{id}", respond(a.cancelOperation))
	mux.Handle("GET /api/v1/cluster", respond(a.clusterStatus))
	mux.Handle("GET /api/v1/cluster/history", respond(a.clusterHistory))
	mux.Handle("GET /api/v1/cluster/report", respond(a.clusterReport))
	mux.Handle("GET /api/v1/cluster/prepare", respond(a.proposePrepare))
	mux.Handle("POST /api/v1/cluster/prepare", withBody(a.prepare))
	mux.Handle("GET /api/v1/cluster/shutdown", a.proposeOnCluster(ops.Shutdown))
	mux.Handle("POST /api/v1/cluster/shutdown", a.startOnCluster(ops.Shutdown))
	mux.Handle("GET /api/v1/cluster/startup", a.proposeOnCluster(ops.Startup))
	mux.Handle("POST /api/v1/cluster/startup", a.startOnCluster(ops.Startup))
	mux.Handle("GET /api/v1/cluster/approve", a.proposeOnCluster(ops.Approve))
	mux.Handle("POST /api/v1/cluster/approve", a.startOnCluster(ops.Approve))
	mux.Handle("GET /api/v1/export/{format}", respond(a.export))
	mux.Handle("GET /api/v1/failover", respond(a.failover))
	mux.Handle("POST /api/v1/failover/acceptance", respond(a.acceptFiles))
	return mux
}

func (a *API) socketRoutes() http.Handler {
	mux := a.routes()
	mux.HandleFunc("GET /api/v1/backup", a.backup) // it holds every secret of the site
	mux.Handle("GET /api/v1/dashboard", respond(a.signIn))
	mux.Handle("POST /api/v1/hosts/{host}/ssh-key", withBody(a.reportHostKey)) // it is for `cluster gather`
	mux.Handle("POST /api/v1/checkout/plan", withBody(a.planCheckout))         // Butane in it can read the site's files
	return strictly(mux, a.refuseOnStandby)
}

func (a *API) tcpRoutes() http.Handler {
	api, pages := strictly(a.routes(), a.refuseOnStandby), dashboard.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isAPI(r) {
			api.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// isAPI is false for the dashboard's own files alone, which hold no data.
func isAPI(r *http.Request) bool {
	return r.URL.Path == "/metrics" || strings.HasPrefix(r.URL.Path+"/", "/api/")
}

// strictly answers in JSON where a mux would redirect, or refuse in plain text.
// refuse may turn down a request that has a route.
func strictly(mux *http.ServeMux, refuse func(*http.Request) error) http.Handler {
	routed := func(r *http.Request, method string) bool {
		probe := *r
		probe.Method = method
		_, pattern := mux.Handler(&probe)
		return pattern != "" && path.Clean(r.URL.EscapedPath()) == r.URL.EscapedPath()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if routed(r, r.Method) {
			if err := refuse(r); err != nil {
				fail(w, r, err)
				return
			}
			mux.ServeHTTP(w, r)
			return
		}
		var methods []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if routed(r, method) {
				methods = append(methods, method)
			}
		}
		allowed := strings.Join(methods, ", ")
		if allowed == "" {
			fail(w, r, statusError{fmt.Errorf("this bootd has no route %q: /api/v1/openapi.yaml lists them", clip(r.URL.Path)), http.StatusNotFound})
			return
		}
		w.Header().Set("Allow", allowed)
		fail(w, r, statusError{fmt.Errorf("%q takes %s, not %s", clip(r.URL.Path), allowed, clip(r.Method)), http.StatusMethodNotAllowed})
	})
}
