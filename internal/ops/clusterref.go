package ops

import (
	"context"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
)

// clusterRef names a cluster in a stored operation.
type clusterRef struct {
	Dir string `json:"dir"`
	Key string `json:"key"`
}

func refTo(view *site.Snapshot) clusterRef { return clusterRef{view.Dir(), view.Cluster.Key()} }

// view refuses once the cluster has been reset.
func (ref clusterRef) view(r *Runner) (*site.Snapshot, error) {
	view := r.opts.Fleet.Site().InDir(ref.Dir)
	if view == nil || view.Cluster.Key() != ref.Key {
		return nil, fleet.Refuse("the cluster in %s/ has been reset", ref.Dir)
	}
	return view, nil
}

// clusterWork is what a step does in a cluster. Its results are those of [step].do.
type clusterWork func(context.Context, *cluster.Maintenance) (note string, err error)

func (ref clusterRef) withAPI(r *Runner, use func(*cluster.Maintenance) error) error {
	view, err := ref.view(r)
	if err != nil {
		return err
	}
	m, err := r.opts.Watchers.Of(view).Maintenance()
	if err != nil {
		return err
	}
	defer m.Close()
	return use(m)
}

// do is withAPI for work that has a note.
func (ref clusterRef) do(ctx context.Context, r *Runner, work clusterWork) (note string, err error) {
	err = ref.withAPI(r, func(m *cluster.Maintenance) error {
		note, err = work(ctx, m)
		return err
	})
	return note, err
}
