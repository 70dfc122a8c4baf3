package cluster

import (
	"context"
	"time"

	"github.com/bootd/bootd/internal/site"
)

// milestones are the stored milestones of one cluster.
type milestones struct {
	registry *Registry
	cluster  site.Cluster
}

// at returns when a milestone was recorded, and whether it has been.
func (m milestones) at(name Milestone) (time.Time, bool) {
	at, recorded := m.registry.Of(m.cluster).Milestones[name]
	return at, recorded
}

func (m milestones) has(name Milestone) bool {
	_, recorded := m.at(name)
	return recorded
}

// record stores milestones in order, up to the first error. One that is stored
// already keeps its time.
func (m milestones) record(ctx context.Context, names ...Milestone) error {
	return m.registry.Record(ctx, m.cluster, names...)
}
