package admin

import (
	"net/http"

	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
)

// CheckoutPlan is what a checkout would change on the running site.
type CheckoutPlan struct {
	// Disks has the plan of each host that would start to install.
	Disks []Plan `json:"disks"`
	ops.CheckoutPlan
}

func (a *API) planCheckout(r *http.Request, checkout site.Checkout) (CheckoutPlan, error) {
	visitOf(r).body = nil // The files may hold secrets.
	planned, err := a.Ops.PlanCheckout(checkout, a.Settle)
	plan := CheckoutPlan{Disks: []Plan{}, CheckoutPlan: planned}
	for _, p := range planned.Installs {
		plan.Disks = append(plan.Disks, planJSON(p))
	}
	return plan, err
}
