package lease

import (
	"fmt"
	"time"

	"github.com/bootd/bootd/internal/site/config"
)

const (
	// recount is how long a pool's stock is trusted. A flood of clients at a full
	// pool so costs one walk through it a second.
	recount = time.Second
	// plenty is where counting stops, as a pool can have millions of addresses.
	plenty = 4096
)

// stock is what a pool has left.
type stock struct {
	counted time.Time
	// free is only a lower bound unless whole is true.
	free  int
	whole bool
	// kept is how many of the free addresses wait for hosts with profiles.
	kept int
	// squatted counts those that devices use without a lease.
	squatted int
}

// draw takes one address out of the stock of the client's pool.
func (t *Table) draw(c Client, now time.Time) error {
	pool := c.Subnet.Range
	if !pool.First.IsValid() {
		return fmt.Errorf("%s has no pool: set a `range` for it in bootd.yaml, or give this host an `ip`", c.Subnet.CIDR)
	}
	s := t.stocks[pool]
	if s == nil || now.Sub(s.counted).Abs() >= recount || !s.whole && s.free <= s.kept {
		s = t.count(c, now)
	}
	switch {
	case s.free == 0:
		return s.exhausted(pool)
	case s.free <= s.kept && !c.Expected:
		return fmt.Errorf("the rest of the pool %s is kept for hosts with profiles: write this one a profile, or widen the `range` in bootd.yaml", pool)
	}
	s.free--
	return nil
}

func (t *Table) count(c Client, now time.Time) *stock {
	pool := c.Subnet.Range
	s := &stock{counted: now, whole: true}
	if c.Awaited != nil {
		// Nothing says on which subnet those hosts will boot, so each pool keeps half at most.
		s.kept = min(c.Awaited(), pool.Size()/2)
	}
	for address := range t.ahead(pool) {
		switch {
		case t.byAddress[address].busy(now) || t.setAside(address):
		case t.probes[address].used(now):
			s.squatted++
		default:
			s.free++
		}
		if s.free == s.kept+plenty {
			s.whole = false
			break
		}
	}
	t.stocks[pool] = s
	return s
}

func (s *stock) exhausted(pool config.Range) error {
	note := ""
	if s.squatted > 0 {
		note = fmt.Sprintf(" (devices without a lease use %d of its addresses)", s.squatted)
	}
	return fmt.Errorf("the pool %s is exhausted%s: widen the `range` in bootd.yaml, or shorten `dhcp.lease_time`", pool, note)
}
