package admin

import (
	"net/http"

	"github.com/bootd/bootd/internal/ops"
)

// PrepareOptions name no mirror, unlike the command's: bootd runs the installer that it
// fetches, and the token must not be enough to choose a program for the box to run.
type PrepareOptions struct {
	// NoImages leaves the boot images to `bootd assets`.
	NoImages bool `json:"no_images,omitempty"`
}

func (a *API) proposePrepare(r *http.Request) (ops.Preparation, error) {
	return a.Ops.ProposePrepare(clusterName(r), r.URL.Query().Get("no_images") == "true")
}

func (a *API) prepare(r *http.Request, options PrepareOptions) (ops.Progress, error) {
	return a.Ops.Prepare(r.Context(), clusterName(r), options.NoImages)
}
