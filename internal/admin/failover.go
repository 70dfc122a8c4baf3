package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/fleet"
)

var errNoGroup = fleet.Refuse("this site has one box, with its store in state/bootd.db: for a group, set `store.etcd` and `failover.address` in bootd.yaml, stop bootd, and run `bootd store move etcd`")

func (a *API) failover(*http.Request) (failover.Status, error) {
	if a.Group == nil {
		return failover.Status{}, errNoGroup
	}
	return a.groupStatus(), nil
}

func (a *API) groupStatus() failover.Status {
	status := a.Group.Status()
	status.Unfit = cmp.Or(status.Unfit, a.Health().Unserved)
	return status
}

func (a *API) acceptFiles(r *http.Request) (failover.Status, error) {
	if a.Group == nil {
		return failover.Status{}, errNoGroup
	}
	if err := noOptions(r); err != nil {
		return failover.Status{}, err
	}
	if err := a.Group.Files.Accept(r.Context()); err != nil {
		return failover.Status{}, err
	}
	return a.groupStatus(), nil
}

// refuseOnStandby gives the error of a request that only the active box takes, or nil.
// A plan changes nothing, whatever its method.
func (a *API) refuseOnStandby(r *http.Request) error {
	if a.Group == nil || isRead(r) || r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/plan") {
		return nil
	}
	refusal := a.Group.Refusal()
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("nothing was done, as %w: do this on the box that holds %s", refusal, a.config().Address)
}
