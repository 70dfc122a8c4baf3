package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// lateFailures gives the checks that would otherwise fail an install only after
// the disk is written. They do not stop a write that has begun.
func (in inputs) lateFailures(h host.Host, w *host.World, p *site.Profile) (faults []condition.Condition) {
	if h.Write != nil && !h.Write.Ended && !h.Ordered() {
		return nil
	}
	cfg := in.site.Config
	// OKD requires a default route of every node, even one that pulls from a mirror.
	if cfg.Cluster != nil && cfg.DHCP.Mode == config.ModeServer && !w.Network.Address.IsValid() {
		// Until a host has an address, any of the subnets may become its own.
		address := cmp.Or(p.IP, w.Leased)
		routed := func(s config.Subnet) bool { return s.Gateway.IsValid() }
		subnet, known := cfg.SubnetOf(address)
		if known && !routed(subnet) || !slices.ContainsFunc(cfg.Subnets(), routed) {
			faults = append(faults, condition.New(condition.Gateway, "its lease has no gateway, and a node needs a default route", host.GatewayCure))
		}
	}
	// Certificates that have expired are among the holds that nothing waives.
	expires := in.site.Cluster.Expires
	starts := in.site.Bootstraps(p) && !h.Bootstrapping() // A bootstrap in place that has begun goes on.
	if left := expires.Sub(w.Now); starts && left >= 0 && left < site.MinCertificateLife {
		faults = append(faults, condition.New(condition.CertificateAge,
			"the cluster's first certificates expire at "+expires.UTC().Format(time.DateTime+" MST")+", so it may renew them in the middle of the install, and fail",
			"run "+cfg.Command("reset")+", and prepare the cluster again"))
	}
	return faults
}
