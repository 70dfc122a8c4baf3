package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

// PreviewRemoval tells what Remove would do.
func (c Client) PreviewRemoval(ctx context.Context, name string, force bool) (ops.Proposal, error) {
	return callHost[ops.Proposal](ctx, c, http.MethodGet, name, "/removal?force="+strconv.FormatBool(force), nil)
}

// Remove starts the removal of a host.
func (c Client) Remove(ctx context.Context, name string, r admin.Removal) (ops.Progress, error) {
	return callHost[ops.Progress](ctx, c, http.MethodPost, name, "/removal", r)
}

// PreviewReinstall gives a host's plan, which for a node has the proposal.
func (c Client) PreviewReinstall(ctx context.Context, name string, force bool) (admin.Plan, error) {
	return callHost[admin.Plan](ctx, c, http.MethodGet, name, "/plan?force="+strconv.FormatBool(force), nil)
}

// Order orders a reinstall. For a node it starts the operation that the answer names.
func (c Client) Order(ctx context.Context, name string, a admin.Agreement) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/order", a)
}
