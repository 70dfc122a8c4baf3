package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/cluster/kube"
)

// Sighting is what the API knows of whether a node runs.
type Sighting struct {
	Name  string
	Ready kube.Condition
	// Heard is its kubelet's last heartbeat or renewal of its lease, by the node's clock.
	Heard time.Time
}

// Sightings gives one for each node.
func (m *Maintenance) Sightings(ctx context.Context) (all []Sighting, err error) {
	nodes, err := m.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	renewed, err := m.LeaseRenewals(ctx)
	for _, node := range nodes {
		heard := slices.MaxFunc([]time.Time{kube.Heartbeat(node), renewed[node.Name]}, time.Time.Compare)
		all = append(all, Sighting{node.Name, kube.NodeReady(node), heard})
	}
	return all, err
}
