package ops

import "context"

// TakeSteps is one round of Run, and returns when each open operation has to wait.
func (r *Runner) TakeSteps(ctx context.Context) { r.BeginRound()(ctx) }

// BeginRound reads the open operations now, and takes their steps when resume is called.
func (r *Runner) BeginRound() (resume func(context.Context)) {
	open := r.where(Operation.open)
	return func(ctx context.Context) {
		for _, op := range open {
			r.advance(ctx, op)
		}
	}
}
