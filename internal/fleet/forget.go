package fleet

import (
	"context"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/timeline"
)

// Forget drops a host with its order, timeline and leases, or the lease of a
// MAC that is no host. It touches neither the machine nor its profile.
func (f *Fleet) Forget(ctx context.Context, mac boot.MAC) error {
	return f.change(ctx, func() error {
		macs := []boot.MAC{mac}
		r := f.lookup(mac)
		if r == nil && !f.leases.Held(mac, f.opts.Now()).IsValid() {
			return noHost(mac.String())
		}
		if r != nil {
			macs = f.macsOf(r)
			f.drop(r)
		}
		f.pending.forgotten = append(f.pending.forgotten, forgotten{r, f.endLeases(macs)})
		for _, mac := range macs {
			if r != nil && r.host.Number > 0 {
				number := r.host.Number
				f.retired[mac], f.pending.Retired[mac] = &number, &number
			}
		}
		f.applyProfiles()
		f.opts.Log.Info().Stringer("mac", mac).Msg("forgotten")
		return nil
	})
}

// forgotten is what one Forget has dropped. record is nil for a MAC that was no host.
type forgotten struct {
	record *record
	leases []lease.Lease
}

// remember undoes a Forget that could not be stored.
func (f *Fleet) remember(lost forgotten) {
	for _, l := range lost.leases {
		f.leases.Restore(l)
		f.saveLeases(l.Address)
	}
	r := lost.record
	if r == nil {
		return
	}
	// Its profile, or a boot since, has made a new host of these MACs.
	for _, mac := range r.host.MACs {
		if successor := f.lookup(mac); successor != nil {
			f.drop(successor)
		}
	}
	f.update(r, r.host)
	f.note(r, timeline.KindOrder, "not forgotten, as that could not be stored")
	f.applyProfiles()
}
