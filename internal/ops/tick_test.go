package ops

import "context"

// TakeSteps is one round of Run, and returns when each open operation has to wait.
func (r *Runner) TakeSteps(ctx context.Context) {
	for _, op := range r.where(Operation.open) {
		r.advance(ctx, op)
	}
}
