package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
)

// EraseRequest is the body of a request to erase a host.
type EraseRequest struct {
	Removal
	// Plan is the ID of the plan that the operator was shown. Without it, the order
	// is for the plan as it stands.
	Plan PlanID `json:"plan,omitempty"`
	// Quick asks only for signatures to be cleared.
	Quick bool `json:"quick,omitempty"`
	// Disks, if given, are the only ones to erase.
	Disks DiskNames `json:"disks,omitempty"`
}

// DiskNames has serials, WWNs or links.
type DiskNames []string

// UnmarshalJSON refuses null and []. A script sends those when it has found no
// disk, and they must not pass for all.
func (names *DiskNames) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*[]string)(names)); err != nil || len(*names) == 0 {
		return errors.New("disks must list at least one serial, WWN or link")
	}
	return nil
}

func (a *API) previewErase(r *http.Request) (Plan, error) {
	terms, err := previewTerms(r)
	if err != nil {
		return Plan{}, err
	}
	quick, err := queryBool(r, "quick")
	if err != nil {
		return Plan{}, err
	}
	request := host.EraseRequest{Quick: quick, Disks: r.URL.Query()["disk"]}
	return showPlan(a.Ops.PreviewErase(r.Context(), r.PathValue("host"), request, terms))
}

func (a *API) erase(r *http.Request, body EraseRequest) (ops.Progress, error) {
	if r.URL.RawQuery != "" {
		return ops.Progress{}, ops.InvalidError{Err: errors.New(`nothing was done: send no query, and name disks in the body, as {"disks":["SERIAL"]}`)}
	}
	terms := ops.Terms{Plan: string(body.Plan), Force: body.Force, After: body.After}
	return a.Ops.Erase(r.Context(), r.PathValue("host"), host.EraseRequest{Quick: body.Quick, Disks: body.Disks}, terms)
}

func (a *API) cancelErase(r *http.Request) (ops.Progress, error) {
	return a.Ops.CancelErase(r.Context(), r.PathValue("host"))
}
