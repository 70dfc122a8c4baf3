package admin

import (
	"net/http"

	"github.com/bootd/bootd/internal/cluster"
)

func (a *API) clusterRoutes(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/cluster", respond(func(*http.Request) (cluster.Status, error) { return a.Cluster.Status(), nil }))
	mux.Handle("GET /api/v1/cluster/history", respond(func(*http.Request) ([]cluster.History, error) { return a.Cluster.History(), nil }))
	mux.Handle("GET /api/v1/cluster/report", respond(func(r *http.Request) (cluster.Report, error) { return a.Cluster.Report(r.Context()) }))
}
