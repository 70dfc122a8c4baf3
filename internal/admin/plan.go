package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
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

func shownPlan(v fleet.View, plan host.Plan) Plan {
	return Plan{ID: PlanID(plan.ID()), MAC: v.MAC(), Hostname: v.Hostname, State: v.State, Reason: v.Reason(), Reasons: reasonsOf(v), Plan: plan}
}

func (a *API) planOf(v fleet.View) (Plan, error) {
	plan, err := a.Fleet.Plan(v.MAC())
	return shownPlan(v, plan), err
}

func installable(v fleet.View) bool {
	return v.Profile != nil && (v.Profile.Role.Installs() || v.Profile.Script != "" && v.Profile.Role != boot.RoleIgnore)
}

func (a *API) plans(*http.Request) ([]Plan, error) {
	a.Site.Refresh()
	plans := []Plan{}
	for _, v := range a.Fleet.HostsWithRoles() {
		plan, err := a.planOf(v)
		// The only error is that of a host which has just been forgotten.
		if err == nil && installable(v) {
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

func (a *API) plan(r *http.Request) (Plan, error) {
	v, err := a.current(r)
	if err != nil {
		return Plan{}, err
	}
	if !installable(v) {
		return Plan{}, refuse("%[1]s has no role to install, so no disk of it would be changed: give it one with `bootd assign %[1]s ROLE`", v.MAC())
	}
	return a.planOf(v)
}

// order stores the very plan that it has compared, so that an edit at that
// moment cannot widen it.
func (a *API) order(r *http.Request) (Detail, error) {
	agreed, err := decode[Agreement](r)
	if err != nil && !errors.Is(err, io.EOF) || r.URL.RawQuery != "" {
		return Detail{}, badRequest{errors.New(`nothing was done: send no query, and as the body nothing or {"plan":"ID"}`)}
	}
	plan, err := a.plan(r)
	if err != nil {
		return Detail{}, err
	}
	if agreed.Plan != "" && agreed.Plan != plan.ID {
		return Detail{}, refuse("nothing was ordered, as the plan of %s has changed since it was shown: look at it again", plan.MAC)
	}
	if err := a.Fleet.Reinstall(r.Context(), plan.MAC, plan.Plan); err != nil {
		return Detail{}, err
	}
	d, err := a.detailOf(plan.MAC)
	if err != nil {
		return Detail{}, err
	}
	return a.restart(r.Context(), d)
}

// planUnder gives the plan that a machine would have with a profile, which may be nil.
func (a *API) planUnder(snap *site.Snapshot, p *site.Profile, v fleet.View) Plan {
	plan, endangered := a.Fleet.Preview(snap, p, v)
	shown := shownPlan(v, plan)
	shown.State, shown.Confirm = cmp.Or(shown.State, boot.StateNew), endangered
	if endangered {
		// The same disks with no such danger are another plan to agree to.
		shown.ID += "-confirm"
	}
	return shown
}

// confirm checks and records the plan that the operator was shown before a
// change to the files, if there was one.
func (a *API) confirm(ctx context.Context, agreed PlanID, preview func() Plan) error {
	if agreed == "" {
		return nil
	}
	plan := preview()
	if plan.ID != agreed {
		return refuse("nothing was saved, as the plan of %s has changed since it was shown: look at it again", plan.MAC)
	}
	if !plan.Confirm || plan.Blind || plan.Script {
		return nil
	}
	return a.Fleet.Confirm(ctx, plan.MAC, plan.Plan)
}
