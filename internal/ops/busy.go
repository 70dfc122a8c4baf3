package ops

import (
	"context"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
)

// hostIndex has the open operations by their hosts, as of one revision.
type hostIndex struct {
	revision uint64
	byMAC    map[boot.MAC]fleet.Operation
}

// OperationOf gives the open operation of the host with these MACs, or zero. It calls
// nothing of the fleet's, and is cheap enough to ask for every host.
func (r *Runner) OperationOf(macs []boot.MAC) fleet.Operation {
	index, revision := r.index.Load(), r.Revision()
	if index == nil || index.revision != revision {
		index = &hostIndex{revision, map[boot.MAC]fleet.Operation{}}
		for _, op := range r.where(Operation.open) {
			subject := op.work().subject()
			for _, mac := range subject.Hosts {
				index.byMAC[mac] = fleet.Operation{ID: op.ID, Title: subject.Title}
			}
		}
		r.index.Store(index)
	}
	for _, mac := range macs {
		if op, found := index.byMAC[mac]; found {
			return op
		}
	}
	return fleet.Operation{}
}

// Forget drops a host's record, unless an operation needs it. That would not end the
// operation, which would go on without the host's address, key and install.
func (r *Runner) Forget(ctx context.Context, v fleet.View) error {
	if op := r.OperationOf(v.MACs); op.ID != "" {
		return fleet.Refuse("nothing was forgotten, as %s is under way: wait for it, or end it with `bootd operations %s --cancel`", op.Title, op.ID)
	}
	return r.opts.Fleet.Forget(ctx, v.MAC())
}
