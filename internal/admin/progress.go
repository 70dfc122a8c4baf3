package admin

import (
	"net/http"

	"github.com/bootd/bootd/internal/ops"
)

func (a *API) operations(*http.Request) ([]ops.Progress, error) { return a.Ops.Operations(), nil }

func (a *API) operation(r *http.Request) (ops.Progress, error) {
	return a.Ops.Operation(r.PathValue("id"))
}

func (a *API) cancelOperation(r *http.Request) (ops.Progress, error) {
	if err := noOptions(r); err != nil {
		return ops.Progress{}, err
	}
	return a.Ops.Cancel(r.Context(), r.PathValue("id"))
}
