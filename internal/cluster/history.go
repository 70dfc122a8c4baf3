package cluster

import (
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
)

// History is the stages that a host has been through.
type History struct {
	MAC      boot.MAC       `json:"mac"`
	Hostname string         `json:"hostname"`
	Role     boot.Role      `json:"role"`
	Spans    timeline.Spans `json:"spans"`
}

// History gives one for each host with a role in the cluster.
func (w *Watcher) History() []History {
	recorded := w.Registry.Of(w.Fleet.Site().Cluster).Milestones
	bootstrapped, done := recorded[BootstrapComplete]
	all := []History{}
	for _, v := range members(w.Fleet.HostsWithRoles()) {
		var installed, ordered time.Time
		if v.Host.Installed != nil {
			installed = v.Host.Installed.Since
		}
		if v.Host.Order != nil {
			ordered = v.Host.Order.Placed
		}
		spans := timeline.History(v.Timeline, v.State, installed, ordered).Since(recorded[prepared])
		// The bootstrap host never joins, so its last stage ends with bootstrap.
		last := len(spans) - 1
		if done && !becomesNode(v) && last >= 0 && spans[last].From.Before(bootstrapped) {
			spans[last].To = bootstrapped
		}
		all = append(all, History{v.MAC(), v.Hostname, v.Role, spans})
	}
	return all
}
