package doctor

import (
	"context"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
)

// identityStates has the reasons that wait for `bootd trust`.
var identityStates = map[condition.Code]State{
	condition.SecondClaimant: Failed, condition.TPMChanged: Warning, condition.SSHKeyChanged: Warning, condition.BMCChanged: Warning,
}

// checkIdentity contacts no host and no BMC. It says what bootd has recorded.
func (e *exam) checkIdentity(_ context.Context, c *Check) {
	hosts := e.hosts
	if hosts == nil {
		for _, v := range e.core.Fleet.Hosts() {
			hosts = append(hosts, admin.Host{MAC: v.MAC(), Reasons: v.Reasons})
		}
	}
	for _, h := range hosts {
		for _, reason := range h.Reasons {
			if state, listed := identityStates[reason.Code]; listed {
				c.add(state, h.MAC.String()+": "+reason.Cause, reason.Cure)
			}
		}
	}
	if c.State == Passed {
		c.describe("no change is on record")
	}
}
