package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/ops"
)

// Operations lists those that are open or have ended lately.
func (c Client) Operations(ctx context.Context) ([]ops.Progress, error) {
	return call[[]ops.Progress](ctx, c, http.MethodGet, "/operations", nil)
}

// Operation gives the one with an ID.
func (c Client) Operation(ctx context.Context, id string) (ops.Progress, error) {
	return call[ops.Progress](ctx, c, http.MethodGet, "/operations/"+url.PathEscape(id), nil)
}

// CancelOperation ends one before its next step.
func (c Client) CancelOperation(ctx context.Context, id string) (ops.Progress, error) {
	return call[ops.Progress](ctx, c, http.MethodDelete, "/operations/"+url.PathEscape(id), nil)
}

// FollowOperation polls an operation until it has ended or enough returns true, and
// gives it as it was last. While bootd does not answer, enough gets that with away set.
func (c Client) FollowOperation(ctx context.Context, op ops.Progress, enough func(op ops.Progress, away bool) bool) (ops.Progress, error) {
	if enough(op, false) || !op.Open() {
		return op, nil
	}
	err := wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		next, err := c.Operation(ctx, op.ID)
		if errors.Is(err, ErrNotRunning) {
			return enough(op, true), nil
		}
		if err != nil {
			return false, err
		}
		op = next
		return enough(op, false) || !op.Open(), nil
	})
	return op, err
}
