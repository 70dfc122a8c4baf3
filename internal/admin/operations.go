package admin

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
)

// Reset is what `cluster reset` would do, or has done.
type Reset struct {
	// Cluster names the cluster, so that a confirmation cannot reach the next.
	Cluster string `json:"cluster"`
	// Hosts get an order to reinstall.
	Hosts []Host `json:"hosts"`
	// Plans say what each host's order covers. A request that leaves them out
	// agrees to them as they stand.
	Plans []Plan `json:"plans,omitempty"`
	// Archive is where the cluster directory went, from the site directory.
	Archive string `json:"archive,omitempty"`
}

func (a *API) replace(r *http.Request, body Replacement) (Detail, error) {
	old, _ := a.Ops.Find(r.PathValue("host")) // Replace reports a host that is not there.
	done, err := a.Ops.Replace(r.Context(), r.PathValue("host"), body.By, ops.Terms{Plan: string(body.Plan), Force: body.Force, After: body.After})
	if err != nil {
		return Detail{}, err
	}
	// The new machine is no host until it has booted, or the profile has moved.
	next, err := a.Ops.FindMachine(done.New.String())
	if err != nil {
		return Detail{}, err
	}
	detail := a.detail(next)
	detail.State, detail.Dropped = cmp.Or(detail.State, boot.StateNew), done.Dropped
	if done.Progress.ID != "" {
		detail.Operation = startedBy(done.Progress)
	}
	if old.Profile != nil {
		detail.DroppedTPMKey = old.Profile.TPMKey
	}
	return detail, nil
}

func (a *API) previewReplacement(r *http.Request) (Plan, error) {
	terms, err := previewTerms(r)
	if err != nil {
		return Plan{}, err
	}
	return showPlan(a.Ops.PreviewReplace(r.Context(), r.PathValue("host"), r.URL.Query().Get("by"), terms))
}

func (a *API) planReset(r *http.Request) (Reset, error) {
	return showReset(a.Ops.PlanReset(clusterName(r)))
}

func (a *API) reset(r *http.Request, shown Reset) (Reset, error) {
	return showReset(a.Ops.Reset(r.Context(), clusterName(r), func(now ops.ResetPlan) bool {
		sameHosts := slices.EqualFunc(now.Plans, shown.Hosts, func(p ops.Plan, h Host) bool { return p.Host.MAC() == h.MAC })
		samePlans := slices.EqualFunc(now.Plans, shown.Plans, func(p ops.Plan, was Plan) bool { return p.ID() == string(was.ID) })
		return now.Cluster == shown.Cluster && sameHosts && (samePlans || shown.Plans == nil)
	}))
}

func showReset(plan ops.ResetPlan, err error) (Reset, error) {
	shown := Reset{Cluster: plan.Cluster, Hosts: []Host{}, Archive: plan.Archive}
	for _, p := range plan.Plans {
		shown.Hosts, shown.Plans = append(shown.Hosts, summary(p.Host)), append(shown.Plans, planJSON(p))
	}
	return shown, err
}
