package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
)

const kindReinstall Kind = "reinstall"

// reinstallation installs a node again. The old system stays in the cluster until the
// write has begun, which proves that it is down. Up to then a cancel undoes all.
type reinstallation struct {
	Node *departure `json:"node"`
	Next *arrival   `json:"next,omitempty"`
	// Plan is the one that was agreed to, and OrderID that of the order for it.
	Plan    host.Plan `json:"plan"`
	OrderID string    `json:"order_id"`
	// Number is the old install's.
	Number uint32 `json:"number"`
}

// PreviewReinstall gives a host's plan, and for a node or a refusal the proposal too.
func (r *Runner) PreviewReinstall(ctx context.Context, name string, terms Terms) (Plan, error) {
	plan, err := r.Plan(name)
	if err != nil {
		return Plan{}, err
	}
	op, refusal := r.planReinstall(ctx, plan, terms)
	switch {
	case op.Reinstall != nil:
		plan.Proposal = new(r.propose(op, refusal, op.Reinstall.Node.warnings()...))
	case refusal != nil:
		subject := Subject{Kind: kindReinstall, Title: "the reinstall of " + cmp.Or(plan.Host.Hostname, plan.Host.MAC().String())}
		plan.Proposal = &Proposal{Subject: subject, Steps: []string{}, Refusal: refusal.Error()}
	}
	return plan, nil
}

// StartReinstall starts the reinstall of a node. Any other host gets its order at once,
// whatever terms.After says: the progress is then zero, and the caller restarts the machine.
func (r *Runner) StartReinstall(ctx context.Context, name string, terms Terms) (boot.MAC, Progress, error) {
	plan, err := r.agreedPlan(name, terms.Plan)
	if err != nil {
		return boot.MAC{}, Progress{}, err
	}
	mac := plan.Host.MAC()
	op, refusal := r.planReinstall(ctx, plan, terms)
	switch {
	case op.Reinstall == nil && refusal == nil:
		return mac, Progress{}, r.order(ctx, plan)
	case op.Reinstall == nil:
		return mac, Progress{}, refusal
	case refusal != nil:
		return mac, Progress{}, cmp.Or(r.admit(op), refusal)
	}
	p, err := begun(r.start(ctx, op, nil))
	return mac, p, err
}

// planReinstall gives no operation where an order is all that it takes.
func (r *Runner) planReinstall(ctx context.Context, plan Plan, terms Terms) (op Operation, refusal error) {
	v := plan.Host
	open, busy := r.openFor(v.MACs)
	if busy && open.Reinstall != nil && v.Host.Order != nil {
		// The node is drained, and the operation goes on with the new order.
		if terms.Force {
			return op, nil
		}
		return op, r.checkSpared(ctx, v)
	}
	d, refusal := r.planDeparture(ctx, v, terms)
	if d == nil {
		// These two wait for an install, which may need an order.
		if busy && open.Reinstall == nil && (open.Replace == nil || open.Replace.New != v.MAC()) {
			return op, fleet.Refuse("nothing was ordered, as %s is under way: see `bootd operations %s`", open.work().subject().Title, open.ID)
		}
		return op, refusal
	}
	op = terms.operation()
	op.Reinstall = &reinstallation{Node: d, Next: arrivalOf(v.MAC(), v, d), Plan: plan.Plan, OrderID: rand.Text(), Number: v.Host.Number}
	return op, refusal
}

// openFor gives the open operation of the host with these MACs.
func (r *Runner) openFor(macs []boot.MAC) (op Operation, found bool) {
	for _, op := range r.where(Operation.open) {
		if slices.ContainsFunc(op.work().subject().Hosts, func(mac boot.MAC) bool { return slices.Contains(macs, mac) }) {
			return op, true
		}
	}
	return op, false
}

