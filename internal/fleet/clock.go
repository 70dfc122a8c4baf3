package fleet

import (
	"time"

	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/store"
)

// A client times its lease by its own clock. So in memory a lease's end has a
// monotonic reading, which setting the box's clock does not move. The store can
// hold only a date, and the code here carries one over to the other.

// clockSlack is the least change of the clock that counts as a jump.
const clockSlack = time.Minute

// resumeLeases takes over the stored leases. If the clock has been set back,
// each gets the time that it had left at the last commit.
func (f *Fleet) resumeLeases(c store.Contents) {
	f.clock = f.opts.Now()
	from, setBack := f.clock, c.Written.Sub(f.clock) > clockSlack
	if setBack {
		from = c.Written
		f.opts.Log.Warn().Time("last_commit", c.Written).Msg("the clock is behind the store's last commit; leases keep the time that they had left")
	}
	var leases []lease.Lease
	for _, stored := range c.Leases {
		l := *stored
		l.Expires = f.clock.Add(l.Expires.Sub(from))
		if leases = append(leases, l); setBack {
			f.pending.Leases[l.Address] = &l
		}
	}
	f.leases = lease.NewTable(leases, f.setAside)
}

// readClock gives the time of the next commit. After a jump it dates the
// leases anew, so that they outlast a restart.
func (f *Fleet) readClock() time.Time {
	now := f.opts.Now()
	jump := now.Round(0).Sub(f.clock.Round(0)) - now.Sub(f.clock)
	if f.clock = now; jump.Abs() <= clockSlack {
		return now
	}
	f.opts.Log.Warn().Stringer("by", jump.Round(time.Second)).Msg("the clock has jumped; leases keep the time that they had left")
	for l := range f.leases.Running(time.Time{}) {
		l.Expires = now.Add(l.Expires.Sub(now))
		f.pending.Leases[l.Address] = &l
	}
	return now
}
