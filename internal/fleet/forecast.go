package fleet

import (
	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// Forecast is a host as it would be under a snapshot.
type Forecast struct {
	View View
	Plan host.Plan
	// Endangered is true if it would destroy data with no order.
	Endangered bool
}

// Forecasts gives every host under a snapshot, which need not be in force, by its ID.
// It changes nothing.
func (f *Fleet) Forecasts(snap *site.Snapshot) map[boot.MAC]Forecast {
	in := f.inputsFor(snap)
	var macs []boot.MAC
	for _, p := range in.site.Profiles {
		macs = append(macs, p.MACs[0])
		if p.InstallsSCOS() {
			_, _ = p.Merged() // Nobody is to wait for that under the lock.
		}
	}
	f.Each(func(h *host.Host, _ *site.Profile) { macs = append(macs, h.MACs[0]) })
	all := map[boot.MAC]Forecast{}
	for _, mac := range macs {
		f.mu.RLock()
		if r := f.lookup(in, mac); r != nil && all[r.id()].View.record == nil {
			w := f.world(in, r)
			all[r.id()] = Forecast{f.view(in, r), host.MakePlan(r.host, w), host.Endangered(r.host, w)}
		}
		f.mu.RUnlock()
	}
	return all
}
