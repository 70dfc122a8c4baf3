package lease

import (
	"iter"
	"time"
)

// Running gives the leases that have not expired, in no order.
func (t *Table) Running(now time.Time) iter.Seq[Lease] {
	return func(yield func(Lease) bool) {
		for _, s := range t.byAddress {
			if now.Before(s.Expires) && !yield(s.Lease) {
				return
			}
		}
	}
}
