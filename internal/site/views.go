package site

import (
	"cmp"
	"slices"
	"sync"

	"github.com/bootd/bootd/boot"
)

// A site with several clusters has a view for each: a snapshot whose Config,
// Cluster, MachineConfigs, Profiles, ControlPlane and Problems are that cluster's
// alone. The snapshot of such a site as a whole has no cluster's files. That of any
// other site is its own only view.

// Views gives the view of each cluster, in the order of the settings.
func (s *Snapshot) Views() []*Snapshot {
	if s.views == nil {
		return []*Snapshot{s}
	}
	return s.views
}

// Whole gives the snapshot that s is a view of.
func (s *Snapshot) Whole() *Snapshot { return cmp.Or(s.whole, s) }

// Of gives the view of the cluster that a profile means by a name, or nil.
func (s *Snapshot) Of(name string) *Snapshot {
	for _, view := range s.Views() {
		if name == view.Config.ClusterName() || name == "" && (s.views == nil || !view.Config.Cluster.Listed()) {
			return view
		}
	}
	return nil
}

// For gives the view that a profile installs from. One that is in no cluster, and
// so is held or installs nothing, gets the whole.
func (s *Snapshot) For(p *Profile) *Snapshot { return cmp.Or(s.Of(p.Cluster), s.Whole()) }

// Home gives the view of a machine's cluster, or nil: the cluster with the ID that is
// on its disk, else the one that its profile names. Either may be empty.
func (s *Snapshot) Home(id, name string) *Snapshot {
	for _, view := range s.Views() {
		if id != "" && view.Cluster.ID == id {
			return view
		}
	}
	return s.Of(name)
}

// Choose gives the view of the cluster that a command is for.
func (s *Snapshot) Choose(name string) (*Snapshot, error) {
	cfg, err := s.Whole().Config.Choose(name)
	if err != nil {
		return nil, err
	}
	return s.Of(cfg.ClusterName()), nil
}

// InDir gives the view of the cluster whose files are in dir, or nil. Unlike its
// name, that stays the same while bootd runs.
func (s *Snapshot) InDir(dir string) *Snapshot {
	for _, view := range s.Views() {
		if view.Dir() == dir {
			return view
		}
	}
	return nil
}

// Dir is where a view's cluster has its files, from the site directory.
func (s *Snapshot) Dir() string { return s.Config.Cluster.Dir() }

// ClusterNames has the name of each prepared cluster by its ID. It is nil unless
// the site has several.
func (s *Snapshot) ClusterNames() map[string]string { return s.clusterNames }

// AfterBootstrap gives the whole snapshot, with the successors of a view's cluster in force.
func (s *Snapshot) AfterBootstrap() *Snapshot {
	if s.afterBootstrap == nil {
		return s.Whole()
	}
	return s.afterBootstrap()
}

// indexProfiles makes the views of a whole snapshot, and what finds its profiles.
func (s *Snapshot) indexProfiles() {
	s.ByMAC = make(map[boot.MAC]*Profile, len(s.Profiles))
	for _, p := range s.Profiles {
		for _, mac := range p.MACs {
			s.ByMAC[mac] = p
		}
	}
	s.ControlPlane, s.afterBootstrap = nil, nil
	s.makeViews()
	for _, view := range s.Views() {
		for _, p := range view.Profiles {
			if p.InstallsSCOS() && p.Role != boot.RoleWorker {
				view.ControlPlane = append(view.ControlPlane, p)
			}
			if s.Successors[p] != nil && view.afterBootstrap == nil {
				view.afterBootstrap = sync.OnceValue(view.withSuccessors)
			}
		}
	}
}

// makeViews fills the views in. Until then they have only what the loader gave them.
func (s *Snapshot) makeViews() {
	if s.views == nil {
		return
	}
	given := s.views
	s.views, s.clusterNames = make([]*Snapshot, len(given)), map[string]string{}
	for i, own := range given {
		view := *s
		view.Config, view.Cluster, view.MachineConfigs = own.Config, own.Cluster, own.MachineConfigs
		view.whole, view.Profiles, view.Problems = s, nil, nil
		s.views[i] = &view
		if own.Cluster.ID != "" {
			s.clusterNames[own.Cluster.ID] = own.Config.ClusterName()
		}
	}
	for _, p := range s.Profiles {
		if view := s.Of(p.Cluster); view != nil {
			view.Profiles = append(view.Profiles, p)
		}
	}
	for _, view := range s.views {
		view.Problems = slices.DeleteFunc(slices.Clone(s.Problems), view.isOfOtherClusters)
	}
}

// isOfOtherClusters reports whether a problem is known to hurt only other clusters.
func (s *Snapshot) isOfOtherClusters(problem Problem) bool {
	if dir := dirOf(problem.File); dir != "" {
		return dir != s.Dir()
	}
	return len(problem.MACs) > 0 && !slices.ContainsFunc(problem.MACs, func(mac boot.MAC) bool {
		p := s.ByMAC[mac]
		return p == nil || cmp.Or(s.Of(p.Cluster), s) == s
	})
}

// withSuccessors gives a copy of the whole snapshot, in which the bootstrap hosts of
// this view have the profiles that `then` gives them.
func (s *Snapshot) withSuccessors() *Snapshot {
	after := *s.Whole()
	after.Profiles = slices.Clone(after.Profiles)
	for i, p := range after.Profiles {
		if next := s.Successors[p]; next != nil && s.For(p) == s {
			after.Profiles[i] = next
		}
	}
	after.indexProfiles()
	return &after
}
