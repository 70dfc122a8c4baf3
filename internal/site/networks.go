package site

import (
	"net/netip"
	"slices"

	"github.com/bootd/bootd/internal/site/config"
)

// reportClusterFaults lists the settings with which the cluster cannot work, and
// holds those of the hosts that would be installed for it.
func (b *builder) reportClusterFaults(k *config.Cluster, hosts []*candidate) {
	if k == nil {
		return
	}
	faults := b.cfg.ClusterFaults(k)
	for _, err := range faults {
		b.note(nil, *faultOf(config.FileName, err), false)
	}
	for _, h := range hosts {
		if !h.Role.Installs() || h.clusterDir != k.Dir() {
			continue
		}
		for _, err := range faults {
			b.holdFor(h, faultOf(config.FileName, err))
		}
		if len(faults) == 0 && b.cfg.PutsEtcdOnReserved(h.Role, h.IP) {
			b.holdFor(h, faultOf(config.FileName, b.cfg.ReservedFault()))
		}
	}
}

// NetworksOf gives the site's networks that a host may be on: that of its ip,
// or each of them if it has none.
func (s *Snapshot) NetworksOf(p *Profile) []netip.Prefix {
	return slices.DeleteFunc(s.Config.Networks(), func(network netip.Prefix) bool {
		return !network.IsValid() || p.IP.IsValid() && !network.Contains(p.IP)
	})
}
