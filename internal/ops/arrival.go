package ops

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
)

// arrival is the node that is installed in the place of one that has left.
type arrival struct {
	Cluster      clusterRef `json:"cluster"`
	MAC          boot.MAC   `json:"mac"`
	ControlPlane bool       `json:"control_plane,omitempty"`
}

// arrivalOf gives what the machine with a MAC becomes with the profile of old, which
// leaves by d. It is nil if there is no node to wait for, or perhaps no cluster to ask.
func arrivalOf(mac boot.MAC, old fleet.View, d *departure) *arrival {
	p := old.Profile
	if d == nil || d.BestEffort || !p.InstallsSCOS() || p.Role == boot.RoleBootstrap {
		return nil
	}
	return &arrival{Cluster: refTo(old.Site), MAC: mac, ControlPlane: p.Role == boot.RoleControlPlane}
}

// steps gives none for nil.
func (a *arrival) steps(r *Runner, op Operation, d *departure) []step {
	if a == nil {
		return nil
	}
	steps := []step{
		{name: "wait for the install", passive: true, do: silently(func() error { return a.awaitInstall(r) })},
		{name: "wait for the new node to be Ready", passive: true, do: a.await(r, nodeIsReady)},
	}
	if a.ControlPlane {
		steps = append(steps, step{name: "wait until it is a member of etcd, and all members are healthy", passive: true, do: a.await(r, etcdIsWhole)})
	}
	if d.needsGuardOff(a) {
		steps = append(steps, d.guardOn(r, op))
	}
	return steps
}

func (a *arrival) awaitInstall(r *Runner) error {
	if _, err := a.Cluster.view(r); err != nil {
		return err
	}
	v, err := r.host(a.MAC)
	switch {
	case err != nil:
		return err
	case v.Profile == nil || !v.Profile.Role.Installs():
		return fleet.Refuse("%s no longer has a role to install", a.MAC)
	case v.State == boot.StateFailed, v.State.Installed() && v.Host.Installed.Survived != "":
		return fleet.Refuse("the install of %s has failed: %s", a.MAC, reasonOf(v))
	case v.State.Installed() && v.Owned.Hostname != "" && !v.Foreign:
		return nil
	}
	return waitFor(v)
}

// await gives the do of a step that waits until holds gives nil for the new host.
func (a *arrival) await(r *Runner, holds func(context.Context, *cluster.Maintenance, fleet.View) error) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		v, err := r.host(a.MAC)
		if err != nil {
			return "", err
		}
		return "", a.Cluster.withAPI(r, func(m *cluster.Maintenance) error { return holds(ctx, m, v) })
	}
}

func nodeIsReady(ctx context.Context, m *cluster.Maintenance, v fleet.View) error {
	node, err := m.NodeOf(ctx, v.Hostname)
	switch {
	case err != nil:
		return waitError{err}
	case node == nil:
		return waitf("%s has not registered yet; `bootd cluster status` shows its pending CSRs", v.Hostname)
	case !kube.NodeReady(node).IsTrue() || v.State != boot.StateJoined:
		return waitf("%s has registered, and is not Ready yet", node.Name)
	}
	return nil
}

func etcdIsWhole(ctx context.Context, m *cluster.Maintenance, v fleet.View) error {
	etcd, err := m.Members(ctx)
	switch {
	case err != nil:
		return waitError{err}
	case etcd.MemberOf(v.Hostname, v.Address).ID == 0:
		return waitf("the etcd operator has not added %s yet", v.Hostname)
	case etcd.Unhealthy() != nil:
		return waitf("not healthy yet: %s", strings.Join(etcd.Unhealthy(), ", "))
	}
	return nil
}

// host refuses for a host that has been forgotten.
func (r *Runner) host(mac boot.MAC) (fleet.View, error) {
	v, err := r.opts.Fleet.Diagnosed(mac)
	if errors.Is(err, fleet.ErrNoHost) {
		return v, fleet.Refuse("%s is no longer a host", mac)
	}
	return v, err
}

// waitFor says where a host stands.
func waitFor(v fleet.View) error {
	if reason := reasonOf(v); reason != "" {
		return waitf("%s is %s: %s", cmp.Or(v.Hostname, v.MAC().String()), v.State, reason)
	}
	return waitf("%s is %s", cmp.Or(v.Hostname, v.MAC().String()), v.State)
}

// reasonOf passes over the reason that only points to the operation.
func reasonOf(v fleet.View) string {
	for _, reason := range v.Reasons {
		if reason.Code != condition.InOperation {
			return reason.String()
		}
	}
	return ""
}
