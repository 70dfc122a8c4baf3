package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/site/config"
)

func (e *exam) checkDNS(ctx context.Context, c *Check) {
	cfg := e.cfg
	serves := cfg.Cluster != nil && slices.Contains(cfg.Network.DNS, cfg.Address)
	// Discovery looks up no name.
	state := Warning
	if len(e.waiting) > 0 {
		state = Failed
	}
	others := dns.OnPort(cfg.Network.DNS)
	if serves {
		others = slices.DeleteFunc(others, func(s netip.AddrPort) bool { return s.Addr() == cfg.Address })
	}
	if dead := unreachable(ctx, others); dead != nil {
		c.add(state, "no answer comes from the DNS server "+some(dead), "start it, or correct `network.dns`")
		return
	}
	if cfg.UsesOtherServices() && !e.bootstrapped() {
		fault := (&cluster.External{Directory: e.core.IPAM.Directory}).Check(ctx, e.snapshot)
		if fault.Code == condition.DNS {
			c.add(state, fault.Cause, fault.Cure)
			return
		}
		e.balancers[e.snapshot.Dir()] = &Finding{state, fault.Cause, fault.Cure}
	}
	switch {
	case serves:
		e.checkForwarders(ctx, c, state)
	case others != nil:
		c.describe("%s answers", some(cfg.Network.DNS))
	default:
		c.describe("the settings name no server")
	}
}

func (e *exam) checkForwarders(ctx context.Context, c *Check, state State) {
	upstreams := dns.Upstreams(e.cfg.Network.Forwarders, e.cfg.Address)
	if e.cfg.Cluster.Offline() {
		state = Warning
	}
	const cure = "name one that works in `network.forwarders`"
	switch dead := unreachable(ctx, upstreams); {
	case upstreams == nil:
		c.add(state, "bootd has no DNS server to forward to, so nodes find only the cluster's own names", cure)
	case len(dead) == len(upstreams):
		c.add(state, fmt.Sprintf("no answer comes from %s, to which bootd forwards, so nodes find only the cluster's own names", some(dead)), cure)
	default:
		c.describe("bootd serves %s, and can forward other names", e.cfg.Cluster.Domain())
	}
}

// unreachable gives the servers that do not answer. Any answer will do, and one for
// localhost needs no way to the internet.
func unreachable(ctx context.Context, servers []netip.AddrPort) (dead []netip.Addr) {
	errs := make([]error, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() { _, errs[i] = dns.Addresses(ctx, server, "localhost") })
	}
	asking.Wait()
	for i, err := range errs {
		if err != nil {
			dead = append(dead, servers[i].Addr())
		}
	}
	return dead
}

func (e *exam) checkBalancer(_ context.Context, c *Check) {
	balancer := e.balancers[e.snapshot.Dir()]
	switch k := e.cfg.Cluster; {
	case k == nil:
		c.describe("none is needed without a cluster section")
	case k.BareMetal:
		c.describe("none is needed, as the nodes hold %s and %s", k.APIAddress, k.IngressAddress)
	case e.snapshot.InPlace():
		c.describe("none is needed, as the names lead to the single node")
	case !slices.ContainsFunc(k.Fronts(), func(f config.Front) bool { return !f.Own }):
		c.describe("bootd is the balancer")
	case e.bootstrapped():
		c.skip("not checked, as bootstrap is complete: see " + e.cfg.Command("report"))
	case balancer == nil:
		c.follow("dns")
	case balancer.Cause != "":
		c.add(balancer.State, balancer.Cause, balancer.Cure)
	default:
		c.describe("the site's own answers")
	}
}
