package cluster

import (
	"context"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
)

// Fleet is all that this package needs of package fleet. No other file imports
// that package, or calls the last four methods.
type Fleet interface {
	Site() *site.Snapshot
	// HostsWithRoles returns a slice that the caller may change.
	HostsWithRoles() []fleet.View
	Directory() *fleet.Directory

	Reached(site.Cluster, fleet.Milestone) (time.Time, bool)
	Reach(context.Context, site.Cluster, fleet.Milestone) error
	SetReady(hostnames map[string]bool)
	SetObstacle(condition.Condition)
}

type (
	hostView  = fleet.View
	milestone = fleet.Milestone
)

const bootstrapComplete = fleet.BootstrapComplete

// milestones are the stored milestones of one cluster.
type milestones struct {
	fleet   Fleet
	cluster site.Cluster
}

// at returns when a milestone was recorded, and whether it has been.
func (m milestones) at(name milestone) (time.Time, bool) { return m.fleet.Reached(m.cluster, name) }

func (m milestones) has(name milestone) bool {
	_, recorded := m.at(name)
	return recorded
}

// record stores milestones in order, up to the first error. One that is stored
// already keeps its time.
func (m milestones) record(ctx context.Context, names ...milestone) error {
	for _, name := range names {
		if err := m.fleet.Reach(ctx, m.cluster, name); err != nil {
			return err
		}
	}
	return nil
}

// publishReady tells the fleet which hosts are Ready nodes.
func (c *controller) publishReady(m membership) { c.Fleet.SetReady(m.readyHostnames()) }

// publishFault tells the fleet what the site's DNS or balancer lacks, if anything.
func (e *External) publishFault(ctx context.Context) { e.Fleet.SetObstacle(e.Check(ctx)) }
