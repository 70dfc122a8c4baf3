package site

import (
	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

// Shape says where a cluster bootstraps. Its values are in JSON.
type Shape string

// The shapes.
const (
	// SingleNode bootstraps in place, in the live system of its one control-plane host.
	SingleNode Shape = "single-node"
	// LentBootstrap bootstraps on a host that is then reinstalled as the last of the control plane.
	LentBootstrap Shape = "lent-bootstrap"
	// SeparateBootstrap bootstraps on a host that never joins the control plane.
	SeparateBootstrap Shape = "separate-bootstrap"
)

// ShapeOf gives the shape that a cluster's settings and the profiles of its hosts
// ask for, whether or not every role is filled. A successor counts as the
// bootstrap host that it was, so the shape is the same after bootstrap. cluster
// may be nil, for a site without a cluster section.
func ShapeOf(cluster *config.Cluster, hosts []*Profile) Shape {
	for _, p := range hosts {
		switch {
		case !p.InstallsSCOS(): // As in RolesOf, a host with its own script fills no role.
		case p.Lent():
			return LentBootstrap
		case p.Role == boot.RoleBootstrap || p.Successor:
			return SeparateBootstrap
		}
	}
	switch {
	case cluster == nil:
		return SeparateBootstrap
	case cluster.ControlPlanes == 1:
		return SingleNode
	}
	return LentBootstrap
}

// Lent is true for both profiles of a host with `then: control-plane`.
func (p *Profile) Lent() bool {
	return p.Then == boot.RoleControlPlane || p.Successor && p.Role == boot.RoleControlPlane
}
