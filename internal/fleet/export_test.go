package fleet

import "github.com/bootd/bootd/internal/site"

// UseFacts stands in for a cluster's controller.
func (f *Fleet) UseFacts(facts ClusterFacts) {
	f.opts.Cluster = func(site.Cluster) ClusterFacts { return facts }
}
