package cluster

import (
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/timeline"
)

// History is a host's way into the cluster.
type History struct {
	MAC      boot.MAC       `json:"mac"`
	Hostname string         `json:"hostname"`
	Role     boot.Role      `json:"role"`
	Spans    timeline.Spans `json:"spans"`
}

// History gives one for each host with a role in the cluster.
func (w *Watcher) History() []History {
	files := w.Fleet.Site().Cluster
	start, _ := w.Fleet.Reached(files, prepared)
	bootstrapped, done := w.Fleet.Reached(files, fleet.BootstrapComplete)
	all := []History{}
	for _, v := range members(w.Fleet.HostsWithRoles()) {
		var installed, ordered time.Time
		if v.Host.Installed != nil {
			installed = v.Host.Installed.Since
		}
		if v.Host.Order != nil {
			ordered = v.Host.Order.Placed
		}
		spans := timeline.History(v.Timeline, v.State, installed, ordered).Since(start)
		// The bootstrap host never joins.
		if n := len(spans); n > 0 && done && !becomesNode(v) && spans[n-1].From.Before(bootstrapped) {
			spans[n-1].To = bootstrapped
		}
		all = append(all, History{v.MAC(), v.Hostname, v.Role, spans})
	}
	return all
}
