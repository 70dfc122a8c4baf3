package ipam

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

// loadLeases gives each lease the time that it had left at the last commit, if
// the clock has been set back since.
func (m *IPAM) loadLeases(tx *store.Tx, stored map[string]lease.Lease) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clock = m.opts.Now()
	from, setBack := m.clock, tx.LastCommit.Sub(m.clock) > clockSlack
	if setBack {
		from = tx.LastCommit
		m.opts.Log.Warn().Time("last_commit", from).Msg("the clock is behind the store's last commit; leases keep the time that they had left")
	}
	var leases []lease.Lease
	for key, l := range stored {
		l.Expires = m.clock.Add(l.Expires.Sub(from))
		leases = append(leases, l)
		if setBack {
			m.leaseTable.Put(tx, key, l)
		}
	}
	m.leases = lease.NewTable(leases, m.setAside)
}

// followClock stores the leases with new dates after the clock has jumped, so
// that they outlast a restart.
func (m *IPAM) followClock(tx *store.Tx) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.opts.Now()
	jump := now.Round(0).Sub(m.clock.Round(0)) - now.Sub(m.clock)
	m.clock = now
	if jump.Abs() <= clockSlack {
		return
	}
	m.opts.Log.Warn().Stringer("by", jump.Round(time.Second)).Msg("the clock has jumped; leases keep the time that they had left")
	for l := range m.leases.Running(time.Time{}) {
		l.Expires = now.Add(l.Expires.Sub(now))
		m.leaseTable.Put(tx, l.Address.String(), l)
	}
}
