package fleet

import (
	"maps"
	"net/netip"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

// Overview is what holds of the fleet as a whole.
type Overview struct {
	// Down is why nothing can be stored now, or nil.
	Down error
	// Obstacle is what the site's own DNS or balancer lacks, or zero.
	Obstacle condition.Condition
	// Pools has one entry for each subnet, in server mode.
	Pools []Pool
	// Steps counts the timeline entries since bootd started, repeats too.
	Steps map[timeline.Kind]uint64
	// Attempts counts the go-aheads since then.
	Attempts uint64
}

// Pool is the use of a subnet's addresses.
type Pool struct {
	config.Subnet
	// Leases counts those that run, reservations too.
	Leases int
	// Size counts the addresses in the range, and Used those that are leased or set aside.
	Size, Used int
}

// Overview gives the overview.
func (f *Fleet) Overview() Overview {
	f.mu.RLock()
	defer f.mu.RUnlock()
	o := Overview{Down: f.down, Obstacle: f.obstacle, Steps: maps.Clone(f.steps), Attempts: f.attempts}
	if f.opts.Config.DHCP.Mode == config.ModeServer {
		for _, subnet := range f.subnets {
			o.Pools = append(o.Pools, f.pool(subnet))
		}
	}
	return o
}

// pool visits only the addresses that someone has, as a range can be huge.
func (f *Fleet) pool(subnet config.Subnet) Pool {
	p := Pool{Subnet: subnet, Size: subnet.Range.Size()}
	used := map[netip.Addr]bool{}
	use := func(address netip.Addr) {
		if subnet.Range.Contains(address) {
			used[address] = true
		}
	}
	for l := range f.leases.Running(f.opts.Now()) {
		if use(l.Address); l.MAC.IsUnicast() && subnet.CIDR.Contains(l.Address) {
			p.Leases++
		}
	}
	for address := range f.files.reserved {
		use(address)
	}
	for address := range f.keptIPs {
		use(address)
	}
	for _, taken := range f.taken {
		use(taken.Addr)
	}
	p.Used = len(used)
	return p
}
