package admin

import (
	"net/http"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
)

func clusterName(r *http.Request) string { return r.URL.Query().Get("cluster") }

// watcher gives that of the cluster which a request is for.
func (a *API) watcher(r *http.Request) (*cluster.Watcher, error) {
	view, err := a.Fleet.Site().Choose(clusterName(r))
	if err != nil {
		return nil, ops.InvalidError{Err: err}
	}
	return a.Watchers.Of(view), nil
}

func (a *API) clusterStatus(r *http.Request) (cluster.Status, error) {
	w, err := a.watcher(r)
	if err != nil {
		return cluster.Status{}, err
	}
	return w.Status(), nil
}

func (a *API) clusterHistory(r *http.Request) ([]cluster.History, error) {
	w, err := a.watcher(r)
	if err != nil {
		return nil, err
	}
	return w.History(), nil
}

func (a *API) clusterReport(r *http.Request) (cluster.Report, error) {
	w, err := a.watcher(r)
	if err != nil {
		return cluster.Report{}, err
	}
	return w.Report(r.Context())
}

// counted reports whether a host counts in the cluster that is its Home.
func counted(v fleet.View) bool {
	return v.Home != nil && v.Role.Installs() && (!v.Foreign || v.Profile != nil)
}

// clusterOf names the cluster that a host with a role is counted in, if the site has several.
func clusterOf(v fleet.View) string {
	if !counted(v) || !v.Home.Config.Several() {
		return ""
	}
	return v.Home.Config.ClusterName()
}
