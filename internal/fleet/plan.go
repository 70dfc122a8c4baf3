package fleet

import (
	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// Planning gives a host and all that its next install depends on, even while no
// install is due. They are what [host.MakePlan] and [host.Examine] take.
func (f *Fleet) Planning(mac boot.MAC) (host.Host, host.World, error) {
	f.awaitMerge(mac)
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	r := f.lookup(in, mac)
	if r == nil {
		return host.Host{}, host.World{}, noHost(mac.String())
	}
	w := f.world(in, r)
	if p := in.profileOf(r); p != nil && p.InstallsSCOS() && !mayInstall(r.host) {
		f.addInstall(&w, in, r, p)
	}
	return r.host, w, nil
}

// PlanningOrdered is Planning for the host as it would be with an order. It changes nothing.
func (f *Fleet) PlanningOrdered(mac boot.MAC, order host.Reinstall) (host.Host, host.World, error) {
	h, w, err := f.Planning(mac)
	if err != nil {
		return h, w, err
	}
	h, out := host.Step(h, order, w)
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	if r := f.lookup(in, mac); r != nil {
		ordered := *r
		ordered.host = h
		w = f.world(in, &ordered)
	}
	return h, w, refusal(out)
}

// awaitMerge has a host's config merged, so that nobody waits for that under a lock.
func (f *Fleet) awaitMerge(mac boot.MAC) { f.awaitMergeIf(mac, func(host.Host) bool { return true }) }

// awaitMergeIf passes over a host that does not need it. A view does only if the host may install.
func (f *Fleet) awaitMergeIf(mac boot.MAC, needed func(host.Host) bool) {
	in := f.inputs()
	var p *site.Profile
	f.mu.RLock()
	if r := f.lookup(in, mac); r != nil && needed(r.host) {
		p = in.profileOf(r)
	}
	f.mu.RUnlock()
	if p != nil && p.InstallsSCOS() {
		_, _ = p.Merged()
	}
}

// Preview gives the plan that a machine would have with a profile of a snapshot,
// and whether that would destroy data with no order. p may be nil.
func (f *Fleet) Preview(snap *site.Snapshot, p *site.Profile, v View) (plan host.Plan, endangered bool) {
	h := v.Host
	if h.ID == "" {
		h = host.New(v.MAC())
	}
	w := host.World{Now: f.opts.Now(), ClusterID: snap.Cluster.ID, Clusters: snap.ClusterNames()}
	if p != nil {
		w.ClusterID = snap.For(p).Cluster.ID
		merged, err := p.Merged()
		w.Profile, w.Storage, w.Holds = &p.Profile, merged.Storage, p.Holds
		if err != nil {
			w.Holds = []condition.Condition{site.MergeFailure(err)}
		}
	}
	return host.MakePlan(h, w), host.Endangered(h, w)
}