// CancelReinstall withdraws a host's order, and ends its reinstall unless the write has begun.
func (r *Runner) CancelReinstall(ctx context.Context, mac boot.MAC) error {
	v, err := r.opts.Fleet.Host(mac)
	if err != nil {
		return err
	}
	op, busy := r.openFor(v.MACs)
	if !busy || op.Reinstall == nil || op.Error != "" || op.Reinstall.writeHasBegun(v) {
		return r.opts.Fleet.Cancel(ctx, mac)
	}
	if _, err := r.Cancel(ctx, op.ID); err != nil {
		// The order can be withdrawn even while the store is down, and that ends the operation.
		return errors.Join(err, r.withdraw(ctx, mac))
	}
	return nil
}

// withdraw takes back a host's order, if it has one.
func (r *Runner) withdraw(ctx context.Context, mac boot.MAC) error {
	err := r.opts.Fleet.Cancel(ctx, mac)
	if isFault(err) && !errors.Is(err, fleet.ErrNoHost) {
		return err
	}
	return nil
}

func (work reinstallation) subject() Subject {
	d := work.Node
	return Subject{Kind: kindReinstall, Title: "the reinstall of " + d.Hostname, Hosts: []boot.MAC{d.MAC}, controlPlane: d.controlPlane()}
}

func (work reinstallation) steps(r *Runner, op Operation) []step {
	return slices.Concat(work.untilWrite(r, op), work.deletion(r, op), work.Next.steps(r, op, work.Node))
}

func (work reinstallation) untilWrite(r *Runner, op Operation) []step {
	d := work.Node
	order := host.Reinstall{OrderID: work.OrderID, Plan: work.Plan, Supervised: true}
	ready := step{name: "wait until nothing holds the install back", do: silently(func() error { return work.awaitReady(r) })}
	return slices.Concat([]step{ready}, d.evacuation(r, op), []step{
		{
			name: "order the install", harmful: true,
			do: func(ctx context.Context) (string, error) {
				return "", cmp.Or(work.awaitReady(r), d.recheck(ctx, r, op))
			},
			record: func(tx *store.Tx) error { return r.opts.Fleet.SendIn(tx, d.MAC, order) },
		},
		restartStep(func(ctx context.Context) (string, error) { return work.restart(ctx, r, op) }),
		{name: "wait until the write has begun", passive: true, do: silently(func() error { return work.awaitWrite(r) })},
	})
}

// deletion is safe at any age if it knows the old Node and member from new ones.
func (work reinstallation) deletion(r *Runner, op Operation) []step {
	d := work.Node
	steps := d.deletion(r, op, work.Next)
	for i := range steps {
		steps[i].harmful = d.UID == "" || d.ControlPlane && d.Member == 0
	}
	return steps
}

// awaitReady gives nil if the host would not be held with its order, so that no node is
// drained for an install that cannot start.
func (work reinstallation) awaitReady(r *Runner) error {
	if _, err := work.Node.Cluster.view(r); err != nil {
		return err
	}
	h, w, err := r.opts.Fleet.PlanningOrdered(work.Node.MAC, host.Reinstall{OrderID: work.OrderID, Plan: work.Plan})
	if errors.Is(err, fleet.ErrNoHost) || err == nil && h.Number != work.Number {
		return fleet.Refuse("%s is no longer the install that was shown: run the command again", work.Node.Hostname)
	}
	if err != nil {
		return err
	}
	status := host.Describe(h, w)
	switch {
	case slices.ContainsFunc(status.Reasons, func(c condition.Condition) bool { return c.Code == condition.OrderExceeded }):
		return fleet.Refuse("nothing was ordered, as the plan of %s has changed since it was shown: run the command again", work.Node.Hostname)
	case status.State == boot.StateHeld:
		return waitf("%s", status.Reason())
	}
	return nil
}

func (work reinstallation) writeHasBegun(v fleet.View) bool { return v.Host.Number > work.Number }

