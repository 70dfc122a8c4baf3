package client

import (
	"context"
	"net/http"

	"github.com/bootd/bootd/internal/failover"
)

// Failover gives the group as this box sees it.
func (c Client) Failover(ctx context.Context) (failover.Status, error) {
	return call[failover.Status](ctx, c, http.MethodGet, "/failover", nil)
}

// AcceptFiles makes this box's files the ones that others are compared with.
func (c Client) AcceptFiles(ctx context.Context) (failover.Status, error) {
	return call[failover.Status](ctx, c, http.MethodPost, "/failover/acceptance", nil)
}
