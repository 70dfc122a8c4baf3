package fleet

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// waiting says what a host's turn in the cluster waits for, or gives "".
func (f *Fleet) waiting(p *site.Profile) string {
	switch {
	case f.opts.Config.Cluster == nil:
		return ""
	case f.files.bootstrapped && p.Role == boot.RoleBootstrap:
		return "bootstrap is complete, so the cluster needs no bootstrap host: give it another role, or start over with `bootd cluster reset`"
	case f.files.bootstrapped:
		return ""
	case p.Role == boot.RoleWorker:
		return "workers wait until bootstrap is complete: see `bootd cluster status`"
	}
	if missing := f.founders(); missing != "" {
		return "bootstrap and the control plane start together, and " + missing
	}
	return ""
}

// founders says what keeps bootstrap and the control plane from starting.
// Bootstrap cannot complete without all of them, and its certificates last a
// day. Once one has begun, the rest are not held up by each other.
func (f *Fleet) founders() string {
	count := map[boot.Role]int{}
	var held []string
	for _, p := range f.files.founders {
		r := f.lookup(p.MACs[0])
		status := host.Describe(r.host, f.ownWorld(r))
		switch {
		case !r.host.Ordered() && (r.host.Write != nil || status.State == boot.StateInstalled && !status.Foreign && status.Role == p.Role):
			return ""
		case status.State != boot.StatePending:
			held = append(held, fmt.Sprintf("%s is %s", p.Hostname, status.State))
		}
		count[p.Role]++
	}
	switch want := f.opts.Config.Cluster.ControlPlanes; {
	case count[boot.RoleBootstrap] != 1:
		return fmt.Sprintf("%d hosts have the role bootstrap: give it to one", count[boot.RoleBootstrap])
	case count[boot.RoleControlPlane] < want:
		return fmt.Sprintf("%d of %d hosts have the role control-plane: assign the rest, or set `cluster.control_planes`", count[boot.RoleControlPlane], want)
	case len(held) > 0:
		return strings.Join(held, ", ") + ": see its reason"
	}
	return ""
}

// SetObstacle says what the site's own DNS or balancer lacks, or is zero. It
// holds the bootstrap host, and so the control plane.
func (f *Fleet) SetObstacle(fault host.Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.obstacle = fault
}
