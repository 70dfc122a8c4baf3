package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power/restart"
)

// Plan is what a host's next install would do to its disks.
type Plan struct {
	// ID stands for this very plan in an order or an assignment.
	ID       PlanID                `json:"id"`
	MAC      boot.MAC              `json:"mac"`
	Hostname string                `json:"hostname"`
	State    boot.State            `json:"state"`
	Reason   string                `json:"reason"`
	Reasons  []condition.Condition `json:"reasons"`
	// Confirm, in the preview of an assignment, is true when saving it destroys
	// data with no order.
	Confirm bool `json:"confirm,omitempty"`
	// Proposal has the steps of a node's reinstall, or of a replacement.
	Proposal *ops.Proposal `json:"proposal,omitempty"`
	host.Plan
}

// Agreement is the body of an order. Without one, the order is for the plan as it stands.
type Agreement struct {
	// Plan is the ID of the plan that the operator was shown.
	Plan PlanID `json:"plan,omitempty"`
	// Force and After are as in a [Removal]. They matter only for a node.
	Force bool   `json:"force,omitempty"`
	After string `json:"after,omitempty"`
}

// PlanID stands for one plan.
type PlanID string

// UnmarshalJSON refuses null and "". A script sends those when it has failed to
// read the plan, and they must not pass for agreeing to any.
func (id *PlanID) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*string)(id)); err != nil || *id == "" {
		return errors.New("plan must be the id of a plan")
	}
	return nil
}

func planJSON(p ops.Plan) Plan {
	v := p.Host
	return Plan{
		ID: PlanID(p.ID()), MAC: v.MAC(), Hostname: v.Hostname, State: cmp.Or(v.State, boot.StateNew),
		Reason: v.Reason(), Reasons: reasonsOf(v), Confirm: p.Confirm, Proposal: p.Proposal, Plan: p.Plan,
	}
}

func showPlan(p ops.Plan, err error) (Plan, error) {
	if err != nil {
		return Plan{}, err
	}
	return planJSON(p), nil
}

func (a *API) plans(*http.Request) ([]Plan, error) {
	plans := []Plan{}
	for _, p := range a.Ops.Plans() {
		plans = append(plans, planJSON(p))
	}
	return plans, nil
}

func (a *API) plan(r *http.Request) (Plan, error) {
	terms, err := previewTerms(r)
	if err != nil {
		return Plan{}, err
	}
	return showPlan(a.Ops.PreviewReinstall(r.Context(), r.PathValue("host"), terms))
}

func (a *API) order(r *http.Request) (Detail, error) {
	agreed, err := decodeOptional[Agreement](r)
	if err != nil || r.URL.RawQuery != "" {
		return Detail{}, ops.InvalidError{Err: errors.New(`nothing was done: send no query, and as the body nothing or {"plan":"ID"}`)}
	}
	mac, op, err := a.Ops.StartReinstall(r.Context(), r.PathValue("host"), ops.Terms{Plan: string(agreed.Plan), Force: agreed.Force, After: agreed.After})
	d, err := a.showChanged(mac, err)
	switch {
	case err != nil:
	case op.ID == "":
		d.RestartOutcome, d.Restart = a.Restarter.AfterChange(r.Context(), mac)
	default:
		d.Operation = startedBy(op)
		d.TellRestart(op)
	}
	return d, err
}

// TellRestart sets what came of an operation's restart, if it has got so far.
func (d *Detail) TellRestart(op ops.Progress) {
	switch step := op.Restart(); step.State {
	case ops.Done:
		d.RestartOutcome, d.Restart = restart.Restarted, step.Note
	case ops.Failed:
		d.RestartOutcome, d.Restart = restart.Failed, step.Note
	case ops.Skipped:
		d.Restart = step.Note
	}
}