// progress gives the host, and whether its write has begun. It refuses once that cannot happen.
func (work reinstallation) progress(r *Runner) (v fleet.View, written bool, err error) {
	if _, err := work.Node.Cluster.view(r); err != nil {
		return v, false, err
	}
	// Only a go-ahead that is stored reaches the machine.
	v, err = r.opts.Fleet.Stored(work.Node.MAC)
	switch {
	case errors.Is(err, fleet.ErrNoHost):
		return v, false, fleet.Refuse("%s is no longer a host", work.Node.Hostname)
	case err != nil:
		return v, false, err
	case work.writeHasBegun(v):
		return v, true, nil
	case v.Host.Order == nil:
		return v, false, fleet.Refuse("the order of %s was withdrawn or has lapsed, and its disks are as they were", work.Node.Hostname)
	}
	return v, false, nil
}

func (work reinstallation) restart(ctx context.Context, r *Runner, op Operation) (string, error) {
	v, written, err := work.progress(r)
	switch {
	case err != nil || written:
		return "it has restarted already", err
	case v.State != boot.StatePending:
		return "", waitFor(v)
	}
	if err := work.Node.recheck(ctx, r, op); err != nil {
		return "", err
	}
	return r.restartForOrder(ctx, op, v.MAC())
}

func (work reinstallation) awaitWrite(r *Runner) error {
	_, written, err := work.progress(r)
	if err != nil || written {
		return err
	}
	v, err := r.host(work.Node.MAC)
	return cmp.Or(err, waitFor(v))
}

// cleanup restores the old node if its disk is whole. Else it finishes taking that out, or
// the new system could never join.
func (work reinstallation) cleanup(r *Runner, op Operation) step {
	d, untilWrite := work.Node, len(work.untilWrite(r, op))
	switch {
	case op.Done <= 1:
		return step{}
	case op.Done < untilWrite:
		return step{name: "withdraw the order and uncordon " + d.Hostname, do: func(ctx context.Context) (string, error) { return work.callOff(ctx, r, op) }}
	case op.Done < untilWrite+len(work.deletion(r, op)):
		return d.undo(r, step{name: "finish taking the old system out of the cluster", do: func(ctx context.Context) (string, error) { return "", work.finishDeletion(ctx, r, op) }})
	case d.needsGuardOff(work.Next):
		return d.undo(r, d.guardOn(r, op))
	}
	return step{}
}

func (work reinstallation) callOff(ctx context.Context, r *Runner, op Operation) (string, error) {
	d := work.Node
	_, wasReset := d.Cluster.view(r)
	v, _ := r.opts.Fleet.Host(d.MAC) // A host that is gone has no order.
	// A reset has placed an order of its own.
	if order := v.Host.Order; order != nil && (wasReset == nil || order.ID == work.OrderID) {
		if err := r.withdraw(ctx, d.MAC); err != nil {
			return "", err
		}
	}
	if wasReset != nil {
		return "", skipf("%v", wasReset)
	}
	v, _ = r.opts.Fleet.Host(d.MAC)
	if work.writeHasBegun(v) {
		return "the write had begun, so the old system was taken out of the cluster instead", work.finishDeletion(ctx, r, op)
	}
	return d.step(r, op, "uncordon "+d.Hostname, "oc adm uncordon "+d.Hostname, d.uncordon).do(ctx)
}

func (work reinstallation) finishDeletion(ctx context.Context, r *Runner, op Operation) error {
	steps := work.deletion(r, op)
	if steps[0].harmful && op.outdated(r.opts.Now()) {
		return skipf("bootd can no longer tell the old Node and etcd member of %s from new ones: see to them yourself", work.Node.Hostname)
	}
	if work.Node.needsGuardOff(work.Next) {
		steps = append(steps, work.Node.guardOn(r, op))
	}
	var skipped error
	for _, s := range steps {
		_, err := s.do(ctx)
		if isFault(err) {
			return err
		}
		skipped = cmp.Or(skipped, err)
	}
	return skipped
}
