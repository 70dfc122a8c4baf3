package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

// PreviewErase gives the plan of an erase, with its proposal.
func (c Client) PreviewErase(ctx context.Context, name string, r admin.EraseRequest) (admin.Plan, error) {
	query := url.Values{"quick": {strconv.FormatBool(r.Quick)}, "force": {strconv.FormatBool(r.Force)}, "disk": r.Disks}
	return callHost[admin.Plan](ctx, c, http.MethodGet, name, "/erasure?"+query.Encode(), nil)
}

// Erase starts to remove a host and erase its disks.
func (c Client) Erase(ctx context.Context, name string, r admin.EraseRequest) (ops.Progress, error) {
	return callHost[ops.Progress](ctx, c, http.MethodPost, name, "/erasure", r)
}

// CancelErase calls that off, or stops it.
func (c Client) CancelErase(ctx context.Context, name string) (ops.Progress, error) {
	return callHost[ops.Progress](ctx, c, http.MethodDelete, name, "/erasure", nil)
}
