package fleet

import (
	"cmp"
	"slices"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// narrow gives the inputs of the cluster that a host's next install is for: its
// profile's, or without one its own.
func (f *Fleet) narrow(in inputs, r *record) inputs {
	if !in.site.Config.Several() {
		return in
	}
	if p := in.profileOf(r); p != nil {
		return f.inputsOf(in.site.For(p))
	}
	return f.inputsOf(cmp.Or(in.site.Home(r.host.Claim().ClusterID, ""), in.site.Whole()))
}

func (f *Fleet) inputsOf(view *site.Snapshot) inputs {
	return inputs{site: view, cluster: f.opts.Cluster(view.Cluster)}
}

// home gives the view of the cluster that a host is counted in, or nil. That is the one
// on its disk, until it has an order to install its profile.
func (in inputs) home(r *record) *site.Snapshot {
	id, p := r.host.Claim().ClusterID, in.profileOf(r)
	switch {
	case p == nil:
		return in.site.Home(id, "")
	case r.host.Ordered() && in.site.Of(p.Cluster) != nil:
		return in.site.Of(p.Cluster)
	}
	return in.site.Home(id, p.Cluster)
}

// isReady reports whether a host's own cluster has a Ready node with a hostname.
func (f *Fleet) isReady(in inputs, r *record, hostname string) bool {
	home := in.home(r)
	return home != nil && f.opts.Cluster(home.Cluster).Ready[hostname]
}

// In reports whether a host is counted in the cluster whose files are in dir.
func (v View) In(dir string) bool { return v.Home != nil && v.Home.Dir() == dir }

// Moving is true for a host whose profile is not for the cluster that it is counted in.
func (v View) Moving() bool { return v.Site != v.Home }

// Facts gives what is known of a view's cluster.
func (f *Fleet) Facts(view *site.Snapshot) ClusterFacts { return f.opts.Cluster(view.Cluster) }

// InShutDownCluster reports whether a host is installed in a cluster that is down on purpose.
func (f *Fleet) InShutDownCluster(v View) bool {
	return v.Host.Installed != nil && v.Role.Installs() && v.Home != nil && f.Facts(v.Home).ShutDown
}

// Part is the fleet as one cluster sees it.
type Part struct {
	Fleet *Fleet
	// Dir is where the cluster has its files.
	Dir string
}

// noCluster stands in for a cluster that the settings have just lost.
var noCluster = &site.Snapshot{Config: &config.Config{}}

// Site gives the cluster's view of the snapshot that is in force.
func (p Part) Site() *site.Snapshot { return cmp.Or(p.Fleet.Site().InDir(p.Dir), noCluster) }

// Hold is the fleet's.
func (p Part) Hold() condition.Condition { return p.Fleet.Hold() }

// HostsWithRoles leaves out the hosts of other clusters.
func (p Part) HostsWithRoles() []View {
	return slices.DeleteFunc(p.Fleet.HostsWithRoles(), func(v View) bool { return !v.In(p.Dir) })
}
