package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

// ProposeOnCluster tells what the action "shutdown", "startup" or "approve" would do.
func (c Client) ProposeOnCluster(ctx context.Context, action string, force bool) (ops.Proposal, error) {
	query := url.Values{"cluster": {c.ClusterName}, "force": {strconv.FormatBool(force)}}
	return call[ops.Proposal](ctx, c, http.MethodGet, "/cluster/"+action+"?"+query.Encode(), nil)
}

// StartOnCluster starts the operation of such an action.
func (c Client) StartOnCluster(ctx context.Context, action string, options admin.ClusterOptions) (ops.Progress, error) {
	return call[ops.Progress](ctx, c, http.MethodPost, c.about("/cluster/"+action), options)
}
