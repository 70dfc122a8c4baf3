package ops

import (
	"context"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/power/restart"
)

func restartStep(do func(context.Context) (string, error)) step {
	return step{name: "restart the machine", restarts: true, do: do}
}

// restartForOrder goes on past a restart that fails, as the order stands.
func (r *Runner) restartForOrder(ctx context.Context, op Operation, mac boot.MAC) (string, error) {
	outcome, how := r.opts.Restarter.AfterChange(ctx, mac)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case outcome == restart.Restarted:
		return how, nil
	case outcome == restart.Held:
		return "", waitf("%s", how)
	case outcome == restart.Failed && op.resumed:
		return "", skipf("the machine may be restarting already, as bootd was stopped during this step; if it does not come back: %s", how)
	case outcome == restart.Failed:
		return "", failf("%s", how)
	}
	return "", skipf("%s", how)
}

// Restart gives the step in which a reinstall or an erase restarts its machine, or zero.
func (p Progress) Restart() StepProgress {
	for _, s := range p.Steps {
		if s.Restarts {
			return s
		}
	}
	return StepProgress{}
}
