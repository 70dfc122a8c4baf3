package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
)

// KindErase is a removal that ends with the disks erased.
const KindErase Kind = "erase"

// erasure is the part of a removal that erases the machine.
type erasure struct {
	// Plan is the one that was agreed to, and OrderID that of the order for it.
	Plan    host.Plan `json:"plan"`
	OrderID string    `json:"order_id"`
	// Nameless is true for a host that has neither a role nor a name to retire.
	Nameless bool `json:"nameless,omitempty"`
}

// PreviewErase tells what Erase would do.
func (r *Runner) PreviewErase(ctx context.Context, name string, request host.EraseRequest, terms Terms) (Plan, error) {
	v, err := r.Find(name)
	if err != nil {
		return Plan{}, err
	}
	op, refusal := r.planErase(ctx, v, request, terms)
	return Plan{Plan: op.Remove.Erase.Plan, Host: v, Proposal: new(r.propose(op, refusal, op.Remove.Node.warnings()...))}, nil
}

// Erase starts the removal of a host, which ends with its disks erased.
func (r *Runner) Erase(ctx context.Context, name string, request host.EraseRequest, terms Terms) (Progress, error) {
	v, err := r.Find(name)
	if err != nil {
		return Progress{}, err
	}
	op, refusal := r.planErase(ctx, v, request, terms)
	if terms.Plan != "" && terms.Plan != op.Remove.Erase.Plan.ID() {
		refusal = fleet.Refuse("nothing was done, as the plan of %s has changed since it was shown: look at it again", v.MAC())
	}
	if refusal != nil {
		return Progress{}, cmp.Or(r.admit(op), refusal)
	}
	return begun(r.start(ctx, op, nil))
}

// planErase gives the operation, also beside a refusal.
func (r *Runner) planErase(ctx context.Context, v fleet.View, request host.EraseRequest, terms Terms) (op Operation, refusal error) {
	op, refusal = r.planRemoval(ctx, v, terms)
	plan := host.MakeErasePlan(v.Host, request)
	op.Remove.Erase = &erasure{Plan: plan, OrderID: rand.Text(), Nameless: isNameless(v)}
	var w host.World
	if v.Profile != nil {
		w.Profile = &v.Profile.Profile
	}
	if why := v.Host.EraseRefusal(plan, w); why != "" {
		refusal = fleet.Refuse("%s", why)
	}
	return op, refusal
}

// CancelErase ends the operation that erases a host.
func (r *Runner) CancelErase(ctx context.Context, name string) (Progress, error) {
	v, err := r.Find(name)
	if err != nil {
		return Progress{}, err
	}
	op, busy := r.openFor(v.MACs)
	if !busy || op.Remove == nil || op.Remove.Erase == nil {
		return Progress{}, fleet.Refuse("no erase of %s is under way", v.MAC())
	}
	p, err := r.Cancel(ctx, op.ID)
	if err != nil && v.Host.EraseOrdered() {
		// The order can be withdrawn even while the store is down, and that ends the operation.
		err = errors.Join(err, r.withdraw(ctx, v.MAC()))
	}
	return p, err
}

// steps restart the machine before its name and address are retired, as SSH needs those.
func (e erasure) steps(r *Runner, op Operation, mac boot.MAC, retire step) []step {
	steps := []step{
		{name: "order the erase", harmful: true, record: func(tx *store.Tx) error {
			err := r.opts.Fleet.SendIn(tx, mac, host.Erase{OrderID: e.OrderID, Plan: e.Plan})
			if errors.Is(err, fleet.ErrNoHost) {
				return fleet.Refuse("%s is no longer a host", mac)
			}
			return err
		}},
		restartStep(func(ctx context.Context) (string, error) { return e.restart(ctx, r, op, mac) }),
	}
	if !e.Nameless {
		steps = append(steps, retire)
	}
	return append(steps, step{name: "wait until its disks are erased and read back", passive: true, do: func(context.Context) (string, error) { return e.await(r, mac) }})
}

func (e erasure) isOpen(h host.Host) bool { return h.Order != nil && h.Order.ID == e.OrderID }

// restart leaves a machine alone that has had its go-ahead.
func (e erasure) restart(ctx context.Context, r *Runner, op Operation, mac boot.MAC) (string, error) {
	// While nothing can be stored, each try at this step would reset the machine again.
	if err := r.opts.Store.Down(); err != nil {
		return "", err
	}
	v, err := r.host(mac)
	if err != nil {
		return "", err
	}
	if !e.isOpen(v.Host) || !v.Host.EraseOrdered() {
		return "", skipf("its order is no longer waiting for a boot")
	}
	return r.restartForOrder(ctx, op, mac)
}

// await gives what has become of each disk, once all have a result.
func (e erasure) await(r *Runner, mac boot.MAC) (string, error) {
	v, err := r.host(mac)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(v.Host.Erasures, func(record host.Erasure) bool { return record.ID == e.OrderID })
	switch {
	case i < 0 && !e.isOpen(v.Host):
		return "", fleet.Refuse("nothing was erased, as the order of %s was withdrawn or has lapsed", mac)
	case i < 0 && v.Host.Order.Unconfirmed:
		why := cmp.Or(v.Host.Order.OtherMachine, "the order may be out of date (this box has restarted, or its files were restored or copied)")
		return "", fleet.Refuse("the erase has not begun, as %s: run `bootd erase %s` again", why, mac)
	case i < 0 || v.Host.Erasures[i].Ended.IsZero():
		return "", waitf("%s", v.Reason())
	}
	record := v.Host.Erasures[i]
	if failures := record.Describe(host.DiskFailed); failures != "" {
		return "", fleet.Refuse("%s; `bootd show %s` has the result of each disk", failures, mac)
	}
	note := record.Describe(host.DiskErased, host.DiskCleared)
	if len(record.Kept) > 0 {
		note += fmt.Sprintf("; left as it was: %s", strings.Join(record.Kept, ", "))
	}
	return note, nil
}

// stop is the cleanup once the order is placed.
func (e erasure) stop(r *Runner, mac boot.MAC) step {
	return step{name: "withdraw the order, or stop the erase", record: func(tx *store.Tx) error {
		return ignoreNoHost(r.opts.Fleet.SendIn(tx, mac, host.StopErase{OrderID: e.OrderID}))
	}}
}

// hasOrderedErase is true once an operation has only the machine left to deal with.
func (op Operation) hasOrderedErase(r *Runner) bool {
	return op.Remove != nil && op.Remove.Erase != nil && op.Done > len(op.Remove.leaving(r, op))
}
