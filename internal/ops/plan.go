package ops

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

// Plan is what a host's next install would do to its disks.
type Plan struct {
	host.Plan
	Host fleet.View
	// Confirm, in a preview, is true when the change destroys data with no order.
	Confirm bool
	// Proposal, in a preview, has the steps of the operation that would carry it out, or is nil.
	Proposal *Proposal
}

// ID stands for this very plan. The same disks with no such danger are another.
func (p Plan) ID() string {
	if p.Confirm {
		return p.Plan.ID() + "-confirm"
	}
	return p.Plan.ID()
}

// Find gives the host that an operator names. It reads the files first, as a
// command often comes right after an edit.
func (r *Runner) Find(name string) (fleet.View, error) {
	r.opts.Files().Refresh()
	return r.Lookup(name)
}

// Lookup is Find with the files that are in force.
func (r *Runner) Lookup(name string) (fleet.View, error) {
	v, err := r.opts.Fleet.Find(name)
	if errors.Is(err, fleet.ErrNoHost) {
		// An erase retires the name that it was started with, and must still be cancelled by it.
		for _, op := range r.where(Operation.open) {
			if op.Remove != nil && op.Remove.Name == name {
				return r.opts.Fleet.Find(op.Remove.MAC.String())
			}
		}
	}
	return v, err
}

// Refresh puts the files in force as they stand.
func (r *Runner) Refresh() { r.opts.Files().Refresh() }

// FindMachine is Find, and also takes the MAC of a machine that is no host.
func (r *Runner) FindMachine(name string) (fleet.View, error) {
	v, err := r.Find(name)
	if mac, notMAC := boot.ParseMAC(name); errors.Is(err, fleet.ErrNoHost) && notMAC == nil && mac.IsUnicast() {
		macs := []boot.MAC{mac}
		return fleet.View{MACs: macs, Problems: r.opts.Fleet.Site().ProblemsOf(macs)}, nil
	}
	return v, err
}

// Plan gives the plan of the host that an operator names.
func (r *Runner) Plan(name string) (Plan, error) {
	v, err := r.Find(name)
	if err != nil {
		return Plan{}, err
	}
	if v.Profile == nil || !v.Profile.Installs() {
		return Plan{}, fleet.Refuse("%[1]s has no role to install, so no disk of it would be changed: give it one, as with `bootd assign %[1]s worker`", v.MAC())
	}
	return r.planOf(v)
}

// Plans gives the plan of each host that has a role to install or its own script.
func (r *Runner) Plans() []Plan {
	r.opts.Files().Refresh()
	return r.plansWhere(func(_ *host.Host, p *site.Profile) bool { return p != nil && p.Installs() })
}

func (r *Runner) plansWhere(wanted func(*host.Host, *site.Profile) bool) (plans []Plan) {
	for _, v := range r.opts.Fleet.HostsWhere(wanted) {
		// The only error is that of a host which has just gone.
		if plan, err := r.planOf(v); err == nil {
			plans = append(plans, plan)
		}
	}
	return plans
}

func (r *Runner) planOf(v fleet.View) (Plan, error) {
	h, w, err := r.opts.Fleet.Planning(v.MAC())
	if err != nil {
		return Plan{}, err
	}
	return Plan{Plan: host.MakePlan(h, w), Host: v}, nil
}

// agreedPlan gives a host's plan, if agreed is its ID or "".
func (r *Runner) agreedPlan(name, agreed string) (Plan, error) {
	plan, err := r.Plan(name)
	if err == nil && agreed != "" && agreed != plan.ID() {
		err = fleet.Refuse("nothing was ordered, as the plan of %s has changed since it was shown: look at it again", plan.Host.MAC())
	}
	return plan, err
}

// order stores the very plan that was compared, so that an edit at that moment cannot widen it.
func (r *Runner) order(ctx context.Context, plan Plan) error {
	_, err := r.opts.Fleet.Send(ctx, plan.Host.MAC(), host.Reinstall{OrderID: rand.Text(), Plan: plan.Plan})
	return err
}

// preview gives the plan that a machine would have with a profile, which may be nil.
func (r *Runner) preview(snap *site.Snapshot, p *site.Profile, v fleet.View) Plan {
	plan, endangered := r.opts.Fleet.Preview(snap, p, v)
	return Plan{Plan: plan, Host: v, Confirm: endangered}
}

// confirmation checks the preview that the operator has agreed to before a change
// to the files, if any, and gives the transaction that holds `overwrite` to it.
func (r *Runner) confirmation(agreed string, preview func() Plan) (func(*store.Tx) error, error) {
	var plan Plan
	if agreed != "" {
		plan = preview()
		if plan.ID() != agreed {
			return nil, fleet.Refuse("nothing was saved, as the plan of %s has changed since it was shown: look at it again", plan.Host.MAC())
		}
	}
	if !plan.Confirm || plan.Blind || plan.Script {
		return nil, nil
	}
	return func(tx *store.Tx) error {
		return r.opts.Fleet.SendIn(tx, plan.Host.MAC(), host.Confirm{Plan: plan.Plan})
	}, nil
}
