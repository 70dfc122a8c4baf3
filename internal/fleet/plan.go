package fleet

import (
	"context"
	"crypto/rand"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// Plan gives what the next install of the host with a MAC would do to its disks.
func (f *Fleet) Plan(mac boot.MAC) (host.Plan, error) {
	h, w, err := f.planning(mac)
	if err != nil {
		return host.Plan{}, err
	}
	return host.MakePlan(h, w), nil
}

// planning gives a host and all that its next install depends on, even while no
// install is due.
func (f *Fleet) planning(mac boot.MAC) (host.Host, host.World, error) {
	f.awaitMerge(mac)
	f.mu.RLock()
	defer f.mu.RUnlock()
	r := f.lookup(mac)
	if r == nil {
		return host.Host{}, host.World{}, noHost(mac.String())
	}
	w := f.world(r)
	installed := r.host.Installed != nil && !r.host.Ordered()
	if p := f.files.profileOf(r); installed && p != nil && p.Role.Installs() && p.Script == "" {
		w = f.forInstall(w, r, p)
	}
	return r.host, w, nil
}

// Preview gives the plan that a machine would have with a profile of a snapshot,
// and whether that would destroy data with no order. p may be nil.
func (f *Fleet) Preview(snap *site.Snapshot, p *site.Profile, v View) (plan host.Plan, endangered bool) {
	h := v.Host
	if h.ID == "" {
		h = host.New(v.MAC())
	}
	w := host.World{Now: f.opts.Now(), ClusterID: snap.Cluster.ID}
	if p != nil {
		merged, err := mergeProfile(f.opts.Config, snap, p)
		w.Profile, w.Storage, w.Holds = &p.Profile, merged.storage, blocked(p)
		if err != nil {
			w.Holds = []condition.Condition{mergeFailure(err)}
		}
	}
	return host.MakePlan(h, w), host.Endangered(h, w)
}

// Reinstall places an order for a plan that the operator has agreed to.
func (f *Fleet) Reinstall(ctx context.Context, mac boot.MAC, plan host.Plan) error {
	return f.send(ctx, mac, host.Reinstall{OrderID: rand.Text(), Plan: plan})
}

// Confirm holds `overwrite: true` to the plan that was shown when it was saved.
func (f *Fleet) Confirm(ctx context.Context, mac boot.MAC, plan host.Plan) error {
	return f.send(ctx, mac, host.Confirm{Plan: plan})
}
