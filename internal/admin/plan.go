package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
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
	host.Plan
}

// Agreement is the body of an order. Without one, the order is for the plan as it stands.
type Agreement struct {
	// Plan is the ID of the plan that the operator was shown.
	Plan PlanID `json:"plan,omitempty"`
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
		Reason: v.Reason(), Reasons: reasonsOf(v), Confirm: p.Confirm, Plan: p.Plan,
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

func (a *API) plan(r *http.Request) (Plan, error) { return showPlan(a.Ops.Plan(r.PathValue("host"))) }

func (a *API) order(r *http.Request) (Detail, error) {
	agreed, err := decode[Agreement](r)
	if err != nil && !errors.Is(err, io.EOF) || r.URL.RawQuery != "" {
		return Detail{}, ops.InvalidError{Err: errors.New(`nothing was done: send no query, and as the body nothing or {"plan":"ID"}`)}
	}
	return a.showChanged(a.Ops.Reinstall(r.Context(), r.PathValue("host"), string(agreed.Plan)))
}
