package admin

import (
	"errors"
	"net/http"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
)

// Removal is the body of a request to remove a host.
type Removal struct {
	// Force goes past the refusals that protect a cluster.
	Force bool `json:"force,omitempty"`
	// After is the ID of an operation that must be done first.
	After string `json:"after,omitempty"`
}

// previewTerms takes from a query what changes a proposal.
func previewTerms(r *http.Request) (ops.Terms, error) {
	force, err := queryBool(r, "force")
	return ops.Terms{Force: force}, err
}

func (a *API) previewRemoval(r *http.Request) (ops.Proposal, error) {
	terms, err := previewTerms(r)
	if err != nil {
		return ops.Proposal{}, err
	}
	return a.Ops.PreviewRemove(r.Context(), r.PathValue("host"), terms)
}

func (a *API) remove(r *http.Request) (ops.Progress, error) {
	body, err := decodeOptional[Removal](r)
	if err != nil || r.URL.RawQuery != "" {
		return ops.Progress{}, ops.InvalidError{Err: errors.New(`nothing was done: send no query, and as the body nothing or such as {"force":true}`)}
	}
	return a.Ops.Remove(r.Context(), r.PathValue("host"), ops.Terms{Force: body.Force, After: body.After})
}

// startedBy names the operation that a request has started, even if it has ended since.
func startedBy(p ops.Progress) *fleet.Operation { return &fleet.Operation{ID: p.ID, Title: p.Title} }
