package admin

import (
	"context"
	"net/http"

	"github.com/bootd/bootd/internal/cluster"
)

func (a *API) clusterRoutes(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/cluster", respond(func(*http.Request) (cluster.Status, error) { return a.Cluster.Status(), nil }))
	mux.Handle("GET /api/v1/cluster/history", respond(func(*http.Request) ([]cluster.History, error) { return a.Cluster.History(), nil }))
	mux.Handle("GET /api/v1/cluster/report", respond(func(r *http.Request) (cluster.Report, error) { return a.Cluster.Report(r.Context()) }))
}

// Cluster tells how far the cluster has come.
func (c Client) Cluster(ctx context.Context) (cluster.Status, error) {
	return call[cluster.Status](ctx, c, http.MethodGet, "/cluster", nil)
}

// Report runs the cluster's sanity checks.
func (c Client) Report(ctx context.Context) (cluster.Report, error) {
	return call[cluster.Report](ctx, c, http.MethodGet, "/cluster/report", nil)
}
