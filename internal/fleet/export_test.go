package fleet

import (
	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
)

// UseFacts stands in for a cluster's controller.
func (f *Fleet) UseFacts(facts ClusterFacts) {
	f.opts.Cluster = func(site.Cluster) ClusterFacts { return facts }
}

// UseOperation puts every host in an operation.
func (f *Fleet) UseOperation(op Operation) {
	f.opts.Operation = func([]boot.MAC) Operation { return op }
}
