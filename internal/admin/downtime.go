package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/bootd/bootd/internal/ops"
)

// ClusterOptions are those of a shutdown, a startup or an approval.
type ClusterOptions struct {
	// Timeout is how long each step waits, such as "20m".
	Timeout string `json:"timeout,omitempty"`
	// Force is for a shutdown.
	Force bool `json:"force,omitempty"`
}

func (o ClusterOptions) request(r *http.Request) (ops.ClusterRequest, error) {
	timeout, err := time.ParseDuration(cmp.Or(o.Timeout, "0"))
	if err != nil {
		return ops.ClusterRequest{}, ops.InvalidError{Err: fmt.Errorf("the timeout %q is not a time such as 20m", clip(o.Timeout))}
	}
	return ops.ClusterRequest{Name: clusterName(r), Timeout: timeout, Force: o.Force}, nil
}

func (a *API) proposeOnCluster(action ops.ClusterAction) http.Handler {
	return respond(func(r *http.Request) (ops.Proposal, error) {
		request, err := ClusterOptions{Force: r.URL.Query().Get("force") == "true"}.request(r)
		if err != nil {
			return ops.Proposal{}, err
		}
		return a.Ops.ProposeOnCluster(r.Context(), action, request)
	})
}

func (a *API) startOnCluster(action ops.ClusterAction) http.Handler {
	return withBody(func(r *http.Request, options ClusterOptions) (ops.Progress, error) {
		request, err := options.request(r)
		if err != nil {
			return ops.Progress{}, err
		}
		return a.Ops.StartOnCluster(r.Context(), action, request)
	})
}
